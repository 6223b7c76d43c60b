package main

import (
	"net"
	"slices"
	"strings"
	"testing"

	"example.com/tandem/impl/porttest"
)

// brokerProcess is a running tandem broker, on loopback.
type brokerProcess struct {
	*process
	address string
}

func startBroker(t *testing.T, flags ...string) brokerProcess {
	t.Helper()
	// The long lease and reach keep a starved process from being taken for dead.
	defaults := []string{"broker", "--listen", porttest.Reserve(t), "--grace", "0", "--lease", "2m", "--reach", "2m"}
	p := startTandem(t, slices.Concat(defaults, flags)...)
	return brokerProcess{p, p.awaitStderr(`ready: \w+ mode at (\S+)\n`)[1]}
}

// client returns a process, not yet started, that will use this broker.
func (b brokerProcess) client(args ...string) *process {
	p := newProcess(b.t, args...)
	p.command.Env = append(p.command.Env, "TANDEM_BROKER="+b.address)
	return p
}

// sub returns a subscriber whose subscription is in effect.
func (b brokerProcess) sub(args ...string) *process {
	b.t.Helper()
	return b.client(append([]string{"sub"}, args...)...).startSubscriber()
}

func (p *process) startSubscriber() *process {
	p.t.Helper()
	p.start().awaitStderr("(?m)^ready")
	return p
}

// pub publishes, with input as stdin, and checks the exit status.
func (b brokerProcess) pub(status int, input string, args ...string) *process {
	b.t.Helper()
	p := b.client(append([]string{"pub"}, args...)...)
	p.command.Stdin = strings.NewReader(input)
	return p.start().expectExit(status)
}

func inEveryMode(t *testing.T, test func(t *testing.T, mode string)) {
	t.Helper()
	t.Parallel()
	for _, mode := range []string{"routing", "direct", "overlay"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			test(t, mode)
		})
	}
}

func TestBrokerRefusesBadSettings(t *testing.T) {
	for line, cause := range map[string]string{
		"--mode ring":               "routing, direct",
		"--listen nowhere":          "tcp://127.0.0.1:5555",
		"--heartbeat 5":             "unit",
		"--max-payload 0":           "above zero",
		"--heartbeat 2s --lease 1s": "lease",
	} {
		args := append([]string{"broker", "--listen", "127.0.0.1:0"}, strings.Fields(line)...)
		runTandem(t, statusBadInput, args...).awaitStderr(cause)
	}
}

func TestBrokerOnATakenPortNeverSaysReady(t *testing.T) {
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	p := runTandem(t, statusFailed, "broker", "--listen", taken.Addr().String())
	p.awaitStderr(taken.Addr().String())
	if strings.Contains(p.stderr.String(), "ready") {
		p.fatal("would mislead a script")
	}
}

func TestBrokerLimitsReachClients(t *testing.T) {
	b := startBroker(t, "--max-topic-levels", "2", "--max-topic-bytes", "40", "--max-members", "1", "--max-filters", "1")
	b.pub(statusBadInput, "", "a/b/c", "x").awaitStderr("limit on levels is 2")
	b.pub(statusBadInput, "", strings.Repeat("a", 41), "x").awaitStderr("limit on topic bytes is 40")
	b.client("sub", "a", "b").start().expectExit(statusBadInput).awaitStderr("filters")
	b.sub("a")
	b.client("sub", "a").start().expectExit(statusBadInput).awaitStderr("members")
}

func TestDemo(t *testing.T) {
	t.Parallel()
	p := runTandem(t, 0, "demo")
	for _, row := range []string{"routing +real sockets", "routing +simulator", "direct +real sockets", "direct +simulator"} {
		p.awaitStdout(row + ` +3000 of 3000( +\d+ µs){3}\n`)
	}
}
