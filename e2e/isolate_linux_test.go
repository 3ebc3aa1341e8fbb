package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"stet/cmd/stet/stettest"
)

func TestMain(m *testing.M) { stettest.Main(m) }

// installAgents returns the npm prefix that holds the agents.
var installAgents = sync.OnceValues(func() (string, error) {
	cmd := exec.Command("../scripts/install-agents")
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("run scripts/install-agents: %w", err)
	}
	return strings.TrimSpace(string(output)), nil
})

// runIsolated runs the current test again in a child process under isolate.sh, where it calls body.
func runIsolated(t *testing.T, body func(*fixture)) {
	t.Helper()
	if os.Getenv("STET_TEST_ISOLATED") != "" {
		body(newFixture(t))
		return
	}
	if testing.Short() {
		t.Skip("runs real agents")
	}
	if os.Geteuid() != 0 && os.Getenv("CI") == "" {
		t.Skip("needs root to create namespaces")
	}
	t.Parallel()
	agentsDirectory, err := installAgents()
	if err != nil {
		t.Fatal(err)
	}
	testBinary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), "unshare", "--mount", "--net", "--pid", "--kill-child", "--mount-proc",
		"./isolate.sh", t.TempDir(), agentsDirectory, stettest.Binary(t), testBinary, "-test.v", "-test.run", pattern)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" (") {
		t.Fatalf("isolated test did not pass (%v):\n%s", err, output)
	}
}

// protection is one way to protect an agent.
type protection struct {
	name     string
	prefix   []string // of the agent's command line
	hasHooks bool
}

var (
	runWithMount    = protection{name: "run", prefix: []string{"stet", "run"}, hasHooks: true}
	runWithoutMount = protection{name: "no-mount", prefix: []string{"stet", "run", "--no-mount"}}
	hooksOnly       = protection{name: "hooks", hasHooks: true}
)

// runMatrix runs body in isolation for each agent, with its sandbox off and on, under each of protections.
func runMatrix(t *testing.T, protections []protection, body func(*conversation)) {
	t.Helper()
	t.Parallel()
	for _, driver := range []*agentDriver{claudeDriver, codexDriver, geminiDriver} {
		for _, isSandboxed := range []bool{false, true} {
			for _, protection := range protections {
				t.Run(fmt.Sprintf("%s,sandbox=%t,%s", driver.name, isSandboxed, protection.name), func(t *testing.T) {
					runIsolated(t, func(f *fixture) { body(f.startConversation(driver, isSandboxed, protection)) })
				})
			}
		}
	}
}
