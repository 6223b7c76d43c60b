package amqp

import (
	"bytes"
	"time"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/props/internal/amqp/reference"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// dropsASilentPeer also requires the broker to send heartbeats, and to keep a peer that does.
func dropsASilentPeer(s *scene) {
	queue, silent := s.queue("held"), s.run.newCaller("silent", root, reference.DefaultHost)
	silent.beats = true
	sent := s.postTo(queue)
	silent.open().do(&codec.BasicConsume{Queue: queue})
	for range 6 {
		silent.Send(codec.AppendHeartbeat(nil))
		s.run.Run(heartbeat / 2)
		s.require(silent.connected() && s.run.Now()-silent.Heard <= heartbeat, Answers, "a peer that sends heartbeats has had none for %v", s.run.Now()-silent.Heard)
	}
	s.require(s.run.RunUntil(longestSilence+100*time.Millisecond, func() bool { return !silent.connected() }), Answers, "a silent peer keeps its connection")
	s.holds(queue, Redelivers, sent)
}

// blocksOnALowDisk requires publishers to wait, and consumers to go on.
func blocksOnALowDisk(s *scene) {
	queue, consumer := s.queue("blocked"), s.run.connect("consumer", root)
	s.do(&codec.ConfirmSelect{})
	stored := []*letter{s.postTo(queue)}
	expect[*codec.BasicAck](s.caller)
	var ends []func()
	for _, b := range s.run.Brokers {
		ends = append(ends, s.run.Begin(deploy.Fault{Do: deploy.LowDisk, Node: &b.Node}))
	}
	var pending *letter
	for tries := 0; !s.blocked; tries++ {
		s.require(tries < 5, Answers, "it is not blocked, although the disk is low")
		pending = s.postTo(queue)
		s.require(s.run.RunUntil(time.Second, func() bool { return s.blocked || len(s.inbox) > 0 }), Confirms, "its publish is neither answered nor blocked")
		s.run.Run(calm)
		for _, e := range s.inbox {
			if _, taken := e.Method.(*codec.BasicAck); taken {
				stored = append(stored, pending)
			}
			pending = nil
		}
		s.inbox = nil
	}
	consumer.holds(queue, Confirms, stored...)
	s.require(!consumer.blocked, Answers, "a consumer is blocked")
	for _, end := range ends {
		end()
	}
	s.run.await(s.name, "it is not unblocked", func() bool { return !s.blocked })
	if pending != nil {
		expect[*codec.BasicAck](s.caller)
		consumer.holds(queue, Confirms, pending)
	}
}

// outlastsASlowReader has a consumer stop reading under a flood, and then get all of it.
func outlastsASlowReader(s *scene) {
	queue, reader := s.queue("flooded"), s.run.connect("reader", root)
	reader.do(&codec.BasicConsume{Queue: queue, NoAck: s.dice.OneIn(2)})
	reader.SetReading(false)
	s.do(&codec.ConfirmSelect{})
	count, size, first := 150, suite.Pick(s.dice, 0, 4000), len(s.run.letters)
	for range count {
		s.publish(1, s.run.newLetter(reference.Message{Key: queue, Persistent: s.dice.OneIn(2)}, size, false))
	}
	for range count {
		expect[*codec.BasicAck](s.caller)
	}
	reader.SetReading(true)
	for i := range count {
		_, e := expect[*codec.BasicDeliver](reader)
		s.require(s.run.letterOf(reader.name, e.body).Serial == first+i, Routes, "%s comes out of turn", e)
	}
}

// breach is bytes that break the protocol on an open channel 1, and the code of the close that they earn.
type breach struct {
	data []byte
	code codec.Code
}

func breaches() []breach {
	method := func(channel uint16, m codec.Method) []byte { return codec.AppendMethod(nil, channel, m) }
	frame := func(kind codec.FrameType, channel uint16, payload string) []byte {
		return codec.AppendFrame(nil, kind, channel, []byte(payload))
	}
	join := func(parts ...[]byte) []byte { return bytes.Join(parts, nil) }
	deep := table("n", 1)
	for range codec.MaxDepth {
		deep = table("t", deep)
	}
	publishing, header := method(1, &codec.BasicPublish{}), codec.AppendContentHeader(nil, 1, 3, []byte{0, 0})
	return []breach{
		{frame(9, 1, ""), codec.FrameError},
		{append(codec.AppendFrameHeader(nil, codec.FrameHeartbeat, 0, 0), 0), codec.FrameError},
		{codec.AppendFrameHeader(nil, codec.FrameBody, 1, 1<<30), codec.FrameError},
		{frame(codec.FrameHeartbeat, 1, ""), codec.UnexpectedFrame},
		{frame(codec.FrameMethod, 1, "\x00\x32\x00\x0a\x00\x00\x09cut"), codec.FrameError},
		{frame(codec.FrameMethod, 1, "\x00\x63\x00\x63"), codec.NotImplemented},
		{method(1, &codec.QueueDeclare{Queue: "deep", Arguments: deep}), codec.FrameError},
		{join(publishing, frame(codec.FrameHeader, 1, "short")), codec.FrameError},
		{join(publishing, header, frame(codec.FrameBody, 1, "too long")), codec.FrameError},
		{join(publishing, codec.AppendContentHeader(nil, 1, 0, []byte{0x80, 0, 9})), codec.FrameError},
		{join(publishing, codec.AppendContentHeader(nil, 1, 0, []byte{0, 1})), codec.FrameError},
		{join(publishing, codec.AppendContentHeader(nil, 1, 0, []byte{0x20, 0, 0, 0, 0, 3, 1, 'n', '?'})), codec.FrameError},
		{frame(codec.FrameMethod, 1, "\x00\x5a\x00\x0amore"), codec.FrameError},
		{frame(codec.FrameMethod, 1, "\x00"), codec.NotImplemented},
		{method(0, &codec.ConnectionUpdateSecret{Secret: "new"}), codec.NotImplemented},
		{method(1, &codec.BasicQosOk{}), codec.CommandInvalid},
		{method(1, &codec.ExchangeBindOk{}), codec.CommandInvalid},
		{method(1, &codec.TxSelectOk{}), codec.CommandInvalid},
		{method(1, &codec.ChannelOpenOk{}), codec.CommandInvalid},
		{header, codec.UnexpectedFrame},
		{frame(codec.FrameBody, 1, "stray"), codec.UnexpectedFrame},
		{join(publishing, publishing), codec.UnexpectedFrame},
		{join(publishing, header, header), codec.UnexpectedFrame},
		{method(1, &codec.ChannelOpen{}), codec.ChannelError},
		{method(7, &codec.BasicQos{}), codec.ChannelError},
		{method(0, &codec.BasicQos{}), codec.ChannelError},
		{method(0, &codec.ConnectionOpen{VirtualHost: "/"}), codec.ChannelError},
		{method(1, &codec.QueueBindOk{}), codec.CommandInvalid},
		{method(65535, &codec.ChannelOpen{}), codec.NotAllowed},
	}
}

// containsABadPeer requires a breach to cost its connection, and to give back what that held.
func containsABadPeer(s *scene) {
	queue := s.queue("held")
	sent := s.postTo(queue)
	for range 4 {
		b := suite.Pick(s.dice, breaches()...)
		s.run.trial.Notef(s.name, "sends %.60q", b.data)
		s.do(&codec.BasicGet{Queue: queue})
		s.Send(b.data)
		s.closedWith(b.code, "")
	}
	s.holds(queue, Redelivers, sent)

	opening := func(methods ...codec.Method) (data []byte) {
		data = []byte(codec.ProtocolHeader)
		for _, m := range methods {
			data = codec.AppendMethod(data, 0, m)
		}
		return data
	}
	tuned := &codec.ConnectionTuneOk{ChannelMax: 1, FrameMax: codec.MinFrameBytes}
	data := suite.Pick(s.dice,
		[]byte("GET / HTTP/1.1\r\n\r\n"), opening(tuned), opening(s.login(), s.login()), opening(s.login(), &codec.ConnectionTuneOk{FrameMax: 100}),
		opening(s.login(), &codec.ConnectionTuneOk{ChannelMax: 65535}), opening(s.login(), &codec.ConnectionClose{}),
		opening(&codec.ConnectionStartOk{Mechanism: "RIDDLE"}), opening(&codec.ConnectionStartOk{Mechanism: "PLAIN", Response: "alone"}),
		opening(s.login(), tuned, &codec.ConnectionOpen{VirtualHost: "nowhere"}), codec.AppendMethod(opening(s.login()), 1, &codec.ChannelOpen{}),
	)
	stranger := s.run.newCaller("stranger", root, "")
	stranger.OnOpen, stranger.OnData = func() { stranger.Send(data) }, func(unused []byte) int { return len(unused) }
	stranger.dial()
	s.run.await(stranger.name, "a peer that opens wrongly keeps its connection", func() bool { return stranger.Opened > 0 && !stranger.Open() })
}

// logsIn uses each of the other mechanisms. The simulator's clients have proved who they are by then.
func logsIn(s *scene) {
	queue, c := s.queue("signed"), s.run.newCaller("other", root, reference.DefaultHost)
	login := c.login()
	login.Mechanism, login.Response = "EXTERNAL", ""
	if s.dice.OneIn(2) {
		const lengthBytes = 4
		login.Mechanism, login.Response = "AMQPLAIN", string(codec.AppendTable(nil, table("LOGIN", root, "PASSWORD", "*"))[lengthBytes:])
	}
	c.OnOpen = func() { c.greetAs(login) }
	s.holds(queue, Routes, c.open().postTo(queue, func(p *codec.Properties) { p.UserID = root }))
}

// crossesCloses has a client close a channel, and then its connection, just as the broker does.
func crossesCloses(s *scene) {
	s.send(1, &codec.BasicAck{DeliveryTag: 1})
	s.send(1, &codec.ChannelClose{Code: codec.ReplySuccess})
	expect[*codec.ChannelClose](s.caller)
	expect[*codec.ChannelCloseOk](s.caller)
	s.do(&codec.ChannelOpen{})
	s.send(1, &codec.ChannelFlow{})
	s.send(0, &codec.ConnectionClose{Code: codec.ReplySuccess})
	expect[*codec.ConnectionClose](s.caller)
	expect[*codec.ConnectionCloseOk](s.caller)
}
