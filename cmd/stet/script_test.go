package main

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"stet/cmd/stet/stettest"
)

func TestMain(m *testing.M) { stettest.Main(m) }

type sandboxKey struct{}

// TestScript runs testdata/script, whose README describes the sandbox and the commands.
func TestScript(t *testing.T) {
	stettest.Binary(t)
	testscript.Run(t, testscript.Params{
		Dir: "../../testdata/script",
		Setup: func(env *testscript.Env) error {
			s, err := stettest.At(env.WorkDir)
			if err != nil {
				return err
			}
			env.Vars, env.Cd, env.Values[sandboxKey{}] = append(env.Vars, s.Env...), s.Project, s
			env.Defer(func() {
				if err := s.Close(); err != nil {
					env.T().Fatal(err)
				}
			})
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"stet":    runStet,
			"status":  expectExitStatus,
			"capture": captureVariable,
			"damaged": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Value(sandboxKey{}).(*stettest.Sandbox).Damaged = true
			},
		},
	})
}

func runStet(ts *testscript.TestScript, negated bool, args []string) {
	if err := ts.Exec("stet", args...); (err != nil) != negated {
		ts.Fatalf("unexpected outcome: error %v", err)
	}
}

func expectExitStatus(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := err.(interface{ ExitCode() int }); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, expected %s", status, args[0])
	}
}

func captureVariable(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s in stdout", args[1])
	}
	ts.Setenv(args[0], match[len(match)-1])
}

func TestEveryHelpHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if !cmd.Hidden && (cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath())) {
			t.Errorf("%s needs a short description and an example of itself", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(newRootCommand(&app{}))
}
