package programs

import "strings"

// NameSet is a constant set of names.
type NameSet map[string]bool

// NewNameSet returns the set of the space-separated names.
func NewNameSet(names string) NameSet {
	set := NameSet{}
	for name := range strings.FieldsSeq(names) {
		set[name] = true
	}
	return set
}

var (
	removalUtilities = NewNameSet(
		"rm rmdir unlink shred srm find bfs fd fdfind mv rsync rename rimraf del-cli shx trash trash-put robocopy")
	creationUtilities = NewNameSet(
		"cp ln touch mkdir mktemp mkfifo install tee cat dd truncate tar unzip sed awk curl wget")
	shells       = NewNameSet("sh bash dash ash zsh ksh mksh fish csh tcsh nu pwsh powershell cmd")
	interpreters = NewNameSet(
		"python pypy ipython node nodejs deno bun tsx ts-node ruby perl php lua luajit rscript julia tclsh osascript")
	testRunners     = NewNameSet("pytest py.test jest vitest mocha rspec rake bats")
	vimNames        = NewNameSet("vi vim nvim gvim vim.basic vim.tiny view")
	packageManagers = NewNameSet(`apt apt-get aptitude dpkg rpm dnf yum zypper pacman apk brew port snap flatpak nix
		nix-env winget choco scoop npm npm-cli pnpm yarn bun corepack pip pipx uv poetry pdm pipenv conda mamba
		micromamba ensurepip gem bundle composer cargo rustup go`)

	// runSubcommands make a package manager launch the user's own code.
	runSubcommands = NewNameSet("run run-script exec x dlx test t start stop restart shell generate tool develop")
	// installSubcommands make a package manager change the installed packages.
	installSubcommands = NewNameSet(
		"install i add remove rm uninstall update up upgrade ci link unlink prune rebuild dedupe")
	// implicitRunManagers treat an unknown subcommand as the name of a script to run.
	implicitRunManagers = NewNameSet("yarn pnpm bun composer")

	// inlineCodeOptions make an interpreter run code from its command line.
	inlineCodeOptions = NewNameSet("--eval --print --command -command -encodedcommand /c /k eval")
	// optionsWithValue are the interpreter options that consume the next argument.
	optionsWithValue = NewNameSet(
		"-o +o -O +O -W -X -I -r --require --import --loader --rcfile --init-file -ExecutionPolicy")
)

// CommandName reduces a path such as /usr/bin/python3.12 or C:\Git\git.exe to the name that the tables use.
func CommandName(path string) string {
	base := path[strings.LastIndexAny(path, `/\`)+1:]
	name := strings.ToLower(strings.TrimPrefix(base, "-")) // a login shell's name starts with "-"
	for _, suffix := range []string{" (deleted)", ".exe", ".cmd", ".js", ".cjs", ".mjs"} {
		name = strings.TrimSuffix(name, suffix)
	}
	unversioned := strings.TrimRight(name, "0123456789.-")
	if interpreters[unversioned] || shells[unversioned] || unversioned == "pip" || unversioned == "yarn" {
		return unversioned
	}
	return name
}

// IsShell reports whether name is a shell.
func IsShell(name string) bool { return shells[name] }

// IsInterpreter reports whether name is an interpreter other than a shell.
func IsInterpreter(name string) bool { return interpreters[name] }

// IsTestRunner reports whether name is an installed program that runs the workspace's code.
func IsTestRunner(name string) bool { return testRunners[name] }

// IsPackageManager reports whether name is a package manager.
func IsPackageManager(name string) bool { return packageManagers[name] }

// IsRemovalUtility reports whether name removes or moves any file that its arguments select.
func IsRemovalUtility(name string) bool { return removalUtilities[name] }

// IsCreationUtility reports whether name writes any file that its arguments select, and unlinks only to replace it.
func IsCreationUtility(name string) bool { return creationUtilities[name] }

// IsVim reports whether name is a variant of Vim.
func IsVim(name string) bool { return vimNames[name] }
