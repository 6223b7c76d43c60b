package main

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type overlayTotals struct {
	Total struct {
		Sent, Received, Relayed int
		SumSent                 int64 `json:"sum_sent"`
		SumReceived             int64 `json:"sum_received"`
	}
}

func (p *process) expectBalance(packets int) {
	p.t.Helper()
	var result overlayTotals
	if err := json.Unmarshal([]byte(p.stdout.String()), &result); err != nil {
		p.t.Fatal(err)
	}
	if total := result.Total; total.Sent != packets || total.Received != packets || total.Relayed == 0 ||
		total.SumSent == 0 || total.SumSent != total.SumReceived {
		p.t.Fatalf("the totals of %d packets are %+v", packets, total)
	}
}

func (b brokerProcess) startNodes(count int) (nodes []*process, ids []string) {
	for range count {
		nodes = append(nodes, b.client("node").start())
	}
	for _, node := range nodes {
		ids = append(ids, node.awaitStderr(`ready: node (\w+)\n`)[1])
	}
	return nodes, ids
}

func (b brokerProcess) overlay(status int, args ...string) *process {
	return b.client(append([]string{"overlay"}, args...)...).start().expectExit(status)
}

func TestOverlayRunBalances(t *testing.T) {
	runTandem(t, 0, "overlay", "run", "--nodes", "4", "--messages", "5000", "--json").expectBalance(20_000)
}

func TestOverlayCommandsDriveTheRegistry(t *testing.T) {
	b := startBroker(t, "--mode", "overlay")
	b.overlay(statusFailed, "start", "10").awaitStderr("needs two nodes or more, and the ring has 0")
	_, ids := b.startNodes(5)
	slices.Sort(ids)
	b.overlay(0, "setup", "--table-size", "2").awaitStdout("5 of 5 nodes are connected")
	b.overlay(0, "nodes").awaitStdout(`(?s)` + strings.Join(ids, ` .*connected.*`))
	routes := b.overlay(0, "routes").stdout.String()
	if !regexp.MustCompile(ids[4]+` +\d+ +2 +`+ids[1]+` .*connected`).MatchString(routes) || strings.Count(routes, "\n") != 11 {
		t.Errorf("the routes are:\n%s", routes)
	}
	b.overlay(0, "start", "100").awaitStdout(`total +500 +500 `)
	b.overlay(0, "start", "300", "--json").expectBalance(1500)
}

func TestOverlaySetupNamesWhatCannotBeReached(t *testing.T) {
	b := startBroker(t, "--mode", "overlay")
	b.startNodes(1)
	id := b.client("node", "--advertise", b.address).start().awaitStderr(`ready: node (\w+)\n`)[1]
	b.overlay(statusFailed, "setup").awaitStderr("cannot connect to node " + id)
	b.overlay(0, "routes").awaitStdout(id + ".*failed: ")
}

func TestOverlayStartSaysWhatACrashLost(t *testing.T) {
	b := startBroker(t, "--mode", "overlay")
	nodes, ids := b.startNodes(3)
	// Of two tests, one runs and the other is refused, which shows when it has begun.
	tests, refused := []*process{b.client("overlay", "start", "20000000").start(), b.client("overlay", "start", "20000000").start()}, -1
	for refused < 0 {
		b.overlay(0, "nodes")
		refused = slices.IndexFunc(tests, func(p *process) bool { return strings.Contains(p.stderr.String(), "running already") })
	}
	for _, node := range nodes[:2] {
		if err := node.command.Process.Kill(); err != nil {
			t.Fatal(err)
		}
	}
	test := tests[1-refused].expectExit(statusFailed)
	test.awaitStdout(ids[0] + `.* lost\n`)
	test.awaitStderr(`never acknowledged; lost, .*` + ids[1])
}

func TestOverlayRefusesBadInput(t *testing.T) {
	for _, line := range []string{
		"start 0", "start many", "start", "setup --table-size 0", "run --nodes 1", "run --messages 0", "run --table-size 33",
	} {
		runTandem(t, 2, append([]string{"overlay"}, strings.Fields(line)...)...)
	}
	startBroker(t).client("node").start().expectExit(2).awaitStderr("routing mode, which has no ring")
}
