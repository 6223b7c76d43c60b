package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

const (
	// rabbitServer is the script behind Debian's wrapper, which would change to another user.
	rabbitServer = "/usr/lib/rabbitmq/bin/rabbitmq-server"
	// stopTime is how long a server has to stop before it is killed.
	stopTime = 15 * time.Second
)

// servers is the brokers' processes, and the temporary directory that has all their files.
type servers struct {
	directory string
	processes []*process
}

type process struct {
	*exec.Cmd
	log    string
	exited chan struct{}
}

// start runs both brokers with their default settings, and returns Tandem and then RabbitMQ.
func (s *servers) start(ctx context.Context) (contenders []*contender, err error) {
	if _, err := os.Stat(rabbitServer); err != nil {
		return nil, fmt.Errorf("install Debian's rabbitmq-server: %w", err)
	}
	ports, err := freePorts(5)
	if err != nil {
		return nil, err
	}
	s.directory, err = os.MkdirTemp("", "tandem-amqp-bench")
	if err != nil {
		return nil, err
	}
	contenders = []*contender{{name: "Tandem", address: loopback(ports[0])}, {name: "RabbitMQ", address: loopback(ports[1])}}
	if err := s.startTandem(ctx, contenders[0].address, loopback(ports[2])); err != nil {
		return nil, err
	}
	return contenders, s.startRabbit(ctx, contenders[1].address, ports[3], ports[4])
}

func loopback(port string) string { return net.JoinHostPort("127.0.0.1", port) }

func freePorts(count int) (ports []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", loopback("0"))
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		ports = append(ports, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

func (s *servers) path(name string) string { return filepath.Join(s.directory, name) }

func (s *servers) startTandem(ctx context.Context, amqp, native string) error {
	build := exec.CommandContext(ctx, "go", "build", "-C", filepath.Join("..", ".."), "-o", s.path("tandem"), "./cmd/tandem")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building Tandem, from ci/bench: %w\n%s", err, output)
	}
	return s.serve(ctx, amqp, nil, s.path("tandem"), "broker", "--listen", native, "--amqp", amqp, "--data", s.path("data"), "--grace", "0s")
}

// startRabbit runs a port mapper of its own, so that none is left behind, and keeps Erlang's ports on loopback.
func (s *servers) startRabbit(ctx context.Context, amqp, mapperPort, erlangPort string) error {
	err := errors.Join(
		os.WriteFile(s.path("rabbitmq.conf"), []byte("listeners.tcp.only = "+amqp+"\n"), 0o600),
		os.WriteFile(s.path("plugins"), []byte("[].\n"), 0o600),
		os.WriteFile(s.path("empty"), nil, 0o600),
	)
	if err != nil {
		return err
	}
	environment := []string{
		"HOME=" + s.directory, "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + mapperPort,
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_NODENAME=bench@localhost", "RABBITMQ_DIST_PORT=" + erlangPort, "RABBITMQ_CONF_ENV_FILE=" + s.path("empty"),
		"RABBITMQ_CONFIG_FILE=" + s.path("rabbitmq.conf"), "RABBITMQ_ADVANCED_CONFIG_FILE=" + s.path("advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + s.path("plugins"), "RABBITMQ_MNESIA_BASE=" + s.path("mnesia"), "RABBITMQ_LOG_BASE=" + s.path("log"),
	}
	if err := s.serve(ctx, loopback(mapperPort), environment, "epmd"); err != nil {
		return err
	}
	return s.serve(ctx, amqp, environment, rabbitServer)
}

// serve starts a server in a process group of its own, and waits until it listens at an address.
func (s *servers) serve(ctx context.Context, address string, environment []string, command ...string) error {
	const pollInterval, startTime = 100 * time.Millisecond, 3 * time.Minute
	p := &process{Cmd: exec.Command(command[0], command[1:]...), log: s.path(filepath.Base(command[0]) + ".log"), exited: make(chan struct{})}
	log, err := os.Create(p.log)
	if err != nil {
		return err
	}
	p.Dir, p.Env, p.Stdout, p.Stderr = s.directory, append([]string{"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}, environment...), log, log
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(p.Start(), log.Close()); err != nil {
		return err
	}
	s.processes = append(s.processes, p)
	go func() {
		_ = p.Wait() // Its log says why it ended.
		close(p.exited)
	}()
	ctx, cancel := context.WithTimeout(ctx, startTime)
	defer cancel()
	for {
		if probe, err := net.Dial("tcp", address); err == nil {
			return probe.Close()
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", command[0], ctx.Err())
		case <-p.exited:
			text, err := os.ReadFile(p.log)
			return errors.Join(fmt.Errorf("%s has ended:\n%s", command[0], text), err)
		case <-time.After(pollInterval):
		}
	}
}

// stop ends the servers, the latest first, and removes their files.
func (s *servers) stop() error {
	for _, p := range slices.Backward(s.processes) {
		_ = p.Process.Signal(syscall.SIGTERM) // It fails only if the process has ended.
		select {
		case <-p.exited:
		case <-time.After(stopTime):
			_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
			<-p.exited
		}
	}
	return os.RemoveAll(s.directory)
}
