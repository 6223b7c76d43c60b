package zmq

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"

	"example.com/tandem/model/edge"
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
	// unread behind its messages, and it must not take the silence for our death.
	keepAlivePause = 50 * time.Millisecond
	// idleTime is the silence after which a source's buffers are freed.
	idleTime = time.Second
)

type sourceState uint8

const (
	// dialling is a tap that has not connected yet.
	dialling sourceState = iota
	reading
	// paused is not read, which is the only way to push back on a stock socket.
	paused
)

// source is a PUB or PUSH socket. It is one publisher for as long as its session lasts.
type source struct {
	socket
	tap         *tap // nil unless the broker dialled
	state       sourceState
	keepAliveAt machine.Time
	// framesRead and bytesRead count toward the limits on one message.
	framesRead, bytesRead int
	// deferred is the frames that came while the source was paused, which allows one more read.
	deferred []byte
	// demands is the subscriptions that have yet to be forwarded.
	demands edge.Demands

	// The message that is being assembled. Its last frame is never copied.
	frames                  int
	topic, payload, headers []byte
	record                  wire.Record
}

func (g *Gateway) newSource(from machine.Event) *source {
	s := &source{}
	s.socket = g.newSocket(s, from)
	s.sendsPings = g.config.Heartbeats
	g.sources.Put(from.Conn, s)
	return s
}

func (s *source) opened() {
	s.state = reading
	if s.peer.Port != machine.Pull && !s.forwards() {
		s.control = append(s.control, subscribeToAll...)
		s.wakeDriver()
	}
	s.openSession()
}

// openSession opens a session, if the gateway has an edge.
func (s *source) openSession() {
	if s.state != dialling && s.open(nil) && s.forwards() {
		s.demands.Renew()
		s.session.WatchDemand()
	}
	s.updatePause()
}

// Wake implements edge.Handler.
func (s *source) Wake() { s.updatePause() }

func (s *source) publishDeferred() {
	deferred, session := s.deferred, s.session
	s.deferred = nil
	var splitter wire.Splitter
	for len(deferred) > 0 {
		frame, _, _ := splitter.Next(&deferred, len(deferred)) // The frames are whole, and have been checked.
		s.assemble(session, frame)
	}
	session.Flush()
}

// Handle implements machine.Owner.
func (s *source) Handle(event machine.Event) {
	switch event.Kind {
	case machine.Connected:
		s.tap.opened()
		s.opened()
	case machine.Received:
		s.heard, s.record.UnixNanos = s.env.Now, s.env.Wall()
		s.env.WakeAt(s.heard.Add(idleTime))
		session := s.session
		err := s.receive(session, event.Data)
		if session != nil {
			session.Flush()
		}
		if err != nil && !s.closed() {
			s.Close(err)
		}
		s.updatePause()
	default:
		s.Close(errors.New(event.Cause))
	}
}

func (s *source) receive(session edge.Session, data []byte) error {
	limit := s.gateway.terms.PayloadBytes + s.gateway.terms.TopicBytes
	for {
		frame, ok, err := s.splitter.Next(&data, limit)
		if !ok {
			return err
		}
		if frame.Flags&wire.FlagCommand != 0 {
			s.command(frame.Body)
			continue
		}
		s.framesRead, s.bytesRead = s.framesRead+1, s.bytesRead+len(frame.Body)
		if s.bytesRead > limit || s.framesRead > maxFrames {
			return fmt.Errorf("%w: a message may have %d frames and %d bytes", message.ErrLimit, maxFrames, limit)
		}
		if frame.Flags&wire.FlagMore == 0 {
			s.framesRead, s.bytesRead = 0, 0
		}
		if s.state == paused {
			s.deferred = append(wire.AppendHeader(s.deferred, frame.Flags&wire.FlagMore, len(frame.Body)), frame.Body...)
		} else {
			s.assemble(session, frame)
		}
	}
}

// assemble adds a frame to the message that is arriving, and publishes that if it is whole.
func (s *source) assemble(session edge.Session, frame wire.RawFrame) {
	s.frames++
	if frame.Flags&wire.FlagMore != 0 {
		s.keep(frame.Body)
		return
	}
	session.Publish(s.finish(frame.Body), &s.record)
	s.frames, s.headers = 0, s.headers[:0]
}

// keep copies a frame that has more after it.
func (s *source) keep(frame []byte) {
	switch s.frames {
	case 1:
		s.topic = append(s.topic[:0], frame...)
	case 2:
		s.payload = append(s.payload[:0], frame...)
	default:
		s.headers = wire.AppendShape(s.headers, message.Multipart, [][]byte{frame})
	}
}

// finish takes a message's last frame. It fills in the record, and returns the topic.
func (s *source) finish(frame []byte) (topic []byte) {
	topic, s.record.Payload = s.topic, frame
	if s.frames == 1 {
		var framing message.Framing
		topic, s.record.Payload, framing = splitSingle(frame)
		s.headers = wire.AppendShape(s.headers, framing, nil)
	} else if s.frames > 2 {
		s.keep(frame)
		s.record.Payload = s.payload
	}
	s.record.Headers = s.headers
	return topic
}

// splitSingle splits a message's only frame at its first space, if that comes early enough.
func splitSingle(frame []byte) (topic, payload []byte, framing message.Framing) {
	if space := bytes.IndexByte(frame[:min(len(frame), edge.JoinedTopicBytes+1)], ' '); space >= 0 {
		return frame[:space], frame[space+1:], message.Spaced
	}
	end := min(len(frame), edge.JoinedTopicBytes)
	return frame[:end], frame[end:], message.Joined
}

func (s *source) mustWait() bool { return s.session == nil || s.session.Held() || s.gateway.draining }

// updatePause pauses or resumes reading.
func (s *source) updatePause() {
	if len(s.deferred) > 0 && !s.mustWait() {
		s.publishDeferred()
	}
	if s.closed() {
		return
	}
	switch wait := s.mustWait(); {
	case wait && s.state == paused:
		s.keepAlive() // The first PING may have come during the pause.
	case wait && s.state == reading:
		s.state = paused
		s.keepAlive() // Many short pauses delay a PING as much as one long pause.
		s.env.Emit(machine.Effect{Kind: machine.Pause, Conn: s.conn})
	case !wait && s.state == paused:
		s.state, s.heard = reading, s.env.Now
		s.env.WakeAt(s.heard.Add(min(idleTime, cmp.Or(s.timeToLive, idleTime))))
		s.env.Emit(machine.Effect{Kind: machine.Resume, Conn: s.conn})
	}
}

// PollSend implements machine.Owner.
func (s *source) PollSend(out *machine.Outgoing) {
	s.sendControl(out)
	s.sendSubscriptions(out)
	s.awake = out.Len() > 0
}

// Tick implements machine.Part.
func (s *source) Tick() {
	if s.retryDue() {
		s.openSession()
	}
	if s.closed() {
		return
	}
	if s.state == paused {
		s.keepAlive()
		return
	}
	if s.env.Due(s.heard.Add(idleTime)) && s.frames == 0 {
		s.topic, s.payload, s.headers, s.record = nil, nil, nil, wire.Record{}
		s.splitter.Trim()
	}
	if err := s.checkAlive(); err != nil {
		s.Close(err)
	}
}

func (s *source) keepAlive() {
	if s.sendsPings && s.env.Due(s.keepAliveAt) {
		s.env.Cover("stock.kept-alive")
		s.pong([]byte(commandPing + "\x00\x00"))
		s.keepAliveAt = s.env.Now.Add(keepAlivePause)
		s.env.WakeAt(s.keepAliveAt)
	}
}

// Close implements machine.Owner. A peer's last messages are passed on even if it
// is being held back.
func (s *source) Close(cause error) {
	if len(s.deferred) > 0 && s.session == nil {
		s.env.Log(machine.Warn, "a stock socket closed while it had no session with a leader, and its last messages are lost", "remote", s.peer.Address)
	} else if len(s.deferred) > 0 {
		s.publishDeferred()
	}
	if s.closed() {
		return // Those messages have cost the peer its session.
	}
	s.gateway.sources.Delete(s.conn)
	s.hangUp(cause)
	if s.tap != nil {
		s.tap.closed(cause)
	}
}
