package shell

import (
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"stet/policy/shell/powershell"
)

// runCmdlet classifies call, and returns its output. If mayBeNative, arguments that do not fit are a program's.
func (p *powerShell) runCmdlet(call *cmdletCall, mayBeNative bool) items {
	unknown := newUnknownItems(call.source)
	if call.name == "foreach-object" && len(call.nodes) > 0 && len(call.nodes) <= 2 {
		body, name := call.nodes[len(call.nodes)-1], call.nodes[0]
		if body.Kind == powershell.ScriptBlock && (body == name || name.Kind == powershell.Parameter) {
			p.runForEach("_", call.input, body)
			return unknown
		}
	}
	values := p.evaluateAll(call.nodes)
	switch isBound := call.bind(values); {
	case call.name == "where-object" || call.name == "select-object" || call.name == "sort-object":
		return getUnknownSubset(call.input)
	case cmdlets[call.name] == cmdlet{}:
		return p.runUnboundCmdlet(call)
	case !isBound && strings.HasSuffix(call.name, "-location"):
		p.c.scope.invalidateDirectory()
	case !isBound && mayBeNative:
		p.runProgram(word{text: call.verb, known: true}, call.nodes, values)
	case !isBound && (strings.HasPrefix(call.name, "get-") || call.name == "join-path"):
	case !isBound:
		p.runWithUnknownArguments(call, values)
	case !call.isOn("whatif"):
		return p.runBoundCmdlet(call)
	}
	return unknown
}

// getUnknownSubset returns an unknown value whose text shows the directory of values.
func getUnknownSubset(values items) items {
	if len(values) == 0 {
		return nil
	}
	if !values[0].isFile {
		return newUnknownItems(values[0].text)
	}
	directory := filepath.Dir(values[0].text)
	for _, value := range values {
		for !strings.HasPrefix(value.text, directory) && directory != filepath.Dir(directory) {
			directory = filepath.Dir(directory)
		}
	}
	return newUnknownItems(filepath.Join(directory, "*"))
}

func (p *powerShell) runUnboundCmdlet(call *cmdletCall) items {
	switch call.name {
	case "pop-location":
		p.c.runPopd(nil)
	case "get-location":
		return p.getVariable(&powershell.Node{Text: "pwd", Source: call.source})
	case "add-content":
		p.c.mayHaveWritten = true
	}
	return newUnknownItems(call.source)
}

// runWithUnknownArguments classifies a cmdlet whose arguments are splatted or invalid: any of them may be its target.
func (p *powerShell) runWithUnknownArguments(call *cmdletCall, values []items) {
	p.c.reportOutOfScope(call.verb, "its parameters are not known")
	change := Change{Verb: call.verb, Effect: Overwrite, Conditional: true}
	if call.name == "remove-item" {
		change.Effect = DeleteTree
	}
	p.c.changeTargets(change, p.resolvePaths(slices.Concat(values...), true).toWords()...)
}

func (p *powerShell) runBoundCmdlet(call *cmdletCall) items {
	change := Change{Verb: call.verb, Effect: Overwrite, Conditional: call.mayBeOn("confirm") || call.mayBeOn("whatif")}
	switch call.name {
	case "get-item":
		return p.getFiles(p.selectPaths(call))
	case "get-childitem":
		return p.getChildren(call)
	case "join-path":
		parts := []items{call.parameters["path"], call.parameters["childpath"]}
		if call.has("additionalchildpath") {
			parts = append(parts, call.parameters["additionalchildpath"])
		}
		return concatenate(parts, "/", call.source)
	case "set-location", "push-location":
		p.changeLocation(call)
		return nil
	case "invoke-expression":
		if code := call.parameters["command"].getSingle(""); code.known {
			p.c.runPowerShell(code.text)
		} else {
			p.c.reportOutOfScope(call.verb, "the code that it runs is not literal")
		}
		p.invalidateAll()
	case "remove-item":
		change.Effect = DeleteFileOrEmptyDirectory
		if call.mayBeOn("recurse") {
			change.Effect = DeleteTree
		}
		p.destroySelection(change, call)
	case "clear-content", "set-content":
		p.destroySelection(change, call)
	case "out-file", "tee-object", "export-csv":
		if !call.isOn("append") && !call.isOn("noclobber") {
			call.isPiped = false // the input is the content
			p.destroy(change, p.selectPaths(call))
		}
	case "new-item":
		p.createItem(change, call)
	default:
		p.runTransferCmdlet(change, call)
	}
	p.c.mayHaveWritten = true
	return newUnknownItems(call.source)
}

func (p *powerShell) destroySelection(change Change, call *cmdletCall) {
	targets := p.selectPaths(call)
	if call.isPiped && !call.has("path") && !call.has("literalpath") && !targets.areKnown() {
		p.c.reportOutOfScope(call.verb, "its targets come from a pipeline")
		p.c.changeTargets(change, targets.toWords()...)
		return
	}
	p.destroy(change, targets)
}

// selectPaths returns the paths that call names or receives, and that pass its filters.
func (p *powerShell) selectPaths(call *cmdletCall) items {
	paths := p.getPaths(call)
	hasFilter := call.has("filter") || call.has("include") || call.has("exclude")
	if p.c.env != nil && hasFilter && call.mayBeOn("recurse") {
		return getUnknownSubset(paths) // the filters apply at every level, differently in each version
	}
	return p.filterPaths(call, paths)
}

func (p *powerShell) getPaths(call *cmdletCall) items {
	switch {
	case call.has("literalpath"):
		return p.resolvePaths(call.parameters["literalpath"], false)
	case call.has("path") || call.has("filepath"):
		return p.resolvePaths(slices.Concat(call.parameters["path"], call.parameters["filepath"]), true)
	case call.isPiped:
		return p.resolvePaths(call.input, true)
	}
	return nil
}

func (p *powerShell) filterPaths(call *cmdletCall, paths items) items {
	if p.c.env == nil {
		return paths
	}
	for _, parameter := range []string{"filter", "include", "exclude"} {
		patterns := call.parameters[parameter]
		p.c.work += len(patterns) * len(paths)
		if len(patterns) > 0 && (!patterns.areKnown() || !p.c.canExpand()) {
			return getUnknownSubset(paths)
		}
		paths = slices.DeleteFunc(paths, func(candidate item) bool {
			isMatch := slices.ContainsFunc(patterns, func(pattern item) bool {
				return matchesFold(pattern.text, filepath.Base(candidate.text))
			})
			return len(patterns) > 0 && candidate.known && isMatch == (parameter == "exclude")
		})
	}
	for index := range paths {
		paths[index].mayBeSkipped = paths[index].mayBeSkipped && (!call.isOn("force") || call.isPiped)
	}
	return paths
}

// getFiles returns an object for each of paths.
func (p *powerShell) getFiles(paths items) items {
	for index, value := range paths {
		if p.c.env != nil && value.known && (p.c.scope.directory != "" || filepath.IsAbs(value.text)) {
			paths[index].text, paths[index].isFile = p.c.resolveLogical(value.text), true
		}
	}
	return paths
}

// getChildren returns the output of Get-ChildItem.
func (p *powerShell) getChildren(call *cmdletCall) (children items) {
	if !call.has("path") && !call.has("literalpath") && !call.isPiped {
		call.parameters["path"] = newKnownItems(".")
	}
	isRecursive := call.mayBeOn("recurse")
	isPattern := slices.ContainsFunc(call.parameters["path"], func(value item) bool { return hasWildcard(value.text) })
	roots := p.getFiles(p.getPaths(call))
	switch {
	case p.c.env == nil:
		return newUnknownItems(call.source)
	case slices.ContainsFunc(roots, func(root item) bool { return !root.isFile }):
		return getUnknownSubset(roots)
	case isPattern && isRecursive:
		patterns := p.getFiles(p.resolvePaths(call.parameters["path"], false))
		return getUnknownSubset(patterns) // the pattern is matched at every level
	}
	for _, root := range roots {
		if isPattern || !p.c.env.Disk.IsDir(root.text) {
			children = append(children, root)
		} else {
			children = append(children, p.listDirectory(root)...)
		}
	}
	for index := 0; isRecursive && index < len(children) && len(children) <= maxItems; index++ {
		child := children[index]
		isVisible := call.mayBeOn("force") || !isCertainlyHidden(child.text)
		if child.known && isVisible && p.isRealDirectory(child.text) {
			children = append(children, p.listDirectory(child)...)
		}
	}
	if len(children) > maxItems || !children.areKnown() {
		return getUnknownSubset(slices.Concat(roots, children))
	}
	return slices.DeleteFunc(p.filterPaths(call, children), func(child item) bool {
		if !child.known {
			return false
		}
		isDirectory := p.c.env.Disk.IsDir(child.text)
		isOmitted := child.mayBeSkipped && !call.mayBeOn("force") && isCertainlyHidden(child.text)
		return isOmitted || call.isOn("file") && isDirectory || call.isOn("directory") && !isDirectory
	})
}

// isCertainlyHidden reports whether the name of path shows that it is hidden. On Windows, git hides its directory.
func isCertainlyHidden(path string) bool {
	name := filepath.Base(path)
	return name == ".git" || runtime.GOOS != "windows" && strings.HasPrefix(name, ".")
}

func (p *powerShell) isRealDirectory(path string) bool {
	disk := p.c.env.Disk
	return disk.IsDir(path) &&
		disk.Canonical(path) == filepath.Join(disk.Canonical(filepath.Dir(path)), filepath.Base(path))
}

func (p *powerShell) changeLocation(call *cmdletCall) {
	c, previous := p.c, p.c.scope.directory
	target := p.getPaths(call).getSingle("").word
	target.known = target.known && target.text != "-" && target.text != "+"
	if call.name == "push-location" {
		c.runPushd([]word{target})
	} else {
		c.changeDirectory(target, false)
	}
	if c.env != nil {
		c.revertFailedCd(previous)
	}
}

func (p *powerShell) createItem(change Change, call *cmdletCall) {
	if call.has("name") {
		parent := call.parameters["path"]
		if parent == nil {
			parent = newKnownItems(".")
		}
		call.parameters["path"] = concatenate([]items{parent, call.parameters["name"]}, "/", call.source)
	}
	paths := p.resolvePaths(call.parameters["path"], false)
	if strings.HasPrefix(strings.ToLower(call.parameters["itemtype"].getSingle("").text), "d") {
		change.Effect = CreateDirectory
		p.c.changeTargets(change, paths.toWords()...)
	} else if call.mayBeOn("force") {
		p.destroy(change, paths)
	}
}

// runTransferCmdlet classifies Copy-Item, Move-Item or Rename-Item.
func (p *powerShell) runTransferCmdlet(change Change, call *cmdletCall) {
	sources, destination := p.selectPaths(call), newKnownItems(".")
	if call.has("destination") {
		destination = p.resolvePaths(call.parameters["destination"], false)
	}
	change.Effect = Move
	switch call.name {
	case "copy-item":
		change.Effect = Copy
	case "rename-item":
		parent := sources.getSingle("$_")
		parent.text = path.Dir(filepath.ToSlash(parent.text))
		destination = concatenate([]items{{parent}, call.parameters["newname"]}, "/", call.source)
	}
	// Move-Item needs -Force to replace a file, but its aliases may be programs that do not.
	p.transfer(change, sources, destination, call.name != "rename-item" || call.mayBeOn("force"))
}

func (p *powerShell) transfer(change Change, sources, destination items, canReplace bool) {
	if len(sources) == 0 {
		return
	}
	change.Conditional = change.Conditional || p.hasJumped
	o := options{operands: append(sources.toWords(), destination.getSingle("$_").word)}
	if !canReplace {
		o.values = map[string]word{"--no-clobber": {}}
	}
	p.c.runTransfer(change, o)
}
