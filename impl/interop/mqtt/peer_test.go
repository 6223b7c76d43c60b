package mqtt

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/waittest"
	"example.com/tandem/model/gateway/mqtt/packet"
)

// patience is how long anything may take, on a machine that may be busy.
const patience = time.Minute

func TestMain(m *testing.M) {
	waittest.Overlap()
	brokertest.Main()
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func deadline(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("it never came about that %s", what)
		}
	}
}

// start runs a broker, and returns the address of its first port for MQTT.
func start(t *testing.T, config broker.Config) (*broker.Broker, string) {
	t.Helper()
	config.Gateways.MQTT = append(slices.Clone(brokertest.AnyPort), config.Gateways.MQTT...)
	b := brokertest.Start(t, config)
	return b, brokertest.HostPort(b.Gateways().MQTT)
}

func native(t *testing.T, address string, options ...client.Option) *client.Client {
	t.Helper()
	c, err := client.Connect(deadline(t), address, options...)
	must(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = c.Close(ctx) // The test may have killed the broker.
	})
	return c
}

// peer is a client that does only what a test tells it to.
type peer struct {
	*testing.T
	conn    net.Conn
	version packet.Version
	connack packet.Connack
	unread  []byte
}

// stored is the CONNECT of a session that outlasts its connection.
func stored(v packet.Version, id string) packet.Connect {
	return packet.Connect{Version: v, ClientID: id, Properties: packet.Properties{}.AppendNumber(packet.SessionExpiry, 3600)}
}

func clean(v packet.Version) packet.Connect { return packet.Connect{Version: v, CleanStart: true} }

func dial(t *testing.T, address string) *peer {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return &peer{T: t, conn: conn}
}

// greet returns a peer that has its CONNACK, or whose reason is Unavailable if it has been sent none.
func greet(t *testing.T, address string, request packet.Connect) *peer {
	t.Helper()
	p := dial(t, address)
	p.version, p.connack.Reason = request.Version, packet.Unavailable
	p.write(request.Append(nil))
	if frame, err := p.read(); err == nil {
		must(t, p.connack.Decode(frame, p.version))
	}
	return p
}

// connect tries again while the broker has no leader.
func connect(t *testing.T, address string, request packet.Connect) (p *peer) {
	t.Helper()
	eventually(t, "the broker served", func() bool {
		p = greet(t, address, request)
		return p.connack.Reason != packet.Unavailable
	})
	if p.connack.Reason.Failed() {
		t.Fatalf("the connection is refused: %#x %s", p.connack.Reason, p.connack.Properties.Text(packet.ReasonString))
	}
	return p
}

func (p *peer) write(data []byte) {
	p.Helper()
	must(p, p.conn.SetWriteDeadline(time.Now().Add(patience)))
	_, err := p.conn.Write(data)
	must(p, err)
}

type encodable interface {
	Append(dst []byte, v packet.Version) []byte
}

func (p *peer) send(packets ...encodable) {
	p.Helper()
	var data []byte
	for _, each := range packets {
		data = each.Append(data, p.version)
	}
	p.write(data)
}

func (p *peer) read() (packet.Frame, error) {
	for {
		frame, size, err := packet.Split(p.unread, packet.MaxBytes)
		if size > 0 || err != nil {
			p.unread = p.unread[size:]
			return frame, err
		}
		p.unread = slices.Grow(p.unread, 4<<10)
		_ = p.conn.SetReadDeadline(time.Now().Add(patience)) // A closed socket fails the read too.
		size, err = p.conn.Read(p.unread[len(p.unread):cap(p.unread)])
		if err != nil {
			return frame, err
		}
		p.unread = p.unread[:len(p.unread)+size]
	}
}

func (p *peer) expect(want packet.Type) packet.Frame {
	p.Helper()
	frame, err := p.read()
	if err != nil || frame.Type != want {
		p.Fatalf("got %v %.80q and the error %v, want %v", frame.Type, frame.Body, err, want)
	}
	return frame
}

func (p *peer) expectAck(want packet.Type, id uint16, reason packet.Reason) {
	p.Helper()
	var ack packet.Ack
	must(p, ack.Decode(p.expect(want), p.version))
	if ack.ID != id || ack.Reason != reason {
		p.Fatalf("got %v %d with the reason %#x, want %d with %#x", want, ack.ID, ack.Reason, id, reason)
	}
}

func (p *peer) receive() (m packet.Publish) {
	p.Helper()
	must(p, m.Decode(p.expect(packet.PUBLISH), p.version))
	return m
}

func (p *peer) expectMessage(payload string) packet.Publish {
	p.Helper()
	m := p.receive()
	if string(m.Payload) != payload {
		p.Fatalf("got %.80q on %q, want %q", m.Payload, m.Topic, payload)
	}
	return m
}

// expectEnd skips to the end of the connection, and returns the reason in its DISCONNECT, if any.
func (p *peer) expectEnd() packet.Reason {
	p.Helper()
	var last packet.Disconnect
	for {
		frame, err := p.read()
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			p.Fatal("the connection is still open")
		case err != nil:
			return last.Reason
		case frame.Type == packet.DISCONNECT:
			must(p, last.Decode(frame, p.version))
		}
	}
}

func (p *peer) ask(filters ...packet.Filter) []packet.Reason {
	p.Helper()
	p.send(&packet.Subscribe{Type: packet.SUBSCRIBE, ID: 1, Filters: filters})
	var suback packet.Suback
	must(p, suback.Decode(p.expect(packet.SUBACK), p.version))
	return suback.Reasons
}

func (p *peer) subscribe(pattern string, qos uint8) *peer {
	p.Helper()
	if got := p.ask(packet.Filter{Pattern: pattern, Options: packet.Options(qos)}); got[0] != packet.Reason(qos) {
		p.Fatalf("the subscription to %q has the code %#x", pattern, got[0])
	}
	return p
}

func message(topic, payload string, qos uint8) *packet.Publish {
	return &packet.Publish{Topic: []byte(topic), Payload: []byte(payload), QoS: qos, ID: 1}
}

// publish sends a message of QoS 1, and waits for its PUBACK.
func (p *peer) publish(topic, payload string) {
	p.Helper()
	p.send(message(topic, payload, 1))
	p.expectAck(packet.PUBACK, 1, packet.Success)
}

// leave returns once the broker has closed the connection.
func (p *peer) leave() {
	p.Helper()
	p.send(&packet.Disconnect{})
	p.expectEnd()
}
