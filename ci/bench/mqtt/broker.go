package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// patience is how long a broker has for any one answer.
const patience = time.Minute

// kind is a make of broker.
type kind struct {
	name, program string
	arguments     func(directory string, port int) ([]string, error)
}

func tandemArguments(directory string, port int) ([]string, error) {
	return []string{"broker", "--listen", "127.0.0.1:0", "--data", filepath.Join(directory, "data"), "--mqtt", fmt.Sprint("127.0.0.1:", port)}, nil
}

// mosquittoArguments lifts the limits that would have Mosquitto drop messages, and gives it Tandem's
// window. Its persistence is as it ships, which writes only every half an hour and at exit.
// Nagle's algorithm, which it ships with, helps a stream and hinders a small window.
func mosquittoArguments(noDelay bool) func(directory string, port int) ([]string, error) {
	const settings = "listener %d 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\nmax_inflight_messages 256\n" +
		"set_tcp_nodelay %t\npersistence true\npersistence_location %s/\nlog_dest none\n"
	return func(directory string, port int) ([]string, error) {
		file := filepath.Join(directory, "mosquitto.conf")
		return []string{"-c", file}, os.WriteFile(file, fmt.Appendf(nil, settings, port, noDelay, directory), 0o600)
	}
}

// broker is one that is running.
type broker struct {
	address, directory string
	command            *exec.Cmd
	clients            []*client
}

func freePort() (int, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

func (k kind) start() (*broker, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	directory, err := os.MkdirTemp("", "mqtt-bench")
	if err != nil {
		return nil, err
	}
	b := &broker{address: fmt.Sprint("127.0.0.1:", port), directory: directory}
	arguments, err := k.arguments(directory, port)
	if err == nil {
		b.command = exec.CommandContext(context.Background(), k.program, arguments...)
		err = b.command.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(directory))
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		c, err := connect(b.address, "probe", false)
		if err == nil {
			b.clients = append(b.clients, c)
			return b, c.subscribe("probe", 0)
		}
		if time.Now().After(deadline) {
			b.stop()
			return nil, err
		}
	}
}

func (b *broker) stop() {
	_ = b.command.Process.Kill()
	_ = b.command.Wait() // The error is that it was killed.
	for _, c := range b.clients {
		_ = c.conn.Close()
	}
	_ = os.RemoveAll(b.directory)
}

// residentKiB returns the broker's memory, which only Linux shows this way.
func (b *broker) residentKiB() (kib float64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", b.command.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmRSS:")
	_, err = fmt.Sscan(rest, &kib)
	return kib, err
}
