package network

import (
	"time"

	"example.com/tandem/sim/internal/fifo"
)

const (
	// chunkBytes bounds what arrives at once, so that a long write trickles in.
	chunkBytes = 16 << 10
	// Lost bytes are sent again as TCP would, after a wait that doubles.
	firstRetry = 200 * time.Millisecond
	lastRetry  = 120 * time.Second
)

// stream is the cheap Socket: one event for each write, and no packets,
// acknowledgements or congestion control. Streams do not queue for each other.
type stream struct {
	route    Route
	endpoint Endpoint
	peer     *stream
	room     int // freed when the peer reads
	chunks   fifo.Queue[chunk]
	freeAt   time.Duration // when the last chunk has left the slowest link
	retry    time.Duration
	severed  bool
}

type chunk struct {
	arrival time.Duration
	bytes   int
}

// ConnectStreams joins two endpoints, the first at the start of the route
// out. Each direction holds bufferBytes that were written and not yet read.
func ConnectStreams(out, back Route, first, second Endpoint, bufferBytes int) (Socket, Socket) {
	pair := &[2]stream{
		{route: out, endpoint: first, room: bufferBytes},
		{route: back, endpoint: second, room: bufferBytes},
	}
	pair[0].peer, pair[1].peer = &pair[1], &pair[0]
	return &pair[0], &pair[1]
}

func (s *stream) Room() int { return max(0, s.room) }

func (s *stream) Sever() { s.severed = true }

func (s *stream) Read(n int) {
	s.peer.room += n
	s.peer.endpoint.Writable()
}

func (s *stream) Write(n int) {
	s.room -= n
	clock := s.route.Network.Agenda
	for ; n > 0 && !s.severed; n -= chunkBytes {
		bytes := min(n, chunkBytes)
		var slowest time.Duration
		for _, wire := range s.route.Wires {
			slowest = max(slowest, wire.serialization(bytes))
		}
		s.freeAt = max(s.freeAt, clock.Now()) + slowest
		s.chunks.Push(chunk{arrival: s.freeAt + s.route.Delay(), bytes: bytes})
		if s.chunks.Len() == 1 {
			clock.At(s.chunks.Items()[0].arrival, s)
		}
	}
}

// Fire delivers the oldest chunk. Later ones wait behind it.
func (s *stream) Fire() {
	if s.severed {
		return
	}
	clock := s.route.Network.Agenda
	if s.lost() {
		s.retry = min(max(2*s.retry, firstRetry), lastRetry)
		clock.After(s.retry, s)
		return
	}
	s.retry = 0
	bytes := s.chunks.Pop().bytes
	if s.chunks.Len() > 0 {
		clock.At(s.chunks.Items()[0].arrival, s)
	}
	s.peer.endpoint.Arrived(bytes)
}

func (s *stream) lost() bool {
	for _, wire := range s.route.Wires {
		if wire.loses(s.route.Network.Rand) {
			return true
		}
	}
	return !s.route.Open()
}
