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
)

// site is a scratch directory with the programs built in it.
type site struct {
	directory          string
	self, tandem, nats string
	driver, libzmq     string
}

func build(ctx context.Context) (*site, error) {
	directory, err := os.MkdirTemp("", "tandem-bench-")
	if err != nil {
		return nil, err
	}
	s := &site{directory: directory}
	s.tandem, s.nats, s.libzmq = s.path("tandem"), s.path("nats-server"), s.path("libzmq")
	s.driver = s.path("driver")
	if s.self, err = os.Executable(); err != nil {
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

func (s *site) path(name string) string { return filepath.Join(s.directory, name) }

func (s *site) remove() { _ = os.RemoveAll(s.directory) }

// trial is one measurement's servers and files. The first error sticks, so that
// setting up reads as a list.
type trial struct {
	*site
	ctx     context.Context //nolint:containedctx // it is the trial's lifetime
	servers []*exec.Cmd
	scratch string
	err     error
}

// serverPatience bounds a server's start.
const serverPatience = 30 * time.Second

// serve starts servers together, and waits until each is ready.
func (t *trial) serve(commands ...[]string) {
	first := len(t.servers)
	var logs []io.Reader
	for _, command := range commands {
		server := exec.CommandContext(t.ctx, command[0], command[1:]...)
		log, err := server.StderrPipe()
		if t.err = cmp.Or(t.err, err); t.err != nil {
			return
		}
		if t.err = server.Start(); t.err != nil {
			return
		}
		t.servers, logs = append(t.servers, server), append(logs, log)
	}
	for i, log := range logs {
		t.awaitReady(t.servers[first+i], log)
	}
}

func (t *trial) awaitReady(server *exec.Cmd, log io.Reader) {
	defer time.AfterFunc(serverPatience, func() { _ = server.Process.Kill() }).Stop()
	last := ""
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if last = lines.Text(); strings.Contains(last, "ready") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return
		}
	}
	t.err = fmt.Errorf("%s did not start: %s", filepath.Base(server.Path), last)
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

func (t *trial) end() {
	for _, server := range t.servers {
		_ = server.Process.Kill()
		_ = server.Wait()
	}
	_ = os.RemoveAll(t.scratch)
}
