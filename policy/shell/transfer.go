package shell

import (
	"path"
	"strings"
)

// getCreationEffect returns the effect of mkdir, mv, cp, ln or install with the options o.
func getCreationEffect(name string, o options) Effect {
	switch {
	case name == "mkdir", name == "install" && o.has("-d --directory"):
		return CreateDirectory
	case name == "mv":
		return Move
	case name == "ln" && o.has("-s --symbolic"):
		return Symlink
	case name == "ln":
		return HardLink
	case name == "install", o.has("--remove-destination"):
		return Install
	}
	return Copy
}

// runTransfer classifies a move, a copy or a link. Only a move that may replace a file affects the verdict.
func (c *classifier) runTransfer(change Change, o options) {
	c.mayHaveWritten = true
	isLink := change.Effect == HardLink || change.Effect == Symlink
	sources := o.operands
	target, hasTargetDirectory := o.getValue("-t --target-directory")
	switch {
	case hasTargetDirectory || len(sources) == 0:
	case isLink && len(sources) == 1:
		target = word{".", true}
	default:
		target, sources = sources[len(sources)-1], sources[:len(sources)-1]
	}
	change.NoClobber = isNoClobber(o, isLink)
	if len(sources) == 0 {
		if target.text != "" && !target.known && !hasTargetDirectory {
			c.runExpandedTransfer(change, target)
		}
		return
	}
	for _, source := range sources {
		if isLink && o.has("-r --relative") && source.known && c.scope.directory != "" {
			source.text = c.resolveLogical(source.text)
		}
		change.Sources = append(change.Sources, source.toOperand())
	}
	change.TargetMode = getTargetMode(o, isLink, hasTargetDirectory || len(sources) > 1)
	if !c.applyChange(change, target) || change.Effect != Move || change.NoClobber {
		return
	}
	name := path.Base(target.text)
	namesDirectory := change.TargetMode == Into || strings.HasSuffix(target.text, "/") || name == "." || name == ".."
	if change.TargetMode == Onto || !namesDirectory {
		c.reportDestruction(change, target.text)
		return
	}
	for _, source := range sources {
		c.reportDestruction(change, strings.TrimSuffix(target.text, "/")+"/"+path.Base(source.text))
	}
}

// runExpandedTransfer classifies a transfer such as `mv "$@"`, whose sources and target all come from operands.
func (c *classifier) runExpandedTransfer(change Change, operands word) {
	if change.Effect == Move {
		c.reportOutOfScope(change.Verb, "its operands come from an expansion")
	}
	change.Sources = []Operand{operands.toOperand()}
	c.applyChange(change, operands)
}

func getTargetMode(o options, isLink, requiresDirectory bool) TargetMode {
	switch {
	case o.has("--parents"):
		return IntoWithParents
	case requiresDirectory:
		return Into
	case o.has("-T --no-target-directory"):
		return Onto
	case isLink && o.has("-n -h --no-dereference"):
		return IntoIfRealDirectory
	}
	return IntoIfDirectory
}

func isNoClobber(o options, isLink bool) bool {
	if isLink {
		return !o.has("-f --force -i --interactive")
	}
	update, _ := o.getValue("--update")
	return o.has("-n --no-clobber --exchange") && !o.has("-f --force") || strings.HasPrefix(update.text, "none")
}
