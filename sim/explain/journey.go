package explain

import (
	"encoding/binary"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/sim/internal/tcp"
	"example.com/tandem/sim/world"
)

// Journey is how a message that is followed has come as far as one host. Copies of a message share
// the steps that they made together. A nil Journey stands for a message that is not followed.
type Journey struct {
	before *Journey
	trace  *trace
	host   int
	at     time.Duration // the true time
	spent  []spent       // since the step before
}

type spent struct {
	place
	time time.Duration
	// step is, in a summary, how many steps of a journey come before the place.
	step int
}

// trace is a message that is followed.
type trace struct {
	size int
	// reached has its latest journey to each process.
	reached map[*world.Process]*Journey
	// A confirmed message is stored, until its publisher hears of that at confirmedAt.
	stored      bool
	confirmedAt time.Duration
}

func (j *Journey) add(p place, d time.Duration) {
	if d > 0 {
		j.spent = append(j.spent, spent{place: p, time: d})
	}
}

func (j *Journey) steps() (count int) {
	for ; j != nil; j = j.before {
		count++
	}
	return count
}

func (j *Journey) total() (total time.Duration) {
	for ; j != nil; j = j.before {
		for _, part := range j.spent {
			total += part.time
		}
	}
	return total
}

// stay splits the time that a message was in a process. Since the process last woke, it has been
// busy. If it slept before that with the message in hand, the message was waiting for something.
func stay(from, until, awake time.Duration) (waiting, busy time.Duration) {
	busy = until - min(max(from, awake), until)
	return max(0, until-from-busy), busy
}

// Published begins to follow a message that a client has just taken, and that was due at a true time.
func (t *Tracer) Published(p *world.Process, payload []byte, stamp int64, due time.Duration, confirmed bool) *Journey {
	j := t.begin(p, payload, stamp)
	j.trace.stored = confirmed
	if confirmed && len(payload) < markBytes {
		// On its way to the broker, the time stamp is a varint, which also ends with markEnd.
		varint := binary.AppendUvarint(nil, uint64(stamp))
		t.traces[binary.LittleEndian.Uint64(varint[len(varint)-markBytes:])] = j.trace
	}
	waiting, busy := stay(due, j.at, p.BusySince())
	j.add(within(heldBack, j.host), waiting)
	j.add(within(computing, j.host), busy)
	return j
}

// Replied follows a reply that a client has just taken, if its request was followed.
func (t *Tracer) Replied(p *world.Process, payload []byte, stamp int64, request *Journey, work time.Duration) {
	if request == nil {
		return
	}
	j := t.begin(p, payload, stamp)
	j.before, j.at = request, max(j.at, request.at)
	work = min(work, j.at-request.at)
	waiting, busy := stay(request.at+work, j.at, p.BusySince())
	j.add(within(working, j.host), work)
	j.add(within(heldBack, j.host), waiting)
	j.add(within(computing, j.host), busy)
}

func (t *Tracer) begin(p *world.Process, payload []byte, stamp int64) *Journey {
	j := &Journey{host: t.indexOf(p), at: t.world.Now()}
	j.trace = &trace{size: len(payload), reached: map[*world.Process]*Journey{p: j}}
	t.traces[markOf(len(payload), stamp)] = j.trace
	return j
}

// Confirmed says that the publisher has heard, at a true time, that the message is safe.
func (j *Journey) Confirmed(now time.Duration) {
	if j != nil {
		j.trace.confirmedAt = now
	}
}

// arrive adds the step by which a message's last bytes have reached a process.
func (t *Tracer) arrive(m *trace, transit *world.Transit) {
	before := m.reached[transit.From]
	if before == nil {
		return
	}
	j := &Journey{before: before, trace: m, host: t.indexOf(transit.To), at: t.world.Now()}
	way := hop{before.host, j.host}
	// The last packet has waited for the message's earlier ones, which is no queue's fault.
	own := t.serializationOf(m.size-len(transit.Data), way)
	serialization := transit.Serialization
	lessOwn := func(waited time.Duration) time.Duration {
		taken := min(own, waited)
		own, serialization = own-taken, serialization+taken
		return waited - taken
	}
	j.add(place{kind: window, hop: way}, lessOwn(transit.Window))
	for _, queue := range transit.Queues {
		j.add(place{kind: linkQueue, wire: queue.Wire}, lessOwn(queue.Wait))
	}
	waiting, busy := stay(before.at, transit.Polled, transit.Awake)
	if m.stored && t.hosts[way.from].IsBroker() {
		storage := waiting
		if m.confirmedAt > 0 {
			storage = min(waiting, max(0, m.confirmedAt-before.at))
		}
		j.add(within(storing, way.from), storage)
		waiting -= storage
	}
	j.add(within(sendQueue, way.from), lessOwn(waiting))
	j.add(within(computing, way.from), busy)
	j.add(within(computing, way.to), transit.CPU)
	j.add(place{kind: resending, hop: way}, transit.Retransmission)
	j.add(place{kind: propagating}, transit.Propagation)
	j.add(place{kind: serializing}, serialization)
	m.reached[transit.To] = j
}

// serializationOf returns how long so many bytes take on a hop's slowest link.
func (t *Tracer) serializationOf(bytes int, way hop) (longest time.Duration) {
	if bytes <= 0 || way.from == way.to {
		return 0
	}
	bits := 8 * int64(bytes+bytes*tcp.HeaderBytes/tcp.SegmentBytes)
	for _, link := range t.scenario.Path(t.hosts[way.from].Place, t.hosts[way.to].Place) {
		if link.BitsPerSecond > 0 {
			longest = max(longest, time.Duration(bits*int64(time.Second)/link.BitsPerSecond))
		}
	}
	return longest
}

// Taken returns the journey of a message that a process's own code gets at a true time.
func (t *Tracer) Taken(p *world.Process, m *message.Message, now time.Duration) *Journey {
	if len(t.traces) == 0 {
		return nil
	}
	followed := t.traces[markIn(m)]
	if followed == nil || followed.reached[p] == nil {
		return nil
	}
	before := followed.reached[p]
	j := &Journey{before: before, trace: followed, host: before.host, at: now}
	waiting, busy := stay(before.at, now, p.BusySince())
	j.add(within(subscriberQueue, j.host), waiting)
	j.add(within(computing, j.host), busy)
	return j
}

// Delivered counts a journey that has ended in a delivery on a topic, given by its index.
func (t *Tracer) Delivered(topic int, j *Journey) {
	if j != nil {
		t.topics[topic].journeys = append(t.topics[topic].journeys, j)
	}
}
