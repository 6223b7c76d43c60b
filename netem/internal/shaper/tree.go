package shaper

import (
	"bytes"
	"container/heap"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	never = time.Duration(math.MaxInt64)
	// readyFrames is how many frames can be in flight before more memory is needed.
	readyFrames    = 4096
	fullFrameBytes = 1514
)

// Order tells a shaper process what to shape.
type Order struct {
	Switches []Port // the root, whose port means nothing, and each other after its parent
	Hosts    []Port
	Seed     uint64
}

// Port is where a host or a switch is plugged in.
type Port struct {
	Switch int // an index into Order.Switches
	Link   Link
}

// node is a host or a switch, with both directions of its link to the switch above.
type node struct {
	up, down direction
	descent  []*node // from the root switch to this node
}

// toward returns the link that leaves the node for a host, and the node at its far end.
func (n *node) toward(host *node) (*direction, *node) {
	depth := len(n.descent) - 1
	if depth+1 < len(host.descent) && host.descent[depth] == n {
		below := host.descent[depth+1]
		return &below.down, below
	}
	return &n.up, n.descent[depth-1]
}

type frame struct {
	at       time.Duration // when it reaches the end of the link that it is on
	serial   uint64        // keeps frames with the same time in order
	next, to *node
	bytes    []byte
}

// tree holds the frames in flight through a tree of switches. It works out
// every time from the moment when a frame was sent, so its caller's lateness
// never adds up from link to link or from frame to frame.
type tree struct {
	hosts      []*node
	toSwitch   frameHeap
	toHost     frameHeap
	spare      []*frame
	leastDelay time.Duration // of any host's link
	serial     uint64
	random     *rand.Rand
	counts     Counts
}

func newTree(order Order) *tree {
	t := &tree{leastDelay: time.Hour, random: rand.New(rand.NewPCG(order.Seed, 0))}
	// Memory that is first touched during a run would make the shaper late.
	for range readyFrames {
		t.spare = append(t.spare, &frame{bytes: bytes.Repeat([]byte{1}, fullFrameBytes)})
	}
	root := new(node)
	root.descent = []*node{root}
	switches := []*node{root}
	plug := func(port Port) *node {
		n := &node{up: direction{Link: port.Link}, down: direction{Link: port.Link}}
		n.descent = append(slices.Clone(switches[port.Switch].descent), n)
		return n
	}
	for number := 1; number < len(order.Switches); number++ {
		switches = append(switches, plug(order.Switches[number]))
	}
	for _, port := range order.Hosts {
		t.hosts = append(t.hosts, plug(port))
		t.leastDelay = min(t.leastDelay, port.Link.LeastDelay())
	}
	return t
}

// accept copies in a frame that a host sent at the given time.
func (t *tree) accept(sent time.Duration, data []byte) {
	if len(data) < ethernetHeaderLen {
		return
	}
	from, to := hostOf(data[sourceOffset:]), hostOf(data)
	if max(from, to) >= len(t.hosts) {
		return
	}
	if len(t.spare) == 0 {
		t.spare = append(t.spare, new(frame))
	}
	f := t.spare[len(t.spare)-1]
	t.spare = t.spare[:len(t.spare)-1]
	f.at, f.next, f.to, f.bytes = sent, t.hosts[from], t.hosts[to], append(f.bytes[:0], data...)
	f.bytes[aliasByte] = 0
	t.cross(f)
}

// cross puts a frame on the next link of its way.
func (t *tree) cross(f *frame) {
	link, next := f.next.toward(f.to)
	exit, result := link.enter(f.at, len(f.bytes), t.random)
	switch result {
	case carried:
		t.serial++
		f.at, f.serial, f.next = exit, t.serial, next
		if next == f.to {
			heap.Push(&t.toHost, f)
		} else {
			heap.Push(&t.toSwitch, f)
		}
		return
	case lost:
		t.counts.Lost++
	case overflowed:
		t.counts.Overflowed++
	}
	t.spare = append(t.spare, f)
}

// take returns the next frame that has reached its host, or nil. The bytes are
// good until the next call of accept. Everything sent before now must have been
// accepted, since it might be ahead in a queue.
func (t *tree) take(now time.Duration) []byte {
	for t.toSwitch.next() <= now {
		t.cross(t.toSwitch.take())
	}
	if t.toHost.next() > now {
		return nil
	}
	f := t.toHost.take()
	t.spare = append(t.spare, f)
	t.counts.deliver(now - f.at)
	return f.bytes
}

// wake returns the earliest time at which take could return a frame that is now
// in flight. Arrival at a switch is no reason to wake.
func (t *tree) wake() time.Duration {
	if len(t.toSwitch) == 0 {
		return t.toHost.next()
	}
	return min(t.toHost.next(), t.toSwitch.next()+t.leastDelay)
}

// frameHeap is a heap of frames, the earliest first.
type frameHeap []*frame

func (t frameHeap) next() time.Duration {
	if len(t) == 0 {
		return never
	}
	return t[0].at
}

func (t *frameHeap) take() *frame { return heap.Pop(t).(*frame) }

func (t frameHeap) Len() int      { return len(t) }
func (t frameHeap) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t *frameHeap) Push(f any)   { *t = append(*t, f.(*frame)) }

func (t frameHeap) Less(i, j int) bool {
	if t[i].at != t[j].at {
		return t[i].at < t[j].at
	}
	return t[i].serial < t[j].serial
}

func (t *frameHeap) Pop() any {
	last := len(*t) - 1
	f := (*t)[last]
	*t = (*t)[:last]
	return f
}
