package shell

import (
	"path/filepath"
	"slices"
	"strings"
)

// maxVisitedDirectories bounds the directories in which a file is looked up when the working directory is unknown.
const maxVisitedDirectories = 16

func (c *classifier) runCd(o options) {
	target := c.getVariable("HOME")
	if len(o.operands) > 0 {
		target = o.operands[0]
	}
	switch {
	case len(o.operands) > 1, strings.HasPrefix(target.text, "+"), o.has("-0 -1 -2 -3 -4 -5 -6 -7 -8 -9"):
		target = word{} // zsh substitutes in the current path, or takes an entry of the directory stack
	case target.text == "-":
		target = c.getVariable("OLDPWD")
	}
	c.changeDirectory(c.searchCdPath(target), o.has("-P") || c.scope.hasOption(physicalCd) && !o.has("-L"))
}

// searchCdPath returns the directory that CDPATH gives for target, or else target.
func (c *classifier) searchCdPath(target word) word {
	first, _, _ := strings.Cut(target.text, "/")
	if !target.known || c.scope.directory == "" || first == "" || first == "." || first == ".." {
		return target
	}
	searchPath := c.getVariable("CDPATH")
	if _, isAssigned := c.scope.variables["CDPATH"]; isAssigned && !searchPath.known {
		return word{}
	}
	for _, base := range filepath.SplitList(searchPath.text) {
		if directory := c.resolveLogical(filepath.Join(base, target.text)); c.env.Disk.IsDir(directory) {
			return word{directory, true}
		}
	}
	return target
}

func (c *classifier) runPushd(arguments []word) {
	if len(arguments) == 2 && arguments[0].text == "--" {
		arguments = arguments[1:]
	}
	if len(arguments) != 1 || strings.IndexAny(arguments[0].text, "+-") == 0 {
		c.scope.invalidateDirectory()
		return
	}
	stack := c.scope.directoryStack
	stack = stack[max(len(stack)-maxVisitedDirectories, 0):]
	c.scope.directoryStack = append(slices.Clip(stack), c.scope.directory)
	c.runCd(options{operands: arguments})
}

func (c *classifier) runPopd(arguments []word) {
	stack := c.scope.directoryStack
	if len(arguments) > 0 || len(stack) == 0 {
		c.scope.invalidateDirectory()
		return
	}
	top := stack[len(stack)-1]
	c.scope.directoryStack = stack[:len(stack)-1]
	c.changeDirectory(word{top, top != ""}, false)
}

// changeDirectory sets the working directory. Unless isPhysical is set, .. removes the previous component, as in cd.
func (c *classifier) changeDirectory(target word, isPhysical bool) {
	if c.env == nil {
		return
	}
	current := c.scope.directory
	c.scope.variables["OLDPWD"] = word{current, current != ""}
	delete(c.scope.variables, "PWD")
	switch {
	case !target.known, len(current)+len(target.text) > maxPathLength, current == "" && !filepath.IsAbs(target.text):
		c.scope.directory = ""
		return
	case isPhysical:
		c.scope.directory = c.resolvePhysical(target.text)
	default:
		c.scope.directory = c.resolveLogical(target.text)
	}
	if len(c.visitedDirectories) < maxVisitedDirectories && !slices.Contains(c.visitedDirectories, c.scope.directory) {
		c.visitedDirectories = append(c.visitedDirectories, c.scope.directory)
	}
}

// revertFailedCd accounts for `cd typo;`, after which the next command runs in previousDirectory.
func (c *classifier) revertFailedCd(previousDirectory string) {
	directory := c.scope.directory
	switch {
	case directory == previousDirectory || directory == "" || c.mayExist(directory):
	case c.mayHaveWritten:
		c.scope.invalidateDirectory()
	default:
		c.scope.directory = previousDirectory
		c.scope.directoryStack = nil
		c.scope.invalidateVariable("OLDPWD")
	}
}

// resolveLogical makes path absolute without following symlinks.
func (c *classifier) resolveLogical(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.scope.directory, path)
}

// resolvePhysical makes path absolute, and follows every symlink.
func (c *classifier) resolvePhysical(path string) string {
	if !filepath.IsAbs(path) {
		path = c.scope.directory + string(filepath.Separator) + path
	}
	return c.env.Disk.Canonical(path)
}

func (c *classifier) mayExist(directory string) bool {
	for path := directory; path != filepath.Dir(path) && !c.env.Disk.IsDir(path); path = filepath.Dir(path) {
		if c.mentionedPaths[path] {
			return true
		}
	}
	return c.env.Disk.IsDir(directory)
}

// recordMentionedPaths records the directories that a command such as git clone may create.
func (c *classifier) recordMentionedPaths(words []word) {
	if c.env == nil {
		return
	}
	repositoryName := strings.TrimSuffix(filepath.Base(words[len(words)-1].text), ".git")
	for _, name := range append(getTexts(words), repositoryName) {
		path := c.resolveLogical(name)
		for len(path) <= maxPathLength && !c.mentionedPaths[path] {
			c.mentionedPaths[path] = true
			path = filepath.Dir(path)
		}
	}
}
