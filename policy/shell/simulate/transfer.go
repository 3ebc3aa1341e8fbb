package simulate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stet/policy/shell"
)

// ExpansionCharacters are the characters of which an unknown operand has at least one.
const ExpansionCharacters = "$`(){}*?[~%=<^#"

// applyTransfer simulates a move, a copy or a link to target, which is "" if it is unknown.
func (s *Simulation) applyTransfer(change shell.Change, target string) {
	if target == "" {
		text := change.Target.Text
		literalPrefix := text[:max(strings.IndexAny(text, ExpansionCharacters), 0)]
		if directory, _ := filepath.Split(literalPrefix); directory != "" {
			target = s.overlay.resolveName(change.Directory, directory)
		}
		s.applyUnknownTransfer(change, target)
		return
	}
	s.NamedPaths = append(s.NamedPaths, target)
	for _, source := range change.Sources {
		from := s.resolveOperand(change.Directory, source)
		if from != "" {
			s.NamedPaths = append(s.NamedPaths, from)
		}
		isInto := s.isTargetDirectory(change, from, target)
		if !isInto || s.removedPaths[target] && change.TargetMode != shell.Into {
			s.transferSource(change, source, from, target)
		}
		name := filepath.Base(source.Text)
		if change.TargetMode == shell.IntoWithParents {
			name = source.Text
		}
		switch {
		case !isInto:
		case !source.Known && (strings.ContainsAny(name, ExpansionCharacters) || name == "."):
			unknown := change
			unknown.Target = shell.Operand{Text: strings.TrimSuffix(change.Target.Text, "/") + "/" + name}
			s.applyUnknownTransfer(unknown, target)
		default:
			s.transferSource(change, source, from, s.overlay.resolveName(target, "./"+name))
		}
	}
}

// isTargetDirectory reports whether the source at from goes into target rather than replacing it.
func (s *Simulation) isTargetDirectory(change shell.Change, from, target string) bool {
	switch change.TargetMode {
	case shell.Onto:
		return false
	case shell.Into, shell.IntoWithParents:
		return true
	case shell.IntoIfRealDirectory:
		if !endsInSlash(change.Target.Text) {
			return s.overlay.isRealDirectory(target)
		}
	}
	return s.IsDir(target) || endsInSlash(change.Target.Text) && (from == "" || !s.IsDir(from))
}

// applyUnknownTransfer simulates a transfer to an unknown name in directory, which is "" if it is unknown too.
func (s *Simulation) applyUnknownTransfer(change shell.Change, directory string) {
	if change.NoClobber {
		return
	}
	// A copy into a directory that contains only what the command has created can replace nothing else.
	if directory != "" && change.Effect != shell.Move {
		directory = s.Canonical(directory)
		entries, _ := os.ReadDir(directory)
		if len(entries) == 0 && !slices.ContainsFunc(s.overlay.getTreeOrigins(directory), Origin.isOriginal) {
			return
		}
	}
	s.addStep(Step{Change: change})
}

// transferSource simulates the transfer of source, whose path is from or "" if unknown, to the path to.
func (s *Simulation) transferSource(change shell.Change, source shell.Operand, from, to string) {
	if change.Effect == shell.Copy || change.Effect == shell.Install {
		if from != "" {
			from = s.Canonical(from)
			defer s.overlay.recordTransfer(from, to, shell.Copy)
		}
		if !change.NoClobber {
			s.applyCopy(change, from, to)
		}
		return
	}
	keepsTarget := change.NoClobber && s.overlay.hasPath(to) && !s.removedPaths[to]
	if change.Effect == shell.Move || !change.NoClobber {
		s.applyReplacement(change, from, to)
	}
	switch {
	case keepsTarget:
	case change.Effect == shell.Symlink && source.Known:
		s.overlay.ensureNode(to).linkTarget = source.Text
	case change.Effect == shell.Symlink:
		s.overlay.ensureNode(to).linkTarget = unknownLinkTarget
	case from == "":
		n := s.overlay.ensureNode(to)
		n.origins = append(n.origins, Origin{Path: source.Text, Effect: change.Effect, IsUnknown: true})
	default:
		s.overlay.recordTransfer(from, to, change.Effect)
		if change.Effect == shell.Move {
			s.removedPaths[from], s.movedPaths[from] = true, true
		}
	}
}

func (s *Simulation) applyReplacement(change shell.Change, from, to string) {
	step := Step{Change: change, Path: to, Source: from}
	if !change.NoClobber && from != to {
		step.Origins = s.overlay.getOrigins(to)
	}
	s.addStep(step)
}

// applyCopy merges two directories, and overwrites anything else.
func (s *Simulation) applyCopy(change shell.Change, from, to string) {
	isMerge := s.IsDir(to)
	switch {
	case from == to, isMerge && s.isCovered(to):
	case isMerge && from == "":
		change.Target.Known = false
		s.applyUnknownTransfer(change, to)
	case isMerge && s.overlay.isRealDirectory(from):
		entries, _ := s.ReadDir(from)
		for _, entry := range entries {
			s.applyCopy(change, filepath.Join(from, entry.Name()), s.overlay.resolveName(to, entry.Name()))
		}
	case change.Effect == shell.Install:
		s.applyReplacement(change, from, to)
	default:
		s.applyWrite(change, from, to)
	}
}
