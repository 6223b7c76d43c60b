package world_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/world"
)

func TestTransitsAccountForEveryByteAndEveryNanosecond(t *testing.T) {
	run := func(seed uint64, transit func(pair, world.Transit)) pair {
		var p pair
		physics := &world.Physics{Calibration: calibration.Default(), Shared: seed%2 == 0}
		if transit != nil {
			physics.Transit = func(piece world.Transit) { transit(p, piece) }
		}
		p = dialling(world.Config{Seed: seed, Physics: physics}, world.Link{Jitter: ms, Loss: 0.02, BitsPerSecond: 1e7})
		p.server.echo = true
		for i := range 200 {
			p.client.send(1, counting(1+i*i%900))
			p.Run(7 * ms)
		}
		p.Run(time.Minute)
		return p
	}
	for seed := range uint64(10) {
		var echoed []byte
		var resending time.Duration
		p := run(seed, func(p pair, piece world.Transit) {
			parts := []time.Duration{piece.CPU, piece.Window, piece.Retransmission, piece.Propagation, piece.Serialization}
			for _, queue := range piece.Queues {
				parts = append(parts, queue.Wait)
			}
			var sum time.Duration
			for _, part := range parts {
				sum += part
			}
			if sum != p.Now()-piece.Polled || slices.Min(parts) < 0 || piece.Propagation < 8*ms || piece.Awake > piece.Polled {
				t.Fatalf("seed %d: %+v does not explain %v", seed, piece.Delays, p.Now()-piece.Polled)
			}
			resending += piece.Retransmission
			if piece.To == p.client.process {
				echoed = append(echoed, piece.Data...)
			}
		})
		equal(t, "bytes", string(echoed), string(p.client.received))
		equal(t, "some retransmission", resending > 0, true)
		equal(t, "hash", p.TraceHash(), run(seed, nil).TraceHash())
	}
}

func TestANarrowLinkShowsInItsQueueAndItsLoad(t *testing.T) {
	var last world.Delays
	physics := &world.Physics{Transit: func(piece world.Transit) { last = piece.Delays }}
	p := connected(world.Config{Physics: physics})
	p.far.SetLink(world.Link{Delay: 5 * ms, BitsPerSecond: 8e6})
	p.client.send(1, strings.Repeat("x", 2*1448))
	p.Run(time.Second)
	const frame = 1514 * time.Microsecond
	down := world.WireID{Name: "far"}
	if !slices.Equal(last.Queues, []world.QueueWait{{Wire: down, Wait: frame}}) || last.Serialization != frame || last.Propagation != 10*ms {
		t.Errorf("the second packet took %+v", last)
	}
	if load := p.Wires()[3]; load.WireID != down || load.Busy != 2*frame || load.LongestWait != frame {
		t.Errorf("the link's load is %+v", load)
	}
}

func TestCPUTimeCountsWorkAndNotSpinning(t *testing.T) {
	p := connected(world.Config{Physics: &world.Physics{Calibration: calibration.Calibration{PacketIn: time.Microsecond}}})
	process, before := p.client.process, p.far.PacketTime()
	process.Do(func() {
		process.Spend(3 * ms)
		process.SpinUntil(p.Now() + 50*ms)
	})
	p.client.send(1, "x")
	p.Run(time.Second)
	busy, _ := process.CPUTime()
	equal(t, "busy", busy, 3*ms)
	equal(t, "packets", p.far.PacketTime()-before, time.Microsecond)
}
