package explain

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/scenario"
	"example.com/tandem/sim/world"
)

// A run follows about mostFollowed deliveries, shared among its topics, and at least leastFollowed of each.
const (
	mostFollowed  = 50_000
	leastFollowed = 200
)

// Tracer follows messages through a world. It changes nothing there.
type Tracer struct {
	world    *world.World
	scenario *scenario.Scenario
	hosts    []scenario.Host
	nodes    []*deploy.Node
	indexes  map[string]int // of hosts, by name
	random   *rand.Rand

	topics []followedTopic
	traces map[uint64]*trace // by mark
	// lastRead is the end of what each connection has read, since a mark may span two reads.
	lastRead map[connection]*[2 * markBytes]byte

	spun   []time.Duration // by host
	worked map[reader]time.Duration
	latest *snapshot
}

type followedTopic struct {
	// One message in oneIn is followed.
	oneIn    int
	journeys []*Journey
	// first and last are the machines' totals when its traffic began and ended.
	first, last *snapshot
}

type connection struct {
	process *world.Process
	id      machine.ConnID
}

// New returns a tracer for a scenario whose hosts run on the given nodes.
func New(w *world.World, s *scenario.Scenario, nodes []*deploy.Node) *Tracer {
	t := &Tracer{
		world: w, scenario: s, hosts: s.Hosts(), nodes: nodes, indexes: map[string]int{}, random: rand.New(rand.NewPCG(1, 1)),
		traces: map[uint64]*trace{}, lastRead: map[connection]*[2 * markBytes]byte{},
		spun: make([]time.Duration, len(nodes)), worked: map[reader]time.Duration{},
	}
	for i := range t.hosts {
		t.indexes[t.hosts[i].Name] = i
	}
	topics := s.Topics()
	share := max(leastFollowed, mostFollowed/len(topics))
	for _, topic := range topics {
		t.topics = append(t.topics, followedTopic{oneIn: (topic.Expected + share - 1) / share})
	}
	return t
}

func (t *Tracer) indexOf(p *world.Process) int { return t.indexes[p.Host().Name()] }

// Follows picks the messages to follow on a topic, given by its index. It picks
// at random, since a fixed step could fall into step with the bursts.
func (t *Tracer) Follows(topic int) bool {
	followed := &t.topics[topic]
	return followed.oneIn > 0 && (followed.first == nil || t.random.IntN(followed.oneIn) == 0)
}

// A message is known on the wire by eight bytes, which end with markEnd. They are the end of its
// payload or, if that is too short, the time stamp that comes just before the payload.
const (
	markBytes = 8
	markEnd   = byte(deploy.Epoch >> 56)
	// payloadOffset keeps the mark in a payload apart from all time stamps.
	payloadOffset = 1 << 52
)

func markOf(size int, stamp int64) uint64 {
	if size < markBytes {
		return uint64(stamp)
	}
	return uint64(stamp - payloadOffset)
}

// Mark ends a payload with what the tracer knows it by. No two messages may have the same time stamp.
func Mark(payload []byte, stamp int64) {
	if len(payload) >= markBytes {
		binary.LittleEndian.PutUint64(payload[len(payload)-markBytes:], markOf(len(payload), stamp))
	}
}

func markIn(m *message.Message) uint64 {
	if len(m.Payload) < markBytes {
		return uint64(m.Time.UnixNano())
	}
	return binary.LittleEndian.Uint64(m.Payload[len(m.Payload)-markBytes:])
}

// Transit looks for marks in what a process is about to read.
func (t *Tracer) Transit(transit *world.Transit) {
	key := connection{transit.To, transit.Conn}
	if t.lastRead[key] == nil {
		t.lastRead[key] = new([2 * markBytes]byte)
	}
	const kept = markBytes - 1
	seam, data := t.lastRead[key], transit.Data
	end := kept + copy(seam[kept:2*kept], data)
	t.scan(seam[:end], transit)
	t.scan(data, transit)
	if len(data) > kept {
		copy(seam[:], data[len(data)-kept:])
	} else {
		copy(seam[:], seam[end-kept:end])
	}
}

func (t *Tracer) scan(data []byte, transit *world.Transit) {
	for end := markBytes - 1; end < len(data); end++ {
		skipped := bytes.IndexByte(data[end:], markEnd)
		if skipped < 0 {
			return
		}
		end += skipped
		if m := t.traces[binary.LittleEndian.Uint64(data[end+1-markBytes:])]; m != nil {
			t.arrive(m, transit)
		}
	}
}
