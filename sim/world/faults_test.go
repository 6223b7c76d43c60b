package world_test

import (
	"strings"
	"testing"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/sim/world"
)

func TestFaultsOnAnOpenConnection(t *testing.T) {
	const reset = "connection reset by peer"
	for _, c := range []struct {
		name                     string
		fault                    func(*pair)
		clientGot, serverGot     string
		clientCause, serverCause string
	}{
		{"none", func(*pair) {}, "down", "up", "", ""},
		{"reset", func(p *pair) { p.near.Reset(p.far) }, "", "", reset, reset},
		{"half-open", func(p *pair) { p.near.HalfOpen(nil) }, "", "", "", ""},
		{"partition", func(p *pair) { p.Partition(p.near, nil) }, "", "", "", ""},
		{"partition healed", func(p *pair) { p.After(time.Second, p.Partition(p.near, p.far)) }, "down", "up", "", ""},
		{"calm", func(p *pair) { p.Partition(nil, nil); p.server.process.Pause(); p.After(time.Second, p.HealAll) }, "down", "up", "", ""},
		{"one-way", func(p *pair) { p.Block(p.near, p.far) }, "down", "", "", ""},
		{"crash", func(p *pair) { p.server.process.Crash() }, "down", "", "EOF", ""},
		{"power loss", func(p *pair) { p.far.PowerOff() }, "", "", "", ""},
		{"reboot", func(p *pair) { p.far.PowerOff(); p.After(time.Second, p.startServer) }, "", "", reset, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := connected(world.Config{})
			p.client.send(1, "up")
			p.server.send(2, "down")
			p.Run(ms)
			c.fault(&p)
			p.Run(time.Minute)
			equal(t, "client got", string(p.client.received), c.clientGot)
			equal(t, "server got", string(p.server.received), c.serverGot)
			equal(t, "client's cause", p.client.last[machine.Closed].Cause, c.clientCause)
			equal(t, "server's cause", p.server.last[machine.Closed].Cause, c.serverCause)
		})
	}
}

func TestFaultsOnADial(t *testing.T) {
	for _, c := range []struct {
		name, address string
		fault         func(*pair)
		cause         string
		took          time.Duration
	}{
		{"no listener", "far:1", func(*pair) {}, "connection refused", 20 * ms},
		{"no host", "tcp://nowhere:1", func(*pair) {}, "no such host", 0},
		{"refused", serverAddress, func(p *pair) { p.far.Refuse() }, "connection refused", 20 * ms},
		{"crashed", serverAddress, func(p *pair) { p.server.process.Crash() }, "connection refused", 20 * ms},
		{"partition", serverAddress, func(p *pair) { p.Partition(p.far, nil) }, "i/o timeout", 5 * time.Second},
		{"paused", serverAddress, func(p *pair) { p.server.process.Pause() }, "i/o timeout", 5*time.Second + 20*ms},
		{"slow", serverAddress, func(p *pair) { p.far.SlowConnect(time.Second) }, "", 1040 * ms},
		{"restarted", serverAddress, func(p *pair) { p.server.process.Crash(); p.startServer() }, "", 40 * ms},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := connected(world.Config{})
			c.fault(&p)
			p.client.dial(3, c.address)
			p.Run(time.Minute)
			kind := machine.Closed
			if c.cause == "" {
				kind = machine.Connected
			}
			equal(t, "connection", p.client.last[kind].Conn, 3)
			equal(t, "cause", p.client.last[kind].Cause, c.cause)
			equal(t, "took", p.client.lastAt[kind]-time.Second, c.took)
		})
	}
}

func TestADriftingClockMovesTheTick(t *testing.T) {
	p := connected(world.Config{})
	p.client.deadline = machine.Time(6 * time.Second)
	p.client.process.Drain()
	p.client.process.Drift(250_000)
	p.RunUntil(time.Minute, func() bool { return p.client.deadline == machine.Never })
	equal(t, "true time", p.Now().Round(time.Microsecond), 5*time.Second)
	equal(t, "its time", p.client.lastAt[machine.Tick].Round(time.Microsecond), 6*time.Second)
}

// Whenever a connection is ended, and however, the peer reads a prefix of what
// was sent, and is not left holding a connection that it writes to.
func TestEndingAtAnyMoment(t *testing.T) {
	for seed := range uint64(1000) {
		p := dialling(world.Config{Seed: seed, BufferBytes: 300, Split: 0.3, Lag: ms}, world.Link{Jitter: 3 * ms})
		p.server.echo = true
		p.client.send(1, counting(300))
		p.Run(time.Duration(p.Rand().IntN(100)) * ms)
		[]func(){
			p.client.process.Crash,
			p.server.process.Crash,
			func() { p.far.Reset(nil) },
			func() { p.near.Reset(nil) },
			func() { p.client.do(machine.Effect{Kind: machine.Close, Conn: 1}) },
		}[seed%5]()
		p.Run(time.Minute)
		for _, m := range []*probe{p.client, p.server} {
			if !strings.HasPrefix(counting(300), string(m.received)) {
				t.Fatalf("seed %d: received %q", seed, m.received)
			}
			if beforeSYN := seed%5 == 2 && p.server.lastAt[machine.Accepted] > 0; !beforeSYN && len(m.process.Conns()) > 0 {
				t.Fatalf("seed %d: %s still has a connection", seed, m.process.Name())
			}
		}
	}
}
