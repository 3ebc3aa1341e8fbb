package shell

import "io/fs"

// Environment is the state in which a command would start.
type Environment struct {
	Directory string
	LookupEnv func(name string) (string, bool)
	Disk      Disk
	IsZsh     bool // the command runs in zsh rather than in bash
	// IsPowerShell says that the command is PowerShell. Otherwise it is taken as such only if it can be nothing else.
	IsPowerShell bool
}

// Disk is the filesystem as a command would find it after the changes passed to Apply. Its paths are absolute.
type Disk interface {
	Apply(Change)
	ReadDir(directory string) ([]fs.DirEntry, error)
	// ReadScript returns the content of a small regular file, and false for any other path.
	ReadScript(path string) (string, bool)
	IsDir(path string) bool
	Exists(path string) bool
	Canonical(path string) string
}

// Effect is what a command does to a target.
type Effect int

// The effects on a target. Those from Move on have sources.
const (
	DeleteFile Effect = iota + 1 // anything but a directory
	DeleteEmptyDirectory
	DeleteFileOrEmptyDirectory
	DeleteTree
	Overwrite // the content, through any symlink
	CreateDirectory
	Unmount
	Move
	Copy    // through any symlink
	Install // a copy that replaces the target's directory entry
	HardLink
	Symlink
)

// TargetMode says where sources go in relation to a target.
type TargetMode int

// The target modes.
const (
	IntoIfDirectory     TargetMode = iota // into the target if it resolves to a directory, otherwise onto it
	IntoIfRealDirectory                   // the same, but onto a symlink
	Onto
	Into
	IntoWithParents // into the target, under the source's whole path as written
)

// Operand is a path in a command.
type Operand struct {
	Text  string
	Known bool // Text is fully expanded
}

// Change is one effect of a command on the filesystem. Not every change affects the verdict.
type Change struct {
	Verb, Operator string // exactly one is set
	Effect         Effect
	Target         Operand
	Sources        []Operand
	TargetMode     TargetMode
	NoClobber      bool // an existing target is left as it is
	Conditional    bool // a condition decides whether the change happens
	// Wrapper, if not empty, is an unrecognised program that has Verb among its arguments and may not run it.
	Wrapper            string
	Directory          string   // the base of relative paths; empty if unknown
	VisitedDirectories []string // the working directories that the shell has had
}
