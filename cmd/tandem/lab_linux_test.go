package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A container does not inherit the variable that makes this binary act as tandem.
func init() {
	if len(os.Args) > 2 && os.Args[1] == "lab" && os.Args[2] == "child" {
		_ = os.Setenv("TANDEM_TEST_MAIN", "1")
	}
}

func labNeeds(t *testing.T, what string, trial ...string) {
	t.Helper()
	if os.Geteuid() != 0 || exec.Command("unshare", "--net", "true").Run() != nil {
		t.Skip("needs root, with the privilege to make network namespaces")
	}
	if len(trial) > 0 && exec.Command(trial[0], trial[1:]...).Run() != nil {
		t.Skip("needs " + what)
	}
}

func labScenario(t *testing.T, messages int) string {
	path := filepath.Join(t.TempDir(), "small.yaml")
	text := fmt.Appendf(nil, "{link: {delay: 2ms}, publishers: [{topic: a, messages: %d, rate: 100/s}], subscribers: [{filter: a}]}", messages)
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func labAwait(t *testing.T, what string, done func() bool) {
	t.Helper()
	// Building an image can take minutes on a busy machine.
	for deadline := time.Now().Add(5 * waitLimit); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// labTraces lists the processes, containers and images that bear a lab's mark.
func labTraces(lab *process) (processes, docker []string) {
	mark := fmt.Sprintf("-%d-", lab.command.Process.Pid)
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		environment, _ := os.ReadFile(path)
		if _, owner, found := strings.Cut(string(environment), "TANDEM_LAB_OWNER="); found && strings.Contains(strings.Split(owner, "\x00")[0], mark) {
			processes = append(processes, filepath.Base(filepath.Dir(path)))
		}
	}
	containers, _ := exec.Command("docker", "ps", "--all", "--format", "{{.Names}}").Output()
	images, _ := exec.Command("docker", "images", "--format", "{{.Tag}}", "tandem-lab").Output()
	docker = slices.DeleteFunc(strings.Fields(string(containers)+string(images)), func(name string) bool { return !strings.Contains(name, mark) })
	return processes, docker
}

// labStartLong starts a long run, and waits for most of its processes.
func labStartLong(t *testing.T, backend string) *process {
	switch backend {
	case "docker":
		labNeeds(t, "a running Docker", "docker", "version")
	case "mininet":
		labNeeds(t, "the packages mininet and bridge-utils", "sh", "-c", "mn --version && brctl --version")
	default:
		labNeeds(t, "")
	}
	lab := startTandem(t, "lab", labScenario(t, 10_000), "--backend", backend, "--shaper", "tap", "--keep-priority")
	labAwait(t, "the hosts run", func() bool {
		processes, _ := labTraces(lab)
		return len(processes) >= 4
	})
	return lab
}

func TestLabLeavesNothingAfterCtrlC(t *testing.T) {
	for _, backend := range []string{"netns", "mininet", "docker"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			lab := labStartLong(t, backend)
			lab.signal(os.Interrupt)
			lab.expectExit(statusFailed).awaitStderr("interrupted")
			labAwait(t, "the killed processes are gone", func() bool {
				processes, docker := labTraces(lab)
				if len(docker) > 0 {
					t.Fatalf("left behind: %v", docker)
				}
				return len(processes) == 0
			})
		})
	}
}

func TestLabCleanMendsAKillAndSparesTheLiving(t *testing.T) {
	t.Parallel()
	living, killed := labStartLong(t, "netns"), labStartLong(t, "docker")
	killed.signal(syscall.SIGKILL)
	killed.expectExit(-1)
	if _, docker := labTraces(killed); len(docker) == 0 {
		t.Fatal("the kill left nothing to clean")
	}
	labAwait(t, "nothing is left", func() bool {
		runTandem(t, 0, "lab", "clean")
		processes, docker := labTraces(killed)
		return len(processes)+len(docker) == 0
	})
	if processes, _ := labTraces(living); len(processes) != 4 {
		t.Errorf("the living lab has the processes %v", processes)
	}
	living.signal(os.Interrupt)
	living.expectExit(statusFailed)
}

func TestLabPrintsJSONWhoseVerdictIsTheExitStatus(t *testing.T) {
	labNeeds(t, "")
	t.Parallel()
	out := t.TempDir()
	lab := startTandem(t, "lab", labScenario(t, 20), "--json", "--repeats", "2", "--out", out)
	lab.awaitStdout(`(?m)^}`)
	var result struct {
		Expected, Delivered int
		Predicted, Measured map[string]any
		Verdict             string
	}
	if err := json.Unmarshal([]byte(lab.stdout.String()), &result); err != nil {
		t.Fatal(err)
	}
	status, known := map[string]int{"match": 0, "mismatch": statusFailed, "inconclusive": statusInconclusive}[result.Verdict]
	lab.expectExit(status)
	if !known || result.Expected != 20 || result.Delivered != 20 {
		t.Errorf("got %+v", result)
	}
	for _, key := range []string{"p50_us", "p90_us", "p99_us"} {
		if result.Predicted[key].(float64) < 8000 || result.Measured[key].(float64) < 8000 {
			t.Errorf("%s is less than four links take: %+v", key, result)
		}
	}
	report := runTandem(t, 0, "lab", "report", filepath.Join(out, "samples-1.csv"), filepath.Join(out, "samples-2.csv"), "--out", out)
	report.awaitStderr("clocks")
	report.awaitStdout(`measured \| +40 \|`)
}

func TestLabSweepAccountsForEverySample(t *testing.T) {
	labNeeds(t, "")
	t.Parallel()
	out := t.TempDir()
	runTandem(t, 0, "lab", "sweep", "--mode", "direct", "--subscribers", "2", "--messages", "30", "--out", out).
		awaitStdout(`(?s)30/30.*60/60.*30/30.*60/60`)
	for _, name := range []string{"sweep.svg", "sweep.md", "sweep.json", "04-burst-direct-2/report.html"} {
		if _, err := os.Stat(filepath.Join(out, name)); err != nil {
			t.Error(err)
		}
	}
}

func TestLabPromptHasTheBrokerRunning(t *testing.T) {
	labNeeds(t, "the packages mininet and bridge-utils", "sh", "-c", "mn --version && brctl --version")
	t.Parallel()
	lab := newProcess(t, "lab", labScenario(t, 1), "--prompt")
	lab.command.Env = append(lab.command.Env, "HOME="+t.TempDir()) // for the prompt's history
	lab.command.Stdin = strings.NewReader(fmt.Sprintf("pub1 %s pub a hello; echo status $?\nexit\n", lab.command.Path))
	lab.start().expectExit(0).awaitStderr("status 0")
}

func TestLabWithoutPrivilegeNamesTheRemedy(t *testing.T) {
	lab := newProcess(t, "lab", labScenario(t, 1))
	if os.Geteuid() == 0 {
		setpriv, err := exec.LookPath("setpriv")
		if err != nil {
			t.Skip("needs setpriv, to give up root's privileges")
		}
		lab.command.Path, lab.command.Args = setpriv, append([]string{setpriv, "--bounding-set=-all", "--inh-caps=-all"}, lab.command.Args...)
	}
	lab.start().expectExit(statusFailed).awaitStderr("sudo")
}

func TestLabRefusesBadInputAtOnce(t *testing.T) {
	small := labScenario(t, 1)
	for want, args := range map[string][]string{
		"missing.yaml":          {"missing.yaml"},
		"netns, mininet":        {small, "--backend", "podman"},
		"--repeats must":        {small, "--repeats", "0"},
		"--out: ":               {small, "--out", small},
		"needs --backend":       {small, "--prompt", "--backend", "docker"},
		"room for 1022":         {"sweep", "--subscribers", "2000"},
		`"fast" is not one of`:  {"sweep", "--mode", "fast"},
		"small.yaml: no header": {"report", small},
	} {
		runTandem(t, statusBadInput, append([]string{"lab"}, args...)...).awaitStderr(want)
	}
}
