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
	// unread is what arrived while the source was paused, which allows one more read.
	unread []byte

	// The message that is arriving. Its last frame is never copied.
	frames, messageBytes    int
	topic, payload, headers []byte
	record                  wire.Record
}

func (g *Gateway) newSource(conn machine.ConnID, port machine.Port, address string) *source {
	p := &source{}
	p.socket = g.newSocket(p, conn, port, address)
	g.sources.Put(conn, p)
	return p
}

// opened asks a PUB socket for everything. Native filters have no prefix form,
// and a later subscriber then waits for no round trip to the publisher.
func (p *source) opened() {
	p.state = reading
	if p.peer.Port != machine.Pull {
		p.control = append(p.control, subscribeToAll...)
		p.wakeDriver()
	}
	p.connect()
}

// connect opens a session, if the gateway has an edge.
func (p *source) connect() {
	if e := p.gateway.edge; e != nil && p.state != dialling {
		p.session = e.Open(p.peer, p, nil)
	}
	p.Wake()
}

// Wake implements edge.Handler.
func (p *source) Wake() {
	if unread := p.unread; len(unread) > 0 && !p.mustWait() {
		p.unread = nil
		p.receive(unread)
	}
	p.pace()
}

// Handle implements machine.Owner.
func (p *source) Handle(event machine.Event) {
	switch {
	case event.Kind == machine.Connected:
		p.tap.opened()
		p.opened()
	case event.Kind != machine.Received:
		p.ended(errors.New(event.Cause))
	case p.state == paused:
		p.unread = append(p.unread, event.Data...)
	default:
		p.heard = p.env.Now
		p.env.WakeAt(p.heard.Add(idleTime))
		p.receive(event.Data)
		p.pace()
	}
}

// ended passes on a peer's last messages even if it is being held back.
func (p *source) ended(cause error) {
	switch {
	case len(p.unread) == 0:
	case p.session != nil:
		p.receive(p.unread)
	default:
		p.env.Log(machine.Warn, "a stock socket left while there was no leader, and its last messages are lost", "remote", p.peer.Address)
	}
	if !p.closed() {
		p.Close(cause)
	}
}

func (p *source) receive(data []byte) {
	session := p.session
	err := p.publishAll(session, data)
	session.Flush()
	if err != nil && !p.closed() {
		p.Close(err)
	}
}

func (p *source) publishAll(session edge.Session, data []byte) error {
	limit := p.gateway.terms.PayloadBytes + p.gateway.terms.TopicBytes
	p.record.UnixNanos = p.env.Wall()
	for {
		frame, ok, err := p.splitter.Next(&data, limit)
		if !ok {
			return err
		}
		if frame.Flags&wire.FlagCommand != 0 {
			p.command(frame.Body)
			continue
		}
		p.frames, p.messageBytes = p.frames+1, p.messageBytes+len(frame.Body)
		switch {
		case p.messageBytes > limit || p.frames > maxFrames:
			return fmt.Errorf("%w: a message may have %d frames and %d bytes", message.ErrLimit, maxFrames, limit)
		case frame.Flags&wire.FlagMore != 0:
			p.keep(frame.Body)
		default:
			session.Publish(p.finish(frame.Body), &p.record)
			p.frames, p.messageBytes, p.headers = 0, 0, p.headers[:0]
		}
	}
}

// keep copies a frame that has more after it.
func (p *source) keep(frame []byte) {
	switch p.frames {
	case 1:
		p.topic = append(p.topic[:0], frame...)
	case 2:
		p.payload = append(p.payload[:0], frame...)
	default:
		p.headers = wire.AppendShape(p.headers, message.Multipart, [][]byte{frame})
	}
}

// finish takes a message's last frame. It fills in the record, and returns the topic.
func (p *source) finish(frame []byte) (topic []byte) {
	topic, p.record.Payload = p.topic, frame
	if p.frames == 1 {
		var framing message.Framing
		topic, p.record.Payload, framing = splitSingle(frame)
		p.headers = wire.AppendShape(p.headers, framing, nil)
	} else if p.frames > 2 {
		p.keep(frame)
		p.record.Payload = p.payload
	}
	p.record.Headers = p.headers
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

func (p *source) mustWait() bool { return p.session == nil || p.session.Held() || p.gateway.draining }

// pace pauses or resumes reading.
func (p *source) pace() {
	if p.closed() {
		return
	}
	switch wait := p.mustWait(); {
	case wait && p.state == reading:
		p.state, p.keepAliveAt = paused, p.env.Now.Add(keepAlivePause)
		p.env.WakeAt(p.keepAliveAt)
		p.env.Emit(machine.Effect{Kind: machine.Pause, Conn: p.conn})
	case !wait && p.state == paused:
		p.state, p.heard = reading, p.env.Now
		p.env.WakeAt(p.heard.Add(min(idleTime, cmp.Or(p.timeToLive, idleTime))))
		p.env.Emit(machine.Effect{Kind: machine.Resume, Conn: p.conn})
	}
}

// PollSend implements machine.Owner.
func (p *source) PollSend(out *machine.Outgoing) {
	p.sendControl(out)
	p.awake = out.Len() > 0
}

// Tick implements machine.Part.
func (p *source) Tick() {
	if p.state == paused {
		p.keepAlive()
		return
	}
	if p.env.Due(p.heard.Add(idleTime)) && p.frames == 0 {
		p.topic, p.payload, p.headers, p.record = nil, nil, nil, wire.Record{}
		p.splitter.Trim()
	}
	if err := p.checkAlive(); err != nil {
		p.Close(err)
	}
}

func (p *source) keepAlive() {
	if p.pings && p.env.Due(p.keepAliveAt) {
		p.env.Cover("stock.kept-alive")
		p.pong([]byte(commandPing + "\x00\x00"))
		p.keepAliveAt = p.env.Now.Add(keepAlivePause)
		p.env.WakeAt(p.keepAliveAt)
	}
}

// Close implements machine.Owner.
func (p *source) Close(cause error) {
	p.gateway.sources.Delete(p.conn)
	p.hangUp(cause)
	if p.tap != nil {
		p.tap.closed(cause)
	}
}
