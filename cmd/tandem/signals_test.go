//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// feed starts a publisher, and returns it with a function that gives it a line.
func (b brokerProcess) feed(args ...string) (*process, func(string)) {
	b.t.Helper()
	p := b.client(append([]string{"pub"}, args...)...)
	input := p.input()
	return p.start(), func(line string) {
		b.t.Helper()
		if _, err := io.WriteString(input, line+"\n"); err != nil {
			p.fatal("took no input: " + err.Error())
		}
	}
}

// freeze returns once the process has stopped.
func (p *process) freeze() {
	p.t.Helper()
	p.signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(p.command.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil {
		p.t.Fatal(err)
	}
}

func (p *process) kill() {
	p.t.Helper()
	p.signal(os.Kill)
	p.expectExit(-1)
}

// pipedSub returns a subscriber and its stdout, which the test reads at its own pace.
func (b brokerProcess) pipedSub(args ...string) (*process, *os.File) {
	b.t.Helper()
	output, end, err := os.Pipe()
	if err != nil {
		b.t.Fatal(err)
	}
	defer end.Close()
	b.t.Cleanup(func() { output.Close() })
	p := b.client(append([]string{"sub"}, args...)...)
	p.command.Stdout = end
	return p.startSubscriber(), output
}

// socketAddress is an address that no other process can take while it is free.
func socketAddress(t *testing.T) string {
	t.Helper()
	// A test's own folder has its name in it, too long for a socket's path.
	dir, err := os.MkdirTemp("", "tandem")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return "ipc://" + filepath.Join(dir, "socket")
}

func TestSignalsShutDownCleanly(t *testing.T) {
	inEveryMode(t, func(t *testing.T, mode string) {
		for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
			b := startBroker(t, "--mode", mode)
			sub := b.sub("t")
			idle, send := b.feed("t")
			send("one")
			sub.awaitStdout("one")
			endless := b.client("pub", "t", "more", "--count", "0", "--rate", "1000").start()
			sub.awaitStdout("more")
			for _, p := range []*process{idle, endless, sub, b.process} {
				p.signal(signal)
				p.expectExit(0)
			}
			sub.awaitStderr("^ready.*\n$")
		}
	})
}

func TestASecondSignalExitsAtOnce(t *testing.T) {
	// This broker would wait longer for its frozen subscriber than the test does.
	b := startBroker(t, "--reach", "1h", "--lease", "1h")
	b.sub("t", "--stall", "1h").freeze()
	b.pub(0, "", "t", "unconfirmed")
	b.signal(syscall.SIGINT)
	b.signal(syscall.SIGTERM)
	b.expectExit(statusFailed)
}

func TestSubEndsWhateverItsReaderDoes(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	stuck, stuckOutput := b.pipedSub("t")
	orphan, orphanOutput := b.pipedSub("t")
	orphanOutput.Close()
	b.pub(0, "", "t", "--size", "1MiB")
	orphan.expectExit(0)
	if _, err := bufio.NewReader(stuckOutput).ReadByte(); err != nil {
		t.Fatal(err)
	}
	stuck.signal(syscall.SIGTERM)
	stuck.expectExit(0)
}

func TestClientsWaitForTheBrokerAndSaySo(t *testing.T) {
	t.Parallel()
	address := socketAddress(t)
	runTandem(t, statusFailed, "pub", "t", "x", "--broker", address, "--timeout", "200ms").awaitStderr("--timeout 200ms")
	sub := startTandem(t, "sub", "t", "--broker", address, "--count", "1", "--timeout", "0")
	pub := startTandem(t, "pub", "other", "x", "--broker", address, "--timeout", "0")
	impatient := startTandem(t, "sub", "t", "--broker", address, "--timeout", "0")
	for _, p := range []*process{sub, pub, impatient} {
		p.awaitStderr("waiting for the broker at " + address + ": no such file")
	}
	impatient.signal(syscall.SIGINT)
	impatient.expectExit(0)

	b := startBroker(t, "--listen", address)
	pub.expectExit(0)
	sub.awaitStderr("(?m)^ready")
	b.pub(0, "", "t", "x")
	sub.expectExit(0).expectStdout("t\tx\n")
}

func TestPubFailsWhenMessagesAreUnconfirmed(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	sub := b.sub("t")
	const timeout = "3s" // It also bounds connecting, on a busy machine.
	few, send := b.feed("t", "--count", "3", "--timeout", timeout)
	send("first")
	endless := b.client("pub", "t", "--size", "64KiB", "--count", "0", "--rate", "50", "--timeout", timeout).start()
	sub.awaitStdout("first")
	sub.awaitStdout(strings.Repeat(`\.`, 8))
	b.kill()
	send("second\nthird")
	// The first may have arrived with its confirmation still on the way.
	few.expectExit(statusFailed).awaitStderr("messages unconfirmed: [23]")
	endless.expectExit(statusFailed).awaitStderr("gave up on the broker")
}
