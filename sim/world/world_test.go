package world_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/world"
)

const ms = time.Millisecond

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.80v, want %.80v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func counting(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprint(&text, i, " ")
	}
	return text.String()
}

func TestConnectingTakesTheHandshakesRoundTrips(t *testing.T) {
	p := connected(world.Config{})
	equal(t, "connected", p.client.lastAt[machine.Connected], 40*ms)
	equal(t, "accepted", p.server.lastAt[machine.Accepted], 50*ms)
	dialled, accepted := p.client.last[machine.Connected], p.server.last[machine.Accepted]
	equal(t, "number", accepted.Conn, 2)
	equal(t, "server's address", dialled.Remote, p.far.Address(5555))
	equal(t, "client's address", accepted.Remote, dialled.Local)
	equal(t, "identity", accepted.Identity, "id of near")
}

func TestBandwidthPacesAWrite(t *testing.T) {
	p := dialling(world.Config{}, world.Link{BitsPerSecond: 8e6})
	p.Run(time.Second)
	p.client.send(1, strings.Repeat("x", 100_000))
	p.Run(time.Second)
	equal(t, "last byte", p.server.lastAt[machine.Received], time.Second+110*ms)
}

func rough(seed uint64) pair {
	config := world.Config{Seed: seed, BufferBytes: 1 + int(seed*37%500), Split: 0.5, Lag: ms}
	p := dialling(config, world.Link{Jitter: 4 * ms, Loss: 0.01, BitsPerSecond: 1e6})
	p.server.echo = true
	p.client.send(1, counting(500))
	p.Run(time.Hour)
	return p
}

func TestBytesSurviveARoughNetwork(t *testing.T) {
	for seed := range uint64(50) {
		equal(t, "echo", string(rough(seed).client.received), counting(500))
	}
}

func TestBytesSurviveLossyTCP(t *testing.T) {
	for seed := range uint64(20) {
		physics := &world.Physics{Calibration: calibration.Default(), Shared: seed%2 == 0}
		p := dialling(world.Config{Seed: seed, Physics: physics}, world.Link{Jitter: ms, Loss: 0.02, BitsPerSecond: 1e7})
		p.server.echo = true
		p.client.send(1, counting(30_000))
		p.Run(time.Minute)
		equal(t, "echo", string(p.client.received), counting(30_000))
		p.client.process.Crash()
		p.Run(time.Minute)
		equal(t, "cause", p.server.last[machine.Closed].Cause, "EOF")
	}
}

func TestTheSeedDecidesTheTrace(t *testing.T) {
	// The constant holds the hash to one value on every machine that runs this.
	equal(t, "hash", rough(1).TraceHash(), "a74031c607a8bdee")
	if rough(1).TraceHash() == rough(501).TraceHash() {
		t.Error("two seeds gave one trace")
	}
}

func TestAFullBufferPushesBack(t *testing.T) {
	p := connected(world.Config{BufferBytes: 1000})
	resume := p.server.process.Pause()
	p.client.send(1, counting(5000))
	p.Run(time.Second)
	equal(t, "taken from the machine", len(counting(5000))-len(p.client.pending[1]), 4096)
	equal(t, "received while paused", len(p.server.received), 0)
	resume()
	p.Run(time.Second)
	equal(t, "received", string(p.server.received), counting(5000))
}

func TestCloseDeliversTheWriteInProgressAndTheFarewell(t *testing.T) {
	p := connected(world.Config{BufferBytes: 100})
	p.client.send(1, counting(200))
	p.server.send(2, "never read")
	p.Run(ms)
	p.client.do(machine.Effect{Kind: machine.Close, Conn: 1, Data: []byte("bye")})
	p.Run(time.Minute)
	equal(t, "received", string(p.server.received), counting(200)+"bye")
	equal(t, "server's cause", p.server.last[machine.Closed].Cause, "EOF")
	equal(t, "client's events", len(p.client.last), 2)
}

func TestListenAndItsFailures(t *testing.T) {
	p := connected(world.Config{})
	for address, cause := range map[string]string{
		"tcp://far:5555": "address already in use", "tcp://near:1": "cannot assign requested address", "far": "malformed address",
	} {
		p.server.do(machine.Effect{Kind: machine.Listen, Address: address})
		p.Run(ms)
		equal(t, address, p.server.last[machine.ListenFailed].Cause, cause)
	}
	p.client.do(machine.Effect{Kind: machine.Listen, Address: p.near.Address(0)})
	p.Run(ms)
	p.server.dial(1, p.client.last[machine.Listening].Local)
	p.Run(time.Second)
	equal(t, "accepted", p.client.last[machine.Accepted].Identity, "id of far")
}

func TestApplicationCodeRunsOnItsProcess(t *testing.T) {
	w := world.New(world.Config{})
	m := &probe{deadline: machine.Never, forget: true}
	var log []string
	note := func(what any) { log = append(log, fmt.Sprint(w.Now(), " ", what)) }
	p := w.AddHost("a", world.Link{}).Start(world.Program{Machine: m, Notify: func(token uint64) { note(token) }})
	p.After(time.Second, func() {
		m.effects = append(m.effects, machine.Effect{Kind: machine.Notify, Token: 7}, machine.Effect{Kind: machine.Covered, Text: "rare"})
	})
	p.After(2*time.Second, func() { note("late") })
	p.After(5*time.Second, func() { note("dead") })
	w.At(1500*ms, func() { w.After(time.Second, p.Pause()) })
	w.At(3*time.Second, p.Crash)
	w.Run(time.Minute)
	equal(t, "log", strings.Join(log, ", "), "1s 7, 2.5s late")
	equal(t, "reached", w.Covered()["rare"], 1)
}

func BenchmarkEvents(b *testing.B) {
	p := connected(world.Config{Lag: ms})
	p.client.echo, p.client.forget, p.server.echo, p.server.forget = true, true, true, true
	p.client.send(1, counting(20))
	p.RunUntil(1<<62, func() bool { return p.Events() >= uint64(b.N) })
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
}

func BenchmarkSetUp(b *testing.B) {
	for b.Loop() {
		connected(world.Config{})
	}
}
