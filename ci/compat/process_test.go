//go:build compat

package compat

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	// waitLimit bounds every wait. It is long so that a busy machine passes.
	waitLimit    = time.Minute
	pollInterval = 10 * time.Millisecond
	// shownBytes is how much of the end of each process's stderr a failure shows.
	shownBytes = 2000
)

// waitFor polls until done reports true, and fails the test after waitLimit.
func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(waitLimit)
	for !done() {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", waitLimit, what)
		}
		time.Sleep(pollInterval)
	}
}

// An output collects what a process writes, while the test reads it.
type output struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.buffer.String()
}

// lines returns the complete lines so far, without their line breaks.
func (o *output) lines() []string {
	lines := strings.Split(o.String(), "\n")
	return lines[:len(lines)-1]
}

// A process is a child that is killed, at the latest, when its test ends.
type process struct {
	t              *testing.T
	name           string
	command        *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// start runs a binary with the lines of input on its stdin.
func start(t *testing.T, input []string, binary string, args ...string) *process {
	t.Helper()
	p := &process{
		t:       t,
		name:    filepath.Base(binary) + " " + strings.Join(args, " "),
		command: exec.Command(binary, args...),
		exited:  make(chan struct{}),
	}
	// The developer's own settings must not reach the process.
	p.command.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "TANDEM_") })
	p.command.Stdin = strings.NewReader(strings.Join(input, "\n"))
	p.command.Stdout, p.command.Stderr = &p.stdout, &p.stderr
	if err := p.command.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.command.Wait() // The exit status is read from ProcessState.
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.kill()
		if text := p.stderr.String(); t.Failed() && text != "" {
			t.Logf("stderr of %s:\n%s", p.name, text[max(0, len(text)-shownBytes):])
		}
	})
	return p
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// waitUntil is waitFor for a condition that only a running process can meet.
func (p *process) waitUntil(what string, done func() bool) {
	p.t.Helper()
	waitFor(p.t, what+" from "+p.name, func() bool { return done() || p.hasExited() })
	if !done() {
		p.t.Fatalf("%s ended with %v before %s", p.name, p.command.ProcessState, what)
	}
}

var readyLine = regexp.MustCompile(`(?m)^ready\b.*\n`)

// ready waits until the process says that it is ready.
func (p *process) ready() *process {
	p.t.Helper()
	p.waitUntil("the ready line", func() bool { return readyLine.MatchString(p.stderr.String()) })
	return p
}

// exitStatus waits for the process to end.
func (p *process) exitStatus() int {
	p.t.Helper()
	waitFor(p.t, "the end of "+p.name, p.hasExited)
	return p.command.ProcessState.ExitCode()
}

// succeeds waits for the process to exit with 0, and returns its stdout's lines.
func (p *process) succeeds() []string {
	p.t.Helper()
	status := p.exitStatus()
	if status != 0 {
		p.t.Fatalf("%s ended with %v", p.name, p.command.ProcessState)
	}
	return p.stdout.lines()
}

// fails waits for the process to exit with 1, with reason in its stderr.
func (p *process) fails(reason string) {
	p.t.Helper()
	status := p.exitStatus()
	if status != 1 || !strings.Contains(p.stderr.String(), reason) {
		p.t.Fatalf("%s ended with %v, want status 1 and a mention of %q", p.name, p.command.ProcessState, reason)
	}
}

// stop asks for a clean shutdown, which must succeed.
func (p *process) stop() []string {
	p.t.Helper()
	if err := p.command.Process.Signal(syscall.SIGTERM); err != nil {
		p.t.Fatalf("stop %s: %v", p.name, err)
	}
	return p.succeeds()
}

func (p *process) kill() {
	_ = p.command.Process.Kill() // This fails only if the process has ended already.
	<-p.exited
}
