package shell

import (
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"stet/policy/shell/powershell"
)

// maxItems bounds the elements of one PowerShell value. A larger one is unknown.
const maxItems = 20_000

// item is one element of a PowerShell value.
type item struct {
	word
	isFile       bool // an object for the file at the absolute path text, which is no pattern
	mayBeSkipped bool // it depends on the file's attributes whether the value includes it
}

type items []item

func newUnknownItems(text string) items { return items{{word: word{text: text}}} }

func newKnownItems(text string) items { return items{{word: word{text: text, known: true}}} }

func (values items) toWords() []word {
	words := make([]word, len(values))
	for index, value := range values {
		words[index] = value.word
	}
	return words
}

func (values items) areKnown() bool { return areKnown(values.toWords()) }

// getSingle returns the only item, or else an unknown one with the text source.
func (values items) getSingle(source string) item {
	if len(values) != 1 {
		return item{word: word{text: source}}
	}
	return values[0]
}

// limitItems counts values as work, and replaces them with an unknown value once a limit is exceeded.
func (p *powerShell) limitItems(values items, node *powershell.Node) items {
	p.c.work += len(values)
	if len(values) > maxItems || p.c.work > maxWork && len(values) > 1 {
		return newUnknownItems(node.Source)
	}
	return values
}

var scopePrefixPattern = regexp.MustCompile(`^(global|script|local|private):`)

func getVariableName(variable *powershell.Node) string {
	name := scopePrefixPattern.ReplaceAllString(strings.ToLower(variable.Text), "")
	if name == "psitem" {
		return "_"
	}
	return name
}

func (p *powerShell) getVariable(node *powershell.Node) items {
	name, c := getVariableName(node), p.c
	value, isAssigned := p.variables[name]
	var inherited word
	switch {
	case name == "null":
		return nil
	case isAssigned && (len(value) != 1 || value[0].known || filepath.IsAbs(value[0].text)):
		return p.limitItems(value, node)
	case name == "true" || name == "false":
		return newKnownItems(name)
	case isAssigned || !c.canExpand():
	case name == "pwd":
		inherited = word{text: c.scope.directory, known: c.scope.directory != ""}
	case p.isStale:
	case name == "home":
		inherited = p.getHome()
	case strings.HasPrefix(name, "env:"):
		inherited = c.getVariable(node.Text[strings.IndexByte(node.Text, ':')+1:])
	}
	if !inherited.known {
		return newUnknownItems(node.Source)
	}
	return items{{word: inherited}}
}

func (p *powerShell) getHome() word {
	if runtime.GOOS == "windows" {
		return p.c.getVariable("USERPROFILE")
	}
	return p.c.getVariable("HOME")
}

func (p *powerShell) evaluateExpression(node *powershell.Node) items {
	operands := p.evaluateAll(node.Children)
	switch {
	case node.Kind == powershell.Literal:
		return newKnownItems(node.Text)
	case node.Kind == powershell.Variable:
		return p.getVariable(node)
	case node.Kind == powershell.Parameter:
		return slices.Concat(operands...)
	case node.Kind == powershell.Interpolation:
		return concatenate(operands, "", node.Source)
	case node.Kind == powershell.Operation && node.Text == "+" && isStringLiteral(node.Children[0], operands[0]):
		return concatenate(operands, "", node.Source)
	case node.Kind == powershell.Operation && (node.Text == "++" || node.Text == "--"):
		p.invalidateVariablesIn(node)
	case node.Kind == powershell.Property:
		return getProperty(operands[0], node)
	case node.Kind == powershell.MethodCall:
		p.callMethod(node, operands)
	}
	return newUnknownItems(node.Source)
}

// isStringLiteral reports whether node, which has value, is certainly a string, and not an array or a number.
func isStringLiteral(node *powershell.Node, value items) bool {
	return (node.Kind == powershell.Literal || node.Kind == powershell.Interpolation) &&
		strings.Trim(value[0].text, "0123456789.") != ""
}

// concatenate joins parts into one string. An unknown result keeps its known parts, which may show its directory.
func concatenate(parts []items, separator, source string) items {
	var texts []string
	isKnown, length := true, 0
	for _, part := range parts {
		value := part.getSingle("$_")
		length += len(value.text) + len(separator)
		if length > maxPathLength {
			return newUnknownItems(source)
		}
		texts, isKnown = append(texts, value.text), isKnown && value.known
	}
	return items{{word: word{text: strings.Join(texts, separator), known: isKnown}}}
}

func getProperty(objects items, node *powershell.Node) (values items) {
	name := strings.ToLower(node.Text)
	for _, object := range objects {
		switch {
		case object.isFile && (name == "fullname" || name == "pspath"):
		case object.isFile && name == "name":
			object.text = filepath.Base(object.text)
		case !object.known && name == "fullname" && filepath.IsAbs(object.text):
		case name == "path" && getVariableName(node.Children[0]) == "pwd" && object.known:
		default:
			return newUnknownItems(node.Source)
		}
		object.isFile = false
		values = append(values, object)
	}
	return values
}

// staticMethods are the .NET methods that destroy the file in their first argument, or transfer it to the second.
var staticMethods = map[string]Effect{
	"file::delete": DeleteFile, "directory::delete": DeleteEmptyDirectory,
	"file::writealltext": Overwrite, "file::writealllines": Overwrite, "file::writeallbytes": Overwrite,
	"file::create": Overwrite, "file::createtext": Overwrite, "file::openwrite": Overwrite,
	"file::move": Move, "directory::move": Move, "file::replace": Move, "file::copy": Copy,
}

var typePrefixPattern = regexp.MustCompile(`^(system\.)?(io\.)?`)

// callMethod classifies a method call. operands are the values of its object and its arguments.
func (p *powerShell) callMethod(node *powershell.Node, operands []items) {
	object, name, paths := node.Children[0], strings.ToLower(node.Text), operands[1:]
	change := Change{Verb: "[" + object.Text + "]::" + node.Text}
	if object.Kind == powershell.Type {
		change.Effect = staticMethods[typePrefixPattern.ReplaceAllString(strings.ToLower(object.Text), "")+"::"+name]
	} else if name == "delete" {
		change, paths = Change{Verb: node.Text, Effect: DeleteFileOrEmptyDirectory}, operands
	}
	isTransfer := change.Effect >= Move
	if change.Effect == 0 || len(paths) == 0 || isTransfer && len(paths) == 1 {
		if strings.Contains(name, "delete") || name == "moveto" || name == "copyto" {
			p.c.reportOutOfScope(node.Text, "it is a method whose effect is not classified")
		}
		arguments := node.Source[len(object.Source):]
		p.c.findRestrictedInText(arguments[:min(len(arguments), maxPathLength)])
		return
	}
	p.c.mayHaveWritten = true
	if isTransfer {
		canReplace := name == "replace" || len(paths) > 2
		p.transfer(change, p.resolveProcessPaths(paths[0]), p.resolveProcessPaths(paths[1]), canReplace)
		return
	}
	if name == "delete" && len(paths) > 1 && paths[1].getSingle("").text != "false" {
		change.Effect = DeleteTree
	}
	p.destroy(change, p.resolveProcessPaths(paths[0]))
}

func (p *powerShell) resolveProcessPaths(values items) items {
	values = p.resolvePaths(values, false)
	for index, value := range values {
		if p.processDirectory != p.c.scope.directory && !filepath.IsAbs(value.text) {
			values[index].word = word{
				text: filepath.Join(p.processDirectory, value.text), known: value.known && p.processDirectory != "",
			}
		}
	}
	return values
}

var (
	// nonFilePathPattern matches a path in a provider other than the filesystem.
	nonFilePathPattern = regexp.MustCompile(`(?i)^(env|variable|function|alias|hk(lm|cu)|cert|wsman|registry:):`)
	// namedDrivePattern matches a path on a drive such as Temp:, whose root is not known.
	namedDrivePattern = regexp.MustCompile(`^[\w.]{2,}:`)
)

// resolvePaths returns the filesystem paths that values name, as written if there is no Environment.
func (p *powerShell) resolvePaths(values items, expandsWildcards bool) (paths items) {
	for _, value := range values {
		if nonFilePathPattern.MatchString(value.text) {
			continue
		}
		if p.c.env == nil || value.isFile {
			paths = append(paths, value)
			continue
		}
		value.text = strings.ReplaceAll(value.text, `\`, "/")
		if value.text == "~" || strings.HasPrefix(value.text, "~/") {
			home := p.getHome()
			value.word = word{text: home.text + value.text[1:], known: value.known && home.known}
		}
		value.known = value.known && !namedDrivePattern.MatchString(value.text)
		if value.known && expandsWildcards && hasWildcard(value.text) {
			paths = append(paths, p.expandWildcards(value.text)...)
		} else {
			paths = append(paths, value)
		}
	}
	return paths
}

func hasWildcard(text string) bool { return strings.ContainsAny(text, "*?[") }

func matchesFold(pattern, name string) bool {
	return matchesAny([]string{strings.ToLower(pattern)}, strings.ToLower(name))
}

// expandWildcards returns the files that match the slash-separated pattern.
func (p *powerShell) expandWildcards(pattern string) (matches items) {
	c := p.c
	isComplex := strings.Contains(pattern, "`") || len(pattern) > maxPathLength
	if isComplex || c.scope.directory == "" && !filepath.IsAbs(pattern) {
		return newUnknownItems(pattern)
	}
	if !hasWildcard(pattern) {
		if absolute := c.resolveLogical(pattern); c.env.Disk.Exists(absolute) {
			return items{{word: word{text: absolute, known: true}, isFile: true}}
		}
		return nil
	}
	parentPattern, name := path.Split(path.Clean(pattern))
	for _, parent := range p.expandWildcards(parentPattern) {
		for _, child := range p.listDirectory(parent) {
			if !child.known {
				return newUnknownItems(pattern)
			}
			if matchesFold(name, filepath.Base(child.text)) {
				matches = append(matches, child)
			}
		}
	}
	return matches
}

// listDirectory returns the entries of directory, or one unknown item.
func (p *powerShell) listDirectory(directory item) (children items) {
	if !directory.known || !p.c.canExpand() {
		return newUnknownItems(path.Join(directory.text, "*"))
	}
	entries, _ := p.c.env.Disk.ReadDir(directory.text) // a file has no entries
	p.c.work += len(entries)
	for _, entry := range entries {
		// Without -Force, hidden files are left out. On Windows the name does not tell.
		mayBeHidden := runtime.GOOS == "windows" || strings.HasPrefix(entry.Name(), ".")
		children = append(children, item{
			word: word{text: filepath.Join(directory.text, entry.Name()), known: true}, isFile: true,
			mayBeSkipped: directory.mayBeSkipped || mayBeHidden,
		})
	}
	return children
}
