package shell

import (
	"path"
	"strings"
)

const transferValueOptions = "-t --target-directory -S --suffix"

// verbValueOptions lists the programs whose effect on files is modelled, each with its options that take a value.
var verbValueOptions = map[string]string{
	"rm": "", "rmdir": "", "unlink": "", "tee": "",
	"truncate": "-s --size -r --reference",
	"shred":    "-n --iterations -s --size --random-source",
	"mv":       transferValueOptions,
	"cp":       transferValueOptions,
	"ln":       transferValueOptions,
	"install":  transferValueOptions + " -m --mode -o --owner -g --group --strip-program",
	"mkdir":    "-m --mode",
	"umount":   "-t --types", "fusermount": "-o", "fusermount3": "-o",
}

func (c *classifier) runVerb(name string, arguments []word) {
	o := parseOptions(arguments, verbValueOptions[name])
	if o.has("--help --version") {
		return
	}
	change := Change{Verb: name, Effect: Overwrite}
	switch name {
	case "rm":
		promptMode, isInteractive := o.getValue("--interactive")
		change.Effect = getRemovalEffect(o)
		change.Conditional = isInteractive && promptMode.text != "never" || o.has("-i -I")
	case "rmdir":
		change.Effect = DeleteEmptyDirectory
		if o.has("-p --parents") {
			o.operands = appendParents(o.operands)
		}
	case "unlink":
		change.Effect = DeleteFile
	case "shred":
		if o.has("-u --remove") {
			change.Effect = DeleteFile
		}
	case "truncate":
		if size, _ := o.getValue("-s --size"); strings.IndexAny(size.text, "+>%") == 0 {
			return // the file can only grow
		}
	case "tee":
		c.mayHaveWritten = true
		if !o.has("-a --append") {
			c.changeTargets(change, o.operands...)
		}
		return
	case "umount", "fusermount", "fusermount3":
		c.changeTargets(Change{Verb: name, Effect: Unmount}, o.operands...)
		return
	case "mkdir", "mv", "cp", "ln", "install":
		change.Effect = getCreationEffect(name, o)
		if change.Effect == CreateDirectory {
			c.changeTargets(change, o.operands...)
		} else {
			c.runTransfer(change, o)
		}
		return
	}
	c.destroyTargets(change, o.operands...)
}

// appendParents returns paths, each followed by the parent directories that it names.
func appendParents(paths []word) (result []word) {
	for _, p := range paths {
		result = append(result, p)
		parent := path.Dir(path.Clean(p.text))
		for p.known && len(parent) <= maxPathLength && parent != path.Dir(parent) {
			result = append(result, word{parent, true})
			parent = path.Dir(parent)
		}
	}
	return result
}

func getRemovalEffect(o options) Effect {
	switch {
	case o.has("-r -R --recursive"):
		return DeleteTree
	case o.has("-d --dir"):
		return DeleteFileOrEmptyDirectory
	}
	return DeleteFile
}
