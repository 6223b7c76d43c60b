package tcp

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"example.com/tandem/sim/internal/agenda"
	"example.com/tandem/sim/internal/network"
	"example.com/tandem/sim/scenario"
)

const ms = time.Millisecond

// host writes what it is told to, and reads at once unless it is stalled.
type host struct {
	socket   network.Socket
	clock    *agenda.Agenda
	backlog  int
	stalled  bool
	unread   int
	got      int
	times    []time.Duration // of arrivals, without repeats
	packets  int             // received
	dropFrom int             // the packets from this number up to dropTo are lost
	dropTo   int
}

func (h *host) Sent() {}

func (h *host) Interrupt(timer agenda.Item) { timer.Fire() }

func (h *host) Receive(packet agenda.Item) {
	h.packets++
	if h.packets <= h.dropFrom || h.packets > h.dropTo {
		packet.Fire()
	}
}

func (h *host) Arrived(n int) {
	h.got, h.times = h.got+n, slices.Compact(append(h.times, h.clock.Now()))
	h.unread += n
	if !h.stalled {
		h.socket.Read(h.unread)
		h.unread = 0
	}
}

func (h *host) Writable() {
	if n := min(h.backlog, h.socket.Room()); n > 0 {
		h.backlog -= n
		h.socket.Write(n)
	}
}

func (h *host) write(n int) {
	h.backlog += n
	h.Writable()
}

func (h *host) run(d time.Duration) {
	for end := h.clock.Now() + d; h.clock.Step(end); {
	}
}

func connect(seed uint64, link scenario.Link) (from, to *host) {
	return connectWith(scenario.Reno, seed, link)
}

// join connects two hosts that are 10 ms apart.
func join(congestion scenario.Congestion, seed uint64, link scenario.Link) (from, to *host) {
	link.Delay = 5 * ms
	net := &network.Network{Agenda: new(agenda.Agenda), Rand: rand.New(rand.NewPCG(seed, 0))}
	a, b := network.NewNode(&net.Root, network.WireID{}, link), network.NewNode(&net.Root, network.WireID{}, link)
	from, to = &host{clock: net.Agenda}, &host{clock: net.Agenda}
	from.socket, to.socket = new(Stack).Connect(Side{net.Route(a, b), from, from, congestion}, Side{net.Route(b, a), to, to, congestion})
	return from, to
}

// connectWith joins two hosts, and lets them measure their round trip.
func connectWith(congestion scenario.Congestion, seed uint64, link scenario.Link) (from, to *host) {
	from, to = join(congestion, seed, link)
	from.write(1)
	from.run(time.Second)
	to.times, to.packets = nil, 0
	return from, to
}

func expectArrivals(t *testing.T, h *host, want ...time.Duration) {
	t.Helper()
	h.run(time.Minute)
	for i := range h.times {
		h.times[i] -= time.Second
	}
	if !slices.Equal(h.times, want) {
		t.Errorf("arrivals at %v, want %v", h.times, want)
	}
}

func TestSlowStartDoublesEachRoundTripAndStartsAgainAfterIdle(t *testing.T) {
	from, to := connect(1, scenario.Link{})
	from.write((10 + 20 + 38) * SegmentBytes)
	from.run(10 * time.Second)
	from.write(11 * SegmentBytes)
	expectArrivals(t, to, 10*ms, 30*ms, 50*ms, 10010*ms, 10030*ms)
}

func TestHeadersTakeLinkTimeOnEachHop(t *testing.T) {
	from, to := connect(1, scenario.Link{BitsPerSecond: 8e6})
	from.write(SegmentBytes + 34)
	expectArrivals(t, to, 10*ms+2*1514*time.Microsecond, 10*ms+(2*1514+100)*time.Microsecond)
}

func TestALossHoldsUpLaterMessagesUntilRACKResendsIt(t *testing.T) {
	from, to := connect(1, scenario.Link{})
	to.dropTo = 1
	from.write(100)
	from.run(15 * ms)
	from.write(100)
	// The SACK is back at 35 ms, by when the first is overdue.
	expectArrivals(t, to, 45*ms)
}

func TestALostTailIsProbed(t *testing.T) {
	from, to := connect(1, scenario.Link{})
	to.dropTo = 2
	from.write(2 * SegmentBytes)
	// The probe goes after two round trips and a margin, and its SACK shows the hole.
	expectArrivals(t, to, (42+20+10)*ms)
}

func TestALonePacketWaitsForTimeoutsThatDouble(t *testing.T) {
	from, to := connect(1, scenario.Link{})
	to.dropTo = 3
	from.write(100)
	expectArrivals(t, to, (220+220+440+10)*ms)
}

func TestAnAnsweringPeerDelaysItsAcknowledgement(t *testing.T) {
	from, to := connect(1, scenario.Link{})
	from.write(100)
	from.run(10 * ms)
	to.write(100)
	from.run(20 * ms)
	from.write(100)
	sender, sentAt := from.socket.(*socket), from.clock.Now()
	for sender.confirmed < sender.written && from.clock.Step(time.Minute) {
	}
	if took := from.clock.Now() - sentAt; took != 20*ms+ackDelay {
		t.Errorf("acknowledged after %v", took)
	}
}

func TestAStalledReaderStopsTheWriter(t *testing.T) {
	from, to := connect(1, scenario.Link{})
	to.stalled = true
	from.write(10 << 20)
	from.run(10 * time.Second)
	if to.got > initialCapacityBytes+1 || from.backlog < 9<<20 {
		t.Fatalf("%d bytes arrived and %d wait", to.got, from.backlog)
	}
	from.dropFrom, from.dropTo = from.packets, from.packets+1 // the news that the window has opened
	to.stalled = false
	to.Arrived(0)
	from.run(time.Minute)
	if to.got != 10<<20+1 {
		t.Errorf("%d bytes arrived", to.got)
	}
}

func TestEverythingArrivesOverAnyLink(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 1))
		from, to := connectWith(scenario.Congestion(seed%3), seed, scenario.Link{
			Jitter: 4 * ms, Loss: random.Float64() / 8, BitsPerSecond: 1e6 << random.IntN(8), Queue: 1 + random.IntN(100),
		})
		want := [2]int{1, 0}
		for range 100 {
			side, n := random.IntN(2), 1+random.IntN(10<<random.IntN(11))
			[]*host{from, to}[side].write(n)
			want[side] += n
			from.run(time.Duration(random.IntN(30)) * ms)
		}
		from.run(24 * time.Hour)
		if got := [2]int{to.got, from.got}; got != want {
			t.Fatalf("seed %d: %v bytes arrived, want %v", seed, got, want)
		}
	}
}
