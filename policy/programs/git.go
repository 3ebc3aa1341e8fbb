package programs

import "strings"

// gitOptionsWithValue are git's global options that take the next argument as their value.
var gitOptionsWithValue = NewNameSet("-C -c --git-dir --work-tree --namespace --config-env")

// ParseGitSubcommand returns the subcommand that git runs and its arguments, or "" if the program is not git.
func (p Program) ParseGitSubcommand() (subcommand string, args []string) {
	if helper, isHelper := strings.CutPrefix(p.Name, "git-"); isHelper {
		return helper, p.Args
	}
	if !p.IsGit() {
		return "", nil
	}
	for index := 0; index < len(p.Args); index++ {
		switch arg := p.Args[index]; {
		case gitOptionsWithValue[arg]:
			index++
		case isOperand(arg):
			return arg, p.Args[index+1:]
		}
	}
	return "", nil
}
