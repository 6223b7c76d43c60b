// Package tcp models, packet by packet, the parts of Linux's TCP that decide
// latency: CUBIC, BBR and Reno from an initial window of ten, buffers that tune
// themselves, delayed acknowledgements, and recovery by SACK, RACK, tail loss
// probes and time-outs. Nagle's algorithm is off, as Tandem sets it.
//
// It moves only counts of bytes, and leaves opening and closing to its user.
package tcp

import (
	"time"

	"example.com/tandem/sim/internal/agenda"
	"example.com/tandem/sim/internal/fifo"
	"example.com/tandem/sim/internal/network"
	"example.com/tandem/sim/scenario"
)

const (
	// SegmentBytes is the most data in one packet.
	SegmentBytes = 1448
	// HeaderBytes is Ethernet's 14, IPv4's 20, and TCP's 32 with timestamps.
	HeaderBytes = 66
)

// Kernel is where a host's packets take CPU time.
type Kernel interface {
	// Receive fires a packet that has arrived, once the host gets to it.
	Receive(packet agenda.Item)
	// Sent says that the host has just sent a packet, or a batch of them.
	Sent()
	// Interrupt fires a precise timer that has gone off, once the host gets to it.
	Interrupt(timer agenda.Item)
}

// Stack holds what all connections of a world share.
type Stack struct {
	// Tick is the period of the kernel's timer interrupt, to which TCP's
	// time-outs are rounded.
	Tick time.Duration
	// Traced makes every socket a Tracer.
	Traced bool

	spare []*packet
	ack   ack // the one being handled
}

// Side is what one end of a connection is attached to.
type Side struct {
	Route      network.Route // to the other end
	Endpoint   network.Endpoint
	Kernel     Kernel
	Congestion scenario.Congestion
}

// socket is one end of a connection. Sequence numbers count bytes from zero.
type socket struct {
	Side
	stack   *Stack
	clock   *agenda.Agenda
	peer    *socket
	severed bool

	sender
	receiver
	window   window
	control  control
	pacer    pacer
	delivery delivery
	rtt      roundTrip
	loss     recovery

	journeys fifo.Queue[Journey] // of the peer's bytes, if the stack is Traced
}

// Connect joins two sides.
func (s *Stack) Connect(first, second Side) (network.Socket, network.Socket) {
	pair := new([2]socket)
	for i, side := range []Side{first, second} {
		c := &pair[i]
		c.Side, c.stack, c.clock, c.peer = side, s, side.Route.Network.Agenda, &pair[1-i]
		c.sender = sender{limit: initialReceiveBytes}
		c.receiver = newReceiver(c.clock.NewAlarm(agenda.Func(c.onAckTimer)))
		c.window = window{size: initialWindow, threshold: noThreshold}
		c.loss.alarm = c.clock.NewAlarm(agenda.Func(c.onTimer))
		c.pacer.alarm = c.clock.NewAlarm(agenda.Func(func() { c.Kernel.Interrupt((*paced)(c)) }))
		c.control = newControl(c)
		c.growSendBuffer()
	}
	return &pair[0], &pair[1]
}

func (c *socket) Sever() {
	c.severed = true
	c.loss.alarm.Set(agenda.Never)
}

// expiry returns when a kernel timer of length d goes off. Linux's timer wheel
// rounds up to whole ticks, and eight times more coarsely for each further
// level that a long timer needs.
func (c *socket) expiry(d time.Duration) time.Duration {
	const slots, levelRatio = 63, 8
	tick := c.stack.Tick
	if tick == 0 {
		return c.clock.Now() + d
	}
	ticks, step := int64((d+tick-1)/tick), int64(1)
	for ticks >= slots*step {
		step *= levelRatio
	}
	return time.Duration(((int64(c.clock.Now()/tick)+ticks)/step+1)*step) * tick
}
