package amqp

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/machine"
	"example.com/tandem/props/internal/raw"
	"example.com/tandem/props/suite"
)

const (
	// heartbeat is the interval of the peers that have one, and they give up after longestSilence.
	heartbeat      = time.Second
	longestSilence = 3 * heartbeat
	// largeFrameBytes is the frame size that most clients ask for.
	largeFrameBytes = 128 << 10
)

// peer is an AMQP client's connection. It opens itself, answers closes, puts messages together
// and checks whatever a client can tell from one connection alone.
type peer struct {
	*raw.Stream
	run        *run
	name, host string
	frameBytes int
	beats      bool
	// unaware has the peer claim none of RabbitMQ's extensions.
	unaware bool

	// onReady is called when the virtual host is open, and onEvent with each later method.
	onReady func()
	onEvent func(event)

	openedAt       time.Duration
	ready, blocked bool
	channels       map[uint16]*channelState
}

// event is a method from the broker, with its message if it has one. A confirm is of one publish.
type event struct {
	codec.Method
	channel    uint16
	properties codec.Properties
	body       []byte
}

func (e event) String() string {
	if e.body == nil {
		return describe(e.Method)
	}
	return fmt.Sprintf("%s %.12q", describe(e.Method), e.body)
}

func describe(m codec.Method) string {
	return m.ID().String() + strings.TrimPrefix(fmt.Sprintf("%+v", m), "&")
}

type channelState struct {
	// partial is the message that is being read, and missing is how much of its body has yet to come.
	partial   *event
	hasHeader bool
	missing   int

	lastTag     uint64
	confirming  bool
	published   uint64
	unconfirmed []uint64
}

func (r *run) newPeer(name, user, host string) *peer {
	p := &peer{Stream: raw.StartStream(r.Deployment, name, user), run: r, name: name, host: host, frameBytes: largeFrameBytes}
	if r.plan.SmallFrames {
		p.frameBytes = codec.MinFrameBytes
	}
	p.OnOpen, p.OnData, p.onReady = p.greet, p.read, func() {}
	return p
}

// dial connects to the plan's next member, or to any other if that does not answer.
func (p *peer) dial() {
	r := p.run
	var first uint
	if len(r.plan.Members) > 0 {
		first = suite.At(r.plan.Members, uint(r.dials))
	}
	r.dials++
	p.Connect(raw.Addresses(r.Deployment, machine.AMQP, first)...)
}

func (p *peer) connected() bool { return p.Open() && p.ready }

func (p *peer) require(ok bool, promise, format string, args ...any) {
	p.run.require(ok, promise, p.name, format, args...)
}

func (p *peer) greet() { p.greetAs(p.login()) }

func (p *peer) greetAs(login *codec.ConnectionStartOk) {
	p.openedAt, p.ready, p.blocked, p.channels = p.run.Now(), false, false, map[uint16]*channelState{0: {}}
	p.Send([]byte(codec.ProtocolHeader))
	p.send(0, login)
}

func (p *peer) login() *codec.ConnectionStartOk {
	capabilities := codec.Table{{Name: "consumer_cancel_notify", Value: !p.unaware}, {Name: "connection.blocked", Value: !p.unaware}}
	properties := codec.Table{{Name: "connection_name", Value: p.name}, {Name: "product", Value: "check"}, {Name: "capabilities", Value: capabilities}}
	return &codec.ConnectionStartOk{ClientProperties: properties, Mechanism: "PLAIN", Response: "\x00" + root + "\x00*", Locale: "en_US"}
}

// beat has the peer send heartbeats, and dial again when its broker is silent.
func (p *peer) beat() {
	p.beats = true
	p.Process.After(heartbeat/2, func() {
		switch {
		case p.Open() && p.run.Now()-p.Heard > longestSilence:
			p.giveUp("silence")
		case p.connected():
			p.Send(codec.AppendHeartbeat(nil))
		}
		p.beat()
	})
}

func (p *peer) giveUp(cause string) {
	p.GiveUp()
	if p.OnClose != nil {
		p.OnClose(cause)
	}
}

func (p *peer) send(channel uint16, m codec.Method) {
	if p.run.trial.Picture() != nil {
		p.run.trial.Notef(p.name, "sends on %d: %s", channel, describe(m))
	}
	switch state := p.channels[channel]; m.(type) {
	case *codec.ChannelOpen:
		p.channels[channel] = &channelState{}
	case *codec.ConfirmSelect:
		if state != nil {
			state.confirming = true
		}
	}
	p.Send(codec.AppendMethod(nil, channel, m))
}

// publish returns the message's number for confirms, if its channel has them.
func (p *peer) publish(channel uint16, l *letter) uint64 {
	p.send(channel, &codec.BasicPublish{Exchange: l.Exchange, RoutingKey: l.Key, Mandatory: l.mandatory})
	p.Send(codec.AppendContent(nil, channel, codec.AppendProperties(nil, &l.properties), l.body, p.frameBytes))
	state := p.channels[channel]
	if state == nil || !state.confirming {
		return 0
	}
	state.published++
	state.unconfirmed = append(state.unconfirmed, state.published)
	return state.published
}

func (p *peer) read(data []byte) int {
	frame, size, err := codec.ReadFrame(data, p.frameBytes)
	p.require(err == nil, Answers, "it is sent %.40q: %v", data, err)
	if size == 0 || frame.Type == codec.FrameHeartbeat {
		return size
	}
	state := p.channels[frame.Channel]
	p.require(state != nil, Answers, "it is sent %.40q on channel %d, which is not open", frame.Payload, frame.Channel)
	expected := codec.FrameMethod
	switch {
	case state.hasHeader:
		expected = codec.FrameBody
	case state.partial != nil:
		expected = codec.FrameHeader
	}
	p.require(frame.Type == expected, Answers, "it is sent a frame of type %d where one of type %d is due", frame.Type, expected)
	if frame.Type == codec.FrameMethod {
		p.readMethod(frame, state)
	} else {
		p.readContent(frame, state)
	}
	return size
}

func (p *peer) readMethod(frame codec.Frame, state *channelState) {
	method, err := codec.DecodeMethod(frame.Payload)
	p.require(err == nil, Answers, "it is sent a bad method: %v", err)
	e := event{Method: method, channel: frame.Channel}
	switch m := method.(type) {
	case *codec.ConnectionStart:
	case *codec.ConnectionTune:
		tune := &codec.ConnectionTuneOk{ChannelMax: m.ChannelMax, FrameMax: uint32(p.frameBytes)}
		if p.beats {
			tune.Heartbeat = uint16(heartbeat / time.Second)
		}
		p.send(0, tune)
		p.send(0, &codec.ConnectionOpen{VirtualHost: p.host})
	case *codec.ConnectionOpenOk:
		p.ready = true
		p.onReady()
	case *codec.ConnectionBlocked, *codec.ConnectionUnblocked:
		_, blocked := m.(*codec.ConnectionBlocked)
		p.require(blocked != p.blocked && !p.unaware, Answers, "it is sent a needless %s", m.ID())
		p.blocked = blocked
	case *codec.BasicDeliver:
		p.beginMessage(e, state, m.DeliveryTag)
	case *codec.BasicGetOk:
		p.beginMessage(e, state, m.DeliveryTag)
	case *codec.BasicReturn:
		state.partial = &e
	case *codec.BasicAck:
		p.confirm(e, state, m.DeliveryTag, m.Multiple, func(tag uint64) codec.Method { return &codec.BasicAck{DeliveryTag: tag} })
	case *codec.BasicNack:
		p.confirm(e, state, m.DeliveryTag, m.Multiple, func(tag uint64) codec.Method { return &codec.BasicNack{DeliveryTag: tag} })
	case *codec.ChannelClose:
		p.require(strings.HasPrefix(m.Text, m.Code.String()+" - "), Answers, "a close does not name its cause: %s", e)
		p.send(e.channel, &codec.ChannelCloseOk{})
		p.tell(e)
	case *codec.ConnectionClose:
		p.require(strings.HasPrefix(m.Text, m.Code.String()+" - "), Answers, "a close does not name its cause: %s", e)
		p.ready = false
		p.send(0, &codec.ConnectionCloseOk{})
		p.tell(e)
	case *codec.ChannelCloseOk:
		delete(p.channels, e.channel)
		p.tell(e)
	default:
		p.tell(e)
	}
}

func (p *peer) beginMessage(e event, state *channelState, tag uint64) {
	p.require(tag == state.lastTag+1, Answers, "the delivery tag %d follows %d", tag, state.lastTag)
	state.partial, state.lastTag = &e, tag
}

func (p *peer) readContent(frame codec.Frame, state *channelState) {
	e := state.partial
	if frame.Type == codec.FrameHeader {
		size, properties, err := codec.ReadContentHeader(frame.Payload)
		if err == nil {
			e.properties, err = codec.DecodeProperties(properties)
		}
		p.require(err == nil, Answers, "it is sent a bad content header: %v", err)
		state.hasHeader, state.missing, e.body = true, int(size), []byte{}
	} else {
		e.body, state.missing = append(e.body, frame.Payload...), state.missing-len(frame.Payload)
		p.require(state.missing >= 0, Answers, "a body is longer than its header says")
	}
	if state.missing == 0 {
		state.partial, state.hasHeader = nil, false
		p.tell(*e)
	}
}

func (p *peer) confirm(e event, state *channelState, tag uint64, multiple bool, single func(uint64) codec.Method) {
	last := slices.Index(state.unconfirmed, tag)
	p.require(last >= 0, Confirms, "it is sent %s, but has only %v unconfirmed", e, state.unconfirmed)
	first := last
	if multiple {
		first = 0
	}
	tags := slices.Clone(state.unconfirmed[first : last+1])
	state.unconfirmed = slices.Delete(state.unconfirmed, first, last+1)
	for _, tag := range tags {
		p.tell(event{Method: single(tag), channel: e.channel})
	}
}

func (p *peer) tell(e event) {
	if p.run.trial.Picture() != nil {
		p.run.trial.Notef(p.name, "gets on %d: %s", e.channel, e)
	}
	p.onEvent(e)
}
