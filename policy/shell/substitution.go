package shell

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// generatedName stands for a unique name that the command generates, and that no file has yet.
const generatedName = "stet-generated-name"

// substituteCommand writes the output of a $(...) that only computes a name.
func (e *expander) substituteCommand(output io.Writer, node *syntax.CmdSubst) error {
	text, ok := "", len(node.Stmts) == 1
	if ok {
		e.classifier.runSubshell(func() { text, ok = e.classifier.evaluateStatement(node.Stmts[0]) })
	}
	if !ok {
		return errUncertain
	}
	_, err := io.WriteString(output, text)
	return err
}

// evaluateStatement returns the output of statement, and false if it is unknown.
func (c *classifier) evaluateStatement(statement *syntax.Stmt) (string, bool) {
	if list, ok := statement.Cmd.(*syntax.BinaryCmd); ok {
		first := c.expandSimpleCommand(list.X)
		switch {
		case len(first) == 0:
		case list.Op == syntax.OrStmt && first[0].text == "mktemp":
			return c.evaluateMktemp(first[1:]), true
		case list.Op == syntax.AndStmt && first[0].text == "cd":
			c.runCd(parseOptions(first[1:], ""))
			if c.scope.directory != "" && c.mayExist(c.scope.directory) {
				return c.evaluateStatement(list.Y)
			}
		}
		return "", false
	}
	words := c.expandSimpleCommand(statement)
	redirectsOutput := slices.ContainsFunc(statement.Redirs, func(r *syntax.Redirect) bool {
		return r.N == nil || r.N.Value != "2"
	})
	switch {
	case len(words) == 0 || redirectsOutput:
		return "", false
	case words[0].text == "mktemp":
		return c.evaluateMktemp(words[1:]), true
	case !areKnown(words):
		return "", false
	}
	return c.evaluateCommand(words[0].text, words[1:])
}

// expandSimpleCommand returns the words of a statement that only runs a program, or nil.
func (c *classifier) expandSimpleCommand(statement *syntax.Stmt) []word {
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Assigns) > 0 || len(call.Args) == 0 {
		return nil
	}
	if _, isFunction := c.scope.functions[call.Args[0].Lit()]; isFunction {
		return nil
	}
	return c.expandWords(call.Args)
}

// evaluateMktemp returns a new name in the directory that mktemp would use, or else in the temporary directory.
func (c *classifier) evaluateMktemp(arguments []word) string {
	o := parseOptions(arguments, "-p")
	directory, _ := o.getValue("-p --tmpdir")
	if len(o.operands) > 0 && !o.has("-p --tmpdir -t") {
		directory = word{path.Dir(o.operands[0].text), o.operands[0].known}
	}
	if directory.text == "" || !directory.known {
		directory.text = os.TempDir()
	}
	c.temporaryCount++
	name := filepath.Join(directory.text, generatedName+"-"+strconv.Itoa(c.temporaryCount))
	if o.has("-d --directory") {
		c.applyChange(Change{Verb: "mktemp", Effect: CreateDirectory}, word{name, true})
	}
	return name
}

func (c *classifier) evaluateCommand(name string, arguments []word) (string, bool) {
	o := parseOptions(arguments, "")
	operands, hasNoOptions := getTexts(o.operands), len(o.values) == 0
	hasOneOperand := len(operands) == 1 && operands[0] != ""
	hasDirectory := c.scope.directory != ""
	_, hasTimeZone := c.scope.variables["TZ"]
	switch {
	case name == "echo":
		text := joinWords(arguments).text
		return text, hasNoOptions && !strings.Contains(text, `\`)
	case name == "pwd" && o.has("-P") && hasDirectory:
		return c.resolvePhysical("."), true
	case name == "pwd":
		return c.scope.directory, hasDirectory
	case name == "dirname" && hasNoOptions && hasOneOperand:
		return evaluateDirname(operands[0]), true
	case name == "basename" && hasNoOptions && hasOneOperand:
		return path.Base(operands[0]), true
	case name == "basename" && hasNoOptions && len(operands) == 2:
		stem := strings.TrimSuffix(path.Base(operands[0]), operands[1])
		return stem, stem != ""
	case (name == "realpath" && hasNoOptions || name == "readlink" && o.has("-f")) && hasOneOperand && hasDirectory:
		return c.resolvePhysical(operands[0]), true
	case name == "date" && hasNoOptions && hasOneOperand && !hasTimeZone:
		return evaluateDate(operands[0], time.Now())
	case name == "date" && len(o.values) == 1 && o.has("-u") && hasOneOperand:
		return evaluateDate(operands[0], time.Now().UTC())
	case name == "git" && joinWords(arguments).text == "rev-parse --show-toplevel" && hasDirectory:
		return c.findRepositoryRoot()
	}
	return "", false
}

// evaluateDirname keeps .. components, which path.Dir would remove.
func evaluateDirname(name string) string {
	directory, _ := path.Split(strings.TrimRight(name, "/"))
	directory = strings.TrimRight(directory, "/")
	switch {
	case directory != "":
		return directory
	case path.IsAbs(name):
		return "/"
	}
	return "."
}

var dateLayouts = map[string]string{
	"%Y": "2006", "%y": "06", "%m": "01", "%d": "02", "%b": "Jan", "%H": "15", "%M": "04", "%S": "05",
	"%F": time.DateOnly, "%T": time.TimeOnly,
}

func evaluateDate(operand string, now time.Time) (string, bool) {
	replacements := []string{"%s", generatedName, "%N", generatedName}
	for specifier, layout := range dateLayouts {
		replacements = append(replacements, specifier, now.Format(layout))
	}
	format, ok := strings.CutPrefix(operand, "+")
	text := strings.NewReplacer(replacements...).Replace(format)
	return text, ok && !strings.Contains(text, "%")
}

func (c *classifier) findRepositoryRoot() (string, bool) {
	for directory := c.resolvePhysical("."); directory != filepath.Dir(directory); directory = filepath.Dir(directory) {
		if c.env.Disk.Exists(filepath.Join(directory, ".git")) {
			return directory, true
		}
	}
	return "", false
}
