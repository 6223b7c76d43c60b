package stock

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

const (
	// maxFrames bounds the frames of one message, so that they fit a record.
	maxFrames = 8192
	// subscribeToAll is a message in ZMTP 3.0, which every library understands.
	subscribeToAll = "\x00\x01\x01"
	// keepAlivePause is how often a paused source is sent a PONG. Its PINGs lie
	// unread behind its messages, and it must not take that for our death.
	keepAlivePause = 50 * time.Millisecond
	// idleTime is the silence after which a source's buffers are freed.
	idleTime = time.Second
)

// source is a PUB or PUSH socket. It is one publisher for as long as it stays
// connected.
type source struct {
	socket
	dialer   *dialer // nil unless it is a tap
	open     bool
	writable access.Scope

	// wire is frames: whole messages that await the sinks and then, from start,
	// the message that is arriving.
	wire                 []byte
	start                int
	frames, messageBytes int

	streams
	refusedBefore bool

	// fullSinks and swamped are what it waits for while it is paused.
	fullSinks   []*sink
	swamped     []*stream
	keepAliveAt machine.Time
}

func (s *Service) newSource(conn machine.ConnID, port machine.Port, address string) *source {
	p := &source{socket: s.newSocket(conn, port, address), writable: s.broker.Config().Access.Port(port).Publish}
	s.sources.Put(conn, p)
	return p
}

// opened asks a PUB socket for everything. Native filters have no prefix form,
// and a later subscriber then waits for no round trip to the publisher.
func (p *source) opened() {
	p.open = true
	if p.port != machine.Pull {
		p.control = append(p.control, subscribeToAll...)
		p.wake()
	}
	p.pace()
}

func (p *source) handle(event machine.Event) error {
	switch event.Kind {
	case machine.Connected:
		p.service.tapOpened(p.dialer)
		p.opened()
		return nil
	case machine.Received:
		p.heard = p.service.broker.Now
		p.service.broker.WakeAt(p.heard.Add(idleTime))
		err := p.receive(event.Data)
		p.finishRead()
		p.pace()
		return err
	default:
		return errors.New(event.Cause)
	}
}

func (p *source) receive(data []byte) error {
	terms := &p.service.terms
	limit := terms.PayloadBytes + terms.TopicBytes
	for {
		frame, ok, err := p.splitter.Next(&data, limit)
		if !ok {
			return err
		}
		if frame.Flags&wire.FlagCommand != 0 {
			p.command(frame.Body)
			continue
		}
		p.frames++
		if p.messageBytes += len(frame.Body); p.messageBytes > limit || p.frames > maxFrames {
			return fmt.Errorf("%w: a message may have %d frames and %d bytes", message.ErrLimit, maxFrames, limit)
		}
		more := frame.Flags & wire.FlagMore
		p.wire = append(wire.AppendHeader(p.wire, more, len(frame.Body)), frame.Body...)
		if more == 0 {
			p.route()
			p.start, p.frames, p.messageBytes = len(p.wire), 0, 0
		}
	}
}

// refuse counts a message that is not passed on, and logs the first.
func (p *source) refuse(name []byte, cause string) {
	const shownBytes = 80
	p.counts.Refused++
	if !p.refusedBefore {
		p.refusedBefore = true
		p.service.broker.Log(machine.Warn, "refused a stock socket's message; status counts the rest",
			"port", portName(p.port), "remote", p.address, "topic", string(name[:min(len(name), shownBytes)]), "cause", cause)
	}
}

// pace pauses or resumes reading. A source also waits out the broker's grace,
// while subscribers are still coming back.
func (p *source) pace() {
	s, b := p.service, p.service.broker
	p.fullSinks = slices.DeleteFunc(p.fullSinks, func(k *sink) bool { return !k.Full() })
	p.swamped = slices.DeleteFunc(p.swamped, func(st *stream) bool {
		st.swamped = b.Swamped(&st.Inlet)
		return !st.swamped
	})
	switch wait := len(p.fullSinks) > 0 || len(p.swamped) > 0 || !b.Serving(); {
	case wait == s.paused.Has(p.conn):
	case wait:
		s.paused.Put(p.conn, p)
		p.keepAliveAt = b.Now.Add(keepAlivePause)
		b.WakeAt(p.keepAliveAt)
		b.Emit(machine.Effect{Kind: machine.Pause, Conn: p.conn})
	default:
		s.paused.Delete(p.conn)
		p.heard = b.Now
		b.WakeAt(p.heard.Add(idleTime))
		b.Emit(machine.Effect{Kind: machine.Resume, Conn: p.conn})
	}
}

func (p *source) sweep() error {
	b := p.service.broker
	if !p.service.paused.Has(p.conn) {
		if b.Due(p.heard.Add(idleTime)) && len(p.wire) == 0 {
			p.wire = nil
			p.splitter.Trim()
		}
		return p.checkAlive()
	}
	if p.pings && b.Due(p.keepAliveAt) {
		b.Cover("stock.kept-alive")
		p.pong([]byte(commandPing + "\x00\x00"))
		p.keepAliveAt = b.Now.Add(keepAlivePause)
		b.WakeAt(p.keepAliveAt)
	}
	return nil
}

func (p *source) close(cause error) {
	s := p.service
	s.sources.Delete(p.conn)
	s.paused.Delete(p.conn)
	for _, st := range p.byTopic.All() {
		s.broker.Hub().Shut(st.Route)
	}
	p.hangUp(cause)
	if p.dialer != nil {
		s.tapClosed(p.dialer, cause)
	}
}
