package policy

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"stet/platform/pathutil"
)

var (
	errNotDefaultRoot = errors.New(
		"the path is not a default root or inside one; a refusal in `stet list` names the path to give")
	errStetRoot = errors.New("stet's own files cannot be unprotected; use `stet purge` to free space")
)

// applyUnprotect applies the --unprotect flags and the configuration's unprotect list.
func (r *Rules) applyUnprotect(options LoadOptions, home string) error {
	// Flags are validated against the original roots, so that a repeated flag is not an error.
	originalRoots := slices.Clone(r.Roots)
	for _, input := range options.Unprotect {
		paths, err := expandPath(input, ".", home)
		if err == nil && !canUnprotect(originalRoots, r.aliases.listAliases(paths[0])) {
			err = errNotDefaultRoot
		}
		if err == nil {
			err = r.unprotectPaths(paths)
		}
		if err != nil {
			return fmt.Errorf("--unprotect %s: %w", Quote(input), err)
		}
	}
	for _, input := range options.Config.Unprotect {
		paths, err := expandPath(input, options.Workspace, home)
		if err == nil {
			err = r.unprotectPaths(paths)
		}
		if err != nil {
			return fmt.Errorf("unprotect %q in the configuration: %w", input, err)
		}
	}
	return nil
}

// canUnprotect reports whether one of aliases is a .git directory, or is protected by one of roots.
func canUnprotect(roots []Root, aliases []string) bool {
	return slices.ContainsFunc(aliases, func(alias string) bool {
		return filepath.Base(alias) == ".git" || slices.ContainsFunc(roots, func(root Root) bool {
			suffix, isWithin := pathutil.Relative(alias, root.Path, root.FoldCase)
			return isWithin && (root.Level != Anchor || suffix == "")
		})
	})
}

// unprotectPaths excludes every alias of paths from the default roots.
func (r *Rules) unprotectPaths(paths []string) error {
	aliases := r.aliases.listAllAliases(paths)
	for _, root := range r.Roots {
		isInside := func(alias string) bool { return pathutil.IsWithinFold(alias, root.Path, root.FoldCase) }
		if root.Source == FromStet && slices.ContainsFunc(aliases, isInside) {
			return errStetRoot
		}
	}
	r.Unprotected = append(r.Unprotected, aliases...)
	r.removeDefaultRoots(aliases)
	return nil
}

// removeDefaultRoots drops the default roots at paths, and makes paths exceptions to the roots that contain them.
func (r *Rules) removeDefaultRoots(paths []string) {
	var remaining []Root
	for _, root := range r.Roots {
		isRemoved := false
		for _, path := range paths {
			suffix, isInside := pathutil.Relative(path, root.Path, root.FoldCase)
			switch {
			case !isInside || root.Source != FromDefault:
			case suffix == "":
				isRemoved = true
			case root.Level != Anchor:
				root.Exceptions = append(root.Exceptions, path)
			}
		}
		if !isRemoved {
			remaining = append(remaining, root)
		}
	}
	r.Roots = remaining
}
