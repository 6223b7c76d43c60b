//go:build compat

package compat

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// brokerTimings are long enough that a process which is slow on a busy machine
// is not taken for dead.
var brokerTimings = []string{"--lease", "20s", "--reach", "20s"}

// A broker is a single broker's process.
type broker struct {
	*process
	address string
}

// startBroker starts a broker on a free port of loopback, and waits until it serves.
func startBroker(t *testing.T, b *build, mode string, flags ...string) broker {
	t.Helper()
	args := slices.Concat([]string{"broker", "--mode", mode, "--listen", "127.0.0.1:0", "--grace", "0"}, brokerTimings, flags)
	p := start(t, nil, b.tandem, args...).ready()
	line := strings.TrimSpace(readyLine.FindString(p.stderr.String()))
	address, ok := strings.CutPrefix(line, "ready: "+mode+" mode at ")
	if !ok {
		t.Fatalf("the broker said %q, want its mode and address", line)
	}
	return broker{p, address}
}

// client returns a client of this broker, which adds flags to every command.
func (b broker) client(of *build, flags ...string) client {
	return client{t: b.t, build: of, address: b.address, flags: flags}
}

// A client runs one build's commands against one broker or cluster.
type client struct {
	t       *testing.T
	build   *build
	address string
	flags   []string
}

// pipe starts a command with the lines of input on its stdin.
func (c client) pipe(input []string, args ...string) *process {
	c.t.Helper()
	return start(c.t, input, c.build.tandem, slices.Concat(args, c.flags, []string{"--broker", c.address})...)
}

func (c client) start(args ...string) *process {
	c.t.Helper()
	return c.pipe(nil, args...)
}

// run runs a command that must succeed, and returns its stdout's lines.
func (c client) run(args ...string) []string {
	c.t.Helper()
	return c.start(args...).succeeds()
}

// json runs a command with --json, and returns what it printed.
func (c client) json(args ...string) string {
	c.t.Helper()
	return strings.Join(c.run(append(args, "--json")...), "\n")
}

// program starts testdata/program.
func (c client) program(args ...string) *process {
	c.t.Helper()
	return start(c.t, nil, c.build.program, append([]string{c.address}, args...)...)
}

// subscribe starts a subscriber that prints count messages as JSON, and waits
// until its subscription is in effect.
func (c client) subscribe(filter string, count int) *process {
	c.t.Helper()
	return c.start("sub", filter, "--json", "--count", strconv.Itoa(count), "--stall", waitLimit.String()).ready()
}

// confirm publishes payloads with confirmation, and returns their IDs.
func (c client) confirm(topic string, payloads []string, flags ...string) []string {
	c.t.Helper()
	ids := c.pipe(payloads, append([]string{"pub", "--confirm", topic}, flags...)...).succeeds()
	if len(ids) != len(payloads) {
		c.t.Fatalf("%d messages on %s got %d IDs", len(payloads), topic, len(ids))
	}
	return ids
}

// consume acks count messages of a queue, and returns them as lines of JSON.
func (c client) consume(queue string, count int) []string {
	c.t.Helper()
	return c.run("sub", "--queue", queue, "--json", "--count", strconv.Itoa(count))
}

// expectBacklog checks how many messages a queue holds.
func (c client) expectBacklog(queue string, messages int) {
	c.t.Helper()
	expectJSON(c.t, "the queue "+queue, c.json("queue", "show", queue), `{"messages": `+strconv.Itoa(messages)+`}`)
}

// writeFile writes a temporary file, and returns its path.
func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
