//go:build unix

package manual

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/tandem/impl/porttest"
)

const (
	// pageLimit ends a page that hangs. It allows for a machine that is very busy.
	pageLimit = 3 * time.Minute
	// defaultAddress is where commands listen and connect when they are given no address.
	defaultAddress = "127.0.0.1:5555"
)

func TestTheREADMEsCommandsWork(t *testing.T) {
	t.Parallel()
	follow(t, "README.md")
}

func TestTheTutorialWorks(t *testing.T) {
	t.Parallel()
	follow(t, "docs/tutorial.md")
}

// reader follows a page in an empty folder.
type reader struct {
	ctx         context.Context
	dir         string
	environment []string
	// ports replaces the page's ports with free ones.
	ports     *strings.Replacer
	terminals map[string]*process
}

func follow(t *testing.T, name string) {
	steps := readPage(t, projectFiles(), name).steps()
	path := filepath.Dir(binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
	ctx, cancel := context.WithTimeout(t.Context(), pageLimit)
	defer cancel()
	r := &reader{ctx: ctx, dir: t.TempDir(), ports: freePorts(t, steps), terminals: map[string]*process{}}
	broker := r.ports.Replace(defaultAddress)
	r.environment = append(newcomersEnvironment(t), "PATH="+path, "TANDEM_LISTEN="+broker, "TANDEM_BROKER="+broker)
	defer r.closeTerminals(t)

	for _, s := range steps {
		if !t.Run(fmt.Sprint("line ", s.line), func(t *testing.T) { r.take(t, s) }) {
			return
		}
	}
	if len(r.terminals) == 0 {
		t.Errorf("%s starts no broker, so its commands were not recognized", name)
	}
}

var loopbackPort = regexp.MustCompile(`127\.0\.0\.1:(\d+)`)

// freePorts also replaces a port where it follows -p, as other projects' commands take it.
func freePorts(t *testing.T, steps []step) *strings.Replacer {
	commands := defaultAddress
	for _, s := range steps {
		commands += " " + s.command
	}
	var pairs []string
	for _, match := range loopbackPort.FindAllStringSubmatch(commands, -1) {
		if !slices.Contains(pairs, match[0]) {
			free := loopbackPort.FindStringSubmatch(porttest.Reserve(t))
			pairs = append(pairs, match[0], free[0], "-p "+match[1], "-p "+free[1])
		}
	}
	return strings.NewReplacer(pairs...)
}

func (r *reader) take(t *testing.T, s step) {
	program, _, _ := strings.Cut(s.command, " ")
	switch {
	case s.file != "":
		if err := os.WriteFile(filepath.Join(r.dir, s.file), []byte(s.content), 0o600); err != nil {
			t.Fatal(err)
		}
	case program == "go": // The steps test and release of CI run these.
	case s.command == "":
		r.expect(t, r.terminals[s.terminal], s.output)
	case program != "tandem" && !isInstalled(program):
		t.Skipf("%s is not installed", program)
	case s.terminal != "":
		r.interrupt(t, s.terminal)
		p := r.start(t, s)
		r.terminals[s.terminal] = p
		p.await(func(output string) bool { return strings.Contains(output, "ready") })
		r.expect(t, p, s.output)
	default:
		p := r.start(t, s)
		p.finish(t)
		r.expect(t, p, s.output)
	}
}

func isInstalled(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

func (r *reader) expect(t *testing.T, p *process, shown []string) {
	shown = strings.Split(r.ports.Replace(strings.Join(shown, "\n")), "\n")
	output := p.await(func(output string) bool { return missingLine(output, shown) == "" })
	if line := missingLine(output, shown); line != "" {
		t.Errorf("%s did not print\n%s\nbut\n%s", p.step.command, line, output)
	}
}

// closeTerminals begins with the last, since clients need the broker in the first to end cleanly.
func (r *reader) closeTerminals(t *testing.T) {
	for _, terminal := range slices.Backward(slices.Sorted(maps.Keys(r.terminals))) {
		r.interrupt(t, terminal)
	}
}

// interrupt presses Ctrl-C in a terminal. A command that never said "ready" has already ended.
func (r *reader) interrupt(t *testing.T, terminal string) {
	if p := r.terminals[terminal]; p != nil {
		_ = p.command.Process.Signal(os.Interrupt) // It fails only if the command has ended.
		p.finish(t)
	}
}

// process is a command that the reader has started. It is the writer of its own output.
type process struct {
	step    step
	command *exec.Cmd

	mu      sync.Mutex
	changed sync.Cond
	output  []byte
	ended   bool
}

// start has the shell replace itself with the command, so that signals reach the command.
func (r *reader) start(t *testing.T, s step) *process {
	p := &process{step: s, command: exec.CommandContext(r.ctx, "sh", "-c", "exec "+r.ports.Replace(s.command))}
	p.changed.L = &p.mu
	p.command.Dir, p.command.Env, p.command.Stdout, p.command.Stderr = r.dir, r.environment, p, p
	if err := p.command.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.command.Wait() // The method finish judges the exit status.
		p.mu.Lock()
		defer p.mu.Unlock()
		p.ended = true
		p.changed.Broadcast()
	}()
	return p
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.output = append(p.output, data...)
	p.changed.Broadcast()
	return len(data), nil
}

// await returns the output once that meets the condition, or the command has ended.
func (p *process) await(condition func(output string) bool) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.ended && !condition(string(p.output)) {
		p.changed.Wait()
	}
	return string(p.output)
}

func (p *process) finish(t *testing.T) {
	output := p.await(func(string) bool { return false })
	if state := p.command.ProcessState; state.ExitCode() != p.step.status {
		t.Errorf("%s ended with %v, and the page says %d:\n%s", p.step.command, state, p.step.status, output)
	}
}
