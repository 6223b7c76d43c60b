package amqp

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/model/gateway/amqp/codec"
)

// rawPeer writes whatever frames it likes.
type rawPeer struct {
	t      *testing.T
	socket net.Conn
	unread []byte
}

func (s *site) dialRaw(t *testing.T, first []byte) *rawPeer {
	socket, err := net.Dial("tcp", s.address)
	check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	check(t, socket.SetDeadline(time.Now().Add(patience)))
	_, err = socket.Write(first)
	check(t, err)
	return &rawPeer{t: t, socket: socket}
}

func methods(channel uint16, all ...codec.Method) (frames []byte) {
	for _, m := range all {
		frames = codec.AppendMethod(frames, channel, m)
	}
	return frames
}

// handshake logs in, and opens the channel with the number one.
func handshake(login *codec.ConnectionStartOk, heartbeat uint16) []byte {
	return slices.Concat([]byte(codec.ProtocolHeader),
		methods(0, login, &codec.ConnectionTuneOk{FrameMax: 8192, Heartbeat: heartbeat}, &codec.ConnectionOpen{VirtualHost: "/"}), methods(1, &codec.ChannelOpen{}))
}

var guest = &codec.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00guest\x00guest"}

// read returns the next frame, or false once the broker has closed the connection.
func (r *rawPeer) read() (codec.Frame, bool) {
	for buffer := make([]byte, 4096); ; {
		frame, size, err := codec.ReadFrame(r.unread, 1<<20)
		check(r.t, err)
		if size > 0 {
			r.unread = r.unread[size:]
			return frame, true
		}
		n, err := r.socket.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			r.t.Fatal("the broker neither answered nor closed the connection")
		} else if err != nil {
			return codec.Frame{}, false
		}
		r.unread = append(r.unread, buffer[:n]...)
	}
}

// await skips frames until it has a method of some type.
func await[M codec.Method](r *rawPeer) M {
	r.t.Helper()
	for {
		frame, open := r.read()
		equal(r.t, "whether the connection is open", open, true)
		method, _ := codec.DecodeMethod(frame.Payload)
		if wanted, ok := method.(M); ok {
			return wanted
		}
	}
}

func TestABadFrameCostsOnlyItsOwnConnection(t *testing.T) {
	s := start(t, broker.Config{})
	bystander := s.dial()
	bystander.queue("q", nil)
	deep := codec.Table{}
	for range 1000 {
		deep = codec.Table{{Value: deep}}
	}
	publish := methods(1, &codec.BasicPublish{RoutingKey: "q"})
	cases := map[string]struct {
		frames []byte
		code   codec.Code
	}{
		"huge":             {codec.AppendFrameHeader(nil, codec.FrameMethod, 1, 1<<31), codec.FrameError},
		"not a frame":      {[]byte("GET / HTTP/1.1\r\n"), codec.FrameError},
		"deep arguments":   {methods(1, &codec.QueueDeclare{Arguments: deep}), codec.FrameError},
		"deep headers":     {codec.AppendContent(slices.Clone(publish), 1, codec.AppendProperties(nil, &codec.Properties{Headers: deep}), nil, 8192), codec.FrameError},
		"cut short":        {codec.AppendFrame(nil, codec.FrameMethod, 1, []byte{0, 50, 0, 10, 0}), codec.FrameError},
		"long body":        {codec.AppendFrame(codec.AppendContentHeader(slices.Clone(publish), 1, 1, []byte{0, 0}), codec.FrameBody, 1, []byte("ab")), codec.FrameError},
		"unknown method":   {codec.AppendFrame(nil, codec.FrameMethod, 1, []byte{0, 1, 0, 1}), codec.NotImplemented},
		"no method":        {codec.AppendFrame(nil, codec.FrameBody, 1, nil), codec.UnexpectedFrame},
		"no content":       {slices.Concat(publish, publish), codec.UnexpectedFrame},
		"closed channel":   {methods(2, &codec.TxSelect{}), codec.ChannelError},
		"second open":      {methods(1, &codec.ChannelOpen{}), codec.ChannelError},
		"channel too high": {methods(3000, &codec.ChannelOpen{}), codec.NotAllowed},
		"broker's method":  {methods(1, &codec.BasicDeliver{}), codec.CommandInvalid},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			r := s.dialRaw(t, append(handshake(guest, 0), c.frames...))
			equal(t, "the code", await[*codec.ConnectionClose](r).Code, c.code)
		})
	}
	equal(t, "connection errors", s.figure("connection_errors"), len(cases))
	bystander.send("", "q", "unharmed")
	bystander.holds("q", "unharmed")

	answer, err := io.ReadAll(s.dialRaw(t, []byte("AMQP\x00\x01\x00\x00")).socket)
	check(t, err)
	equal(t, "the answer to AMQP 1.0", string(answer), codec.ProtocolHeader)
}

func TestAMQPLAINProvesAPassword(t *testing.T) {
	s := start(t, broker.Config{Access: &broker.Access{Users: []broker.User{admin}}})
	login := func(password string) *rawPeer {
		response := codec.AppendTable(nil, codec.Table{{Name: "LOGIN", Value: "admin"}, {Name: "PASSWORD", Value: password}})[4:]
		return s.dialRaw(t, append([]byte(codec.ProtocolHeader), methods(0, &codec.ConnectionStartOk{Mechanism: "AMQPLAIN", Response: string(response), Locale: "en_US"})...))
	}
	await[*codec.ConnectionTune](login(admin.Tokens[0]))
	if refusal := await[*codec.ConnectionClose](login("wrong")); refusal.Code != codec.AccessRefused || !strings.HasPrefix(refusal.Text, "ACCESS_REFUSED - Login was refused") {
		t.Errorf("the refusal is %+v", refusal)
	}
}

func TestASilentClientGetsHeartbeatsAndThenLosesItsMessages(t *testing.T) {
	s := start(t, broker.Config{})
	p := s.dial()
	p.queue("q", nil)
	equal(t, "the confirm", p.confirmed("", "q", persistent("held")), true)
	silent := s.dialRaw(t, append(handshake(guest, 1), methods(1, &codec.BasicGet{Queue: "q"})...))
	await[*codec.BasicGetOk](silent)
	heartbeats := 0
	for frame, open := silent.read(); open; frame, open = silent.read() {
		if frame.Type == codec.FrameHeartbeat {
			heartbeats++
		}
	}
	equal(t, "whether the broker sent heartbeats", heartbeats > 0, true)
	equal(t, "whether it is redelivered", p.get("q").Redelivered, true)
}

func TestAClientThatReadsNothingHoldsNobodyBack(t *testing.T) {
	const messages = 100
	s := start(t, broker.Config{})
	p := s.dial()
	p.bound("stalled", "amq.fanout", "", nil)
	p.bound("lively", "amq.fanout", "", nil)
	await[*codec.BasicConsumeOk](s.dialRaw(t, append(handshake(guest, 0), methods(1, &codec.BasicConsume{Queue: "stalled", NoAck: true})...)))
	deliveries, body := p.consume("lively", nil), string(bytes.Repeat([]byte{'x'}, 200<<10))
	for range messages {
		p.send("amq.fanout", "", body)
		check(t, receives(t, deliveries, body).Ack(false))
	}
}

func TestWhatAClientSentBeforeItHungUpIsCarriedOut(t *testing.T) {
	s := start(t, broker.Config{Data: t.TempDir()})
	p := s.dial()
	frames := append(handshake(guest, 0), methods(1, &codec.QueueDeclare{Queue: "q", NoWait: true}, &codec.BasicPublish{RoutingKey: "q"})...)
	r := s.dialRaw(t, codec.AppendContent(frames, 1, []byte{0, 0}, []byte("last words"), 8192))
	check(t, r.socket.(*net.TCPConn).CloseWrite())
	eventually(t, "the message arrived", func() bool { return p.hasQueue("q") && p.waiting("q") == 1 })
}
