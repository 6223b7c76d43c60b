//go:build compat

package compat

import (
	"fmt"
	"strings"
	"testing"
)

// liveMessages is enough for a stream to outrun its first credit.
const liveMessages = 20_000

// exchange has all the publishers send at once. Every subscriber must get every
// stream whole, in order and with its headers.
func exchange(t *testing.T, publishers, subscribers []client) {
	t.Helper()
	payloads := numbered(liveMessages)
	topic := func(publisher int) string { return fmt.Sprint("live/", publisher) }
	var receiving, sending []*process
	for _, c := range subscribers {
		receiving = append(receiving, c.subscribe("live/+", len(publishers)*len(payloads)))
	}
	for i, c := range publishers {
		sending = append(sending, c.pipe(payloads, "pub", topic(i), "--attribute", "region=eu", "--content-type", "text/plain"))
	}
	for _, p := range sending {
		p.succeeds()
	}
	for _, p := range receiving {
		lines := p.succeeds()
		for i := range publishers {
			got, _ := onTopic(t, lines, topic(i))
			expectSame(t, topic(i)+" at "+p.name, got, payloads)
		}
		for _, line := range []string{lines[0], lines[len(lines)-1]} {
			expectJSON(t, "the headers at "+p.name, line, `{"attributes": {"region": "eu"}, "content_type": "text/plain"}`)
		}
	}
}

func TestLiveMessagesPassThroughTheOtherBuildsBroker(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		b := startBroker(t, p.broker, p.mode)
		clients := []client{b.client(p.other)}
		exchange(t, clients, clients)
		b.stop()
	})
}

func TestMixedPublishersReachMixedSubscribers(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		b := startBroker(t, p.broker, p.mode)
		clients := []client{b.client(p.broker), b.client(p.other)}
		var relays []*process
		if p.mode == "overlay" {
			relays = startMixedRing(t, clients)
		}
		exchange(t, clients, clients)
		for _, relay := range relays {
			relay.stop()
		}
		b.stop()
	})
}

// startMixedRing starts two relays for each client, and checks with the traffic
// test that each of them relays. It leaves tables of one entry, so that a packet
// crosses every node between its source and its target.
func startMixedRing(t *testing.T, clients []client) (relays []*process) {
	t.Helper()
	for _, c := range clients {
		relays = append(relays, c.start("node").ready(), c.start("node").ready())
	}
	for _, c := range clients {
		c.run("overlay", "setup", "--table-size", "1")
		report := c.json("overlay", "start", "500")
		expectJSON(t, "the traffic test", report, fmt.Sprintf(`{"balanced": true, "total": {"received": %d}}`, 500*len(relays)))
		for _, node := range decode[struct{ Nodes []struct{ Relayed int } }](t, report).Nodes {
			if node.Relayed == 0 {
				t.Fatalf("a node relayed nothing: %s", report)
			}
		}
	}
	return relays
}

// requestRules let a requester read replies only because they are its own, so
// both builds must agree on the name of its reply topic.
const requestRules = `version: 1
anonymous:
  publish: [ask/+, $reply/+]
  subscribe: ask/+
`

func TestRequestsAreAnsweredByTheOtherBuild(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		open := startBroker(t, p.broker, p.mode)
		restricted := startBroker(t, p.broker, p.mode, "--config", writeFile(t, "broker.yaml", requestRules))
		for _, b := range []broker{open, restricted} {
			expectReplies(t, b.client(p.broker), b.client(p.other))
			expectReplies(t, b.client(p.other), b.client(p.broker))
		}
	})
}

func expectReplies(t *testing.T, requester, responder client) {
	t.Helper()
	topic := "ask/" + responder.build.name
	expectSame(t, "the outcome with no responder", requester.program("request", topic, "1").succeeds(), []string{"no responder"})
	responding := responder.program("respond", topic).ready()
	expectSame(t, "the replies", requester.program("request", topic, "3").succeeds(), []string{"re: 1", "re: 2", "re: 3"})
	responding.stop()
}

func TestTheOtherBuildInspectsABroker(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		b := startBroker(t, p.broker, p.mode)
		c := b.client(p.other)
		subscriber := c.start("sub", "prices/#").ready()
		c.start("pub", "prices/eur", "1.0842", "--count", "0", "--rate", "20/s")
		subscriber.waitUntil("a message", func() bool { return len(subscriber.stdout.lines()) > 0 })

		// The broker waits only a second for the clients' reports, which a busy
		// machine can miss.
		var status string
		waitFor(t, "a status with the subscriber's report", func() bool {
			status = c.json("status")
			return decode[struct{ Totals struct{ Delivered int } }](t, status).Totals.Delivered > 0
		})
		expectJSON(t, "the status", status, `{"mode": "`+p.mode+`", "serving": true,
			"topics": [{"name": "prices/eur", "publishers": 1, "subscriptions": 1}],
			"subscriptions": [{"name": "tandem sub", "filters": ["prices/#"], "overflow": "block", "dropped": 0}]}`)
		expectJSON(t, "the topics", c.json("topic", "list"), `{"topics": [{"name": "prices/eur", "publishers": 1, "subscriptions": 1}]}`)

		var why *process
		waitFor(t, "a diagnosis with no obstacle", func() bool {
			why = c.start("why", "prices/#", "--json")
			return why.exitStatus() == 0 || !strings.Contains(why.stdout.String(), "unresponsive")
		})
		expectJSON(t, "the diagnosis", strings.Join(why.succeeds(), ""), `{"matching": 1}`)
		why = c.start("why", "price/#", "--json")
		why.fails("")
		expectJSON(t, "the diagnosis of a misspelling", why.stdout.String(),
			`{"matching": 0, "findings": [{"reason": "no-publisher"}, {"reason": "spelling"}]}`)
	})
}
