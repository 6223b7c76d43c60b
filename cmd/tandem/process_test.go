package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/tandem/impl/waittest"
)

// waitLimit bounds every wait. It is long because only a failing test meets it.
const waitLimit = time.Minute

// TestMain lets the test binary stand in for the real one, so that processes
// need no separate build and run under the race detector when the tests do.
func TestMain(m *testing.M) {
	waittest.Overlap()
	if os.Getenv("TANDEM_TEST_MAIN") != "" {
		main()
	}
	m.Run()
}

// process is one run of the tandem command. It ends with its test.
type process struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
}

// newProcess returns a process whose command can be adjusted before start.
func newProcess(t *testing.T, args ...string) *process {
	t.Helper()
	binary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	p := &process{t: t, command: exec.CommandContext(t.Context(), binary, args...), exited: make(chan struct{})}
	p.command.Env = append(os.Environ(), "TANDEM_TEST_MAIN=1", "TANDEM_BROKER=", "GORACE=atexit_sleep_ms=0")
	p.command.Stdout, p.command.Stderr = &p.stdout, &p.stderr
	p.command.WaitDelay = waitLimit
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	if err := p.command.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = p.command.Wait() // The outcome is in ProcessState.
	}()
	p.t.Cleanup(func() {
		<-p.exited
		if strings.Contains(p.stderr.String(), "DATA RACE") {
			p.t.Errorf("%v:\n%s", p.command.Args[1:], &p.stderr)
		} else if p.t.Failed() && slices.Contains(p.command.Args, "broker") {
			p.t.Logf("%v:\n%s", p.command.Args[1:], &p.stderr)
		}
	})
	return p
}

func startTandem(t *testing.T, args ...string) *process {
	t.Helper()
	return newProcess(t, args...).start()
}

// runTandem runs the command to its end and checks its exit status.
func runTandem(t *testing.T, status int, args ...string) *process {
	t.Helper()
	return startTandem(t, args...).expectExit(status)
}

// input returns the stdin of a process that has not started yet.
func (p *process) input() io.WriteCloser {
	p.t.Helper()
	pipe, err := p.command.StdinPipe()
	if err != nil {
		p.t.Fatal(err)
	}
	return pipe
}

func (p *process) signal(signal os.Signal) {
	p.t.Helper()
	if err := p.command.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Fatal(err)
	}
}

func (p *process) expectExit(status int) *process {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(waitLimit):
		p.fatal("did not exit")
	}
	if p.command.ProcessState.ExitCode() != status {
		p.fatal("ended with " + p.command.ProcessState.String())
	}
	return p
}

// awaitStdout waits until stdout matches pattern, and returns the submatches.
func (p *process) awaitStdout(pattern string) []string {
	p.t.Helper()
	return p.await(&p.stdout, pattern)
}

// awaitStderr waits until stderr matches pattern, and returns the submatches.
func (p *process) awaitStderr(pattern string) []string {
	p.t.Helper()
	return p.await(&p.stderr, pattern)
}

func (p *process) await(stream *transcript, pattern string) []string {
	p.t.Helper()
	wanted, deadline := regexp.MustCompile(pattern), time.After(waitLimit)
	for last := false; ; {
		grown := stream.grown()
		if found := wanted.FindStringSubmatch(stream.String()); found != nil {
			return found
		}
		if last {
			p.fatal("never printed " + pattern)
		}
		select {
		case <-grown:
		case <-p.exited:
			last = true
		case <-deadline:
			last = true
		}
	}
}

func (p *process) fatal(problem string) {
	p.t.Helper()
	p.t.Fatalf("%.60q %s\nstdout: %.2000s\nstderr: %.4000s", p.command.Args[1:], problem, &p.stdout, &p.stderr)
}

// transcript collects a stream and tells a waiting test when it grows.
type transcript struct {
	mutex  sync.Mutex
	text   strings.Builder
	growth chan struct{}
}

func (s *transcript) Write(data []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.growth != nil {
		close(s.growth)
		s.growth = nil
	}
	return s.text.Write(data)
}

func (s *transcript) grown() <-chan struct{} {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.growth == nil {
		s.growth = make(chan struct{})
	}
	return s.growth
}

func (s *transcript) String() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.String()
}
