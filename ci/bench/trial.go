package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"example.com/tandem/netem/bench"
)

// workspace is a scratch directory with the programs built in it.
type workspace struct {
	directory          string
	self, tandem, nats string
	driver, libzmq     string
}

func build(ctx context.Context) (*workspace, error) {
	directory, err := os.MkdirTemp("", "tandem-bench-")
	if err != nil {
		return nil, err
	}
	s := &workspace{directory: directory}
	s.tandem, s.nats, s.libzmq = s.path("tandem"), s.path("nats-server"), s.path("libzmq")
	s.driver = s.path("driver")
	s.self, err = os.Executable()
	if err != nil {
		return nil, err
	}
	for _, command := range [][]string{
		{"go", "build", "-C", "../..", "-o", s.tandem, "./cmd/tandem"},
		{"go", "build", "-o", s.nats, "github.com/nats-io/nats-server/v2"},
		{"go", "build", "-o", s.driver, "./driver"},
		{"gcc", "-O2", "-Wall", "-Werror", "-o", s.libzmq, "libzmq/driver.c", "-lzmq", "-lpthread"},
	} {
		if output, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput(); err != nil {
			s.remove()
			return nil, fmt.Errorf("%s (run from ci/bench, with gcc and libzmq3-dev installed): %w\n%s", command[0], err, output)
		}
	}
	return s, nil
}

func (s *workspace) path(name string) string { return filepath.Join(s.directory, name) }

func (s *workspace) remove() { _ = os.RemoveAll(s.directory) }

// trial is one measurement's servers and files. It keeps the first error, after
// which its methods do nothing, so that a measurement need not check each step.
type trial struct {
	*workspace
	ctx     context.Context //nolint:containedctx // it is the trial's lifetime
	servers []*exec.Cmd
	worker  *bench.Process
	scratch string
	err     error
}

// startTimeout bounds a server's start.
const startTimeout = 30 * time.Second

// serve starts servers together, and waits until each is ready.
func (t *trial) serve(commands ...[]string) {
	first := len(t.servers)
	var logs []io.Reader
	for _, command := range commands {
		server := exec.CommandContext(t.ctx, command[0], command[1:]...)
		log, err := server.StderrPipe()
		t.err = cmp.Or(t.err, err)
		if t.err != nil {
			return
		}
		t.err = server.Start()
		if t.err != nil {
			return
		}
		t.servers, logs = append(t.servers, server), append(logs, log)
	}
	for i, log := range logs {
		t.awaitReady(t.servers[first+i], log)
	}
}

func (t *trial) awaitReady(server *exec.Cmd, log io.Reader) {
	defer time.AfterFunc(startTimeout, func() { _ = server.Process.Kill() }).Stop()
	last := ""
	for lines := bufio.NewScanner(log); lines.Scan(); {
		last = lines.Text()
		if strings.Contains(last, "ready") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return
		}
	}
	t.err = fmt.Errorf("%s did not start: %s", filepath.Base(server.Path), last)
}

// await starts a worker, and reads its first line, which is word and then the
// numbers. The worker runs until the trial ends.
func (t *trial) await(command []string, word string, numbers ...any) {
	if t.err != nil {
		return
	}
	t.worker, t.err = bench.Start(t.ctx, command)
	if t.err != nil {
		t.worker = nil
		return
	}
	t.err = t.worker.Await(word, numbers...)
}

// address returns a free address on loopback, as host:port.
func (t *trial) address() string {
	listener, err := (&net.ListenConfig{}).Listen(t.ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		t.err = err
		return ""
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().String()
}

// file returns a path that lasts as long as the trial.
func (t *trial) file(name string) string {
	if t.scratch == "" && t.err == nil {
		t.scratch, t.err = os.MkdirTemp(t.directory, "trial-")
	}
	return filepath.Join(t.scratch, name)
}

// write makes such a file, and returns its path.
func (t *trial) write(name, text string) string {
	path := t.file(name)
	if t.err == nil {
		t.err = os.WriteFile(path, []byte(text), 0o600)
	}
	return path
}

func (t *trial) end() {
	if t.worker != nil {
		t.worker.Stop()
	}
	for _, server := range t.servers {
		_ = server.Process.Kill()
		_ = server.Wait()
	}
	_ = os.RemoveAll(t.scratch)
}
