package mqtt

import (
	"fmt"
	"slices"
	"strings"

	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/machine"
	"example.com/tandem/props/internal/raw"
)

// offence is bytes that must cost a client its connection, and no other client anything.
type offence struct {
	name string
	// greets says that they follow a proper CONNECT of MQTT 5.
	greets bool
	bytes  string
	// reason is that of the last packet that the client is sent, or zero if that has none.
	reason packet.Reason
}

func connectWith(change func(*packet.Connect)) string {
	p := packet.Connect{Version: packet.V5, CleanStart: true, KeepAlive: 1}
	change(&p)
	return string(p.Append(nil))
}

func publishWith(name string, properties packet.Properties) string {
	return string((&packet.Publish{Topic: []byte(name), Properties: properties}).Append(nil, packet.V5))
}

func numbered(id packet.PropertyID, value uint32) packet.Properties {
	return packet.Properties{}.AppendNumber(id, value)
}

func unreleased(count uint16) string {
	var data []byte
	for id := range count {
		data = (&packet.Publish{Topic: []byte("quiet"), QoS: packet.MaxQoS, ID: id + 1}).Append(data, packet.V5)
	}
	return string(data)
}

var offences = []offence{
	{"another protocol", false, "GET / HTTP/1.1\r\n", 0},
	{"half a CONNECT", false, "\x10\x20\x00", 0},
	{"another name", false, "\x10\x08\x00\x02hj\x04\x02\x00\x00", 0},
	{"a later version", false, "\x10\x0c\x00\x04MQTT\x06\x02\x00\x00\x00\x00", packet.UnsupportedVersion},
	{"a reserved flag", false, "\x10\x0c\x00\x04MQTT\x04\x03\x00\x00\x00\x00", 0},
	{"a password alone", false, "\x10\x0e\x00\x04MQTT\x04\x42\x00\x00\x00\x00\x00\x00", 0},
	{"a will's flags alone", false, "\x10\x0d\x00\x04MQTT\x05\x22\x00\x00\x00\x00\x00", packet.Malformed},
	{"a stored session with no name", false, connectWith(func(p *packet.Connect) { p.Version, p.CleanStart = packet.V311, false }), packet.BadClientID},
	{"enhanced authentication", false, connectWith(func(p *packet.Connect) {
		p.User, p.Password, p.Properties = []byte("u"), []byte("p"), p.Properties.AppendText(packet.AuthenticationMethod, "SCRAM-SHA-1")
	}), packet.BadAuthentication},
	{"a will on a filter", false, connectWith(func(p *packet.Connect) { p.Will = &packet.Publish{Topic: []byte("#")} }), packet.BadTopic},
	{"a will of too many levels", false, connectWith(func(p *packet.Connect) { p.Will = &packet.Publish{Topic: []byte(strings.Repeat("/", 2000))} }), packet.BadTopic},
	{"a window of 0", false, connectWith(func(p *packet.Connect) { p.Properties = numbered(packet.ReceiveMaximum, 0) }), packet.ProtocolError},
	{"silence", true, "", packet.KeepAliveTimeout},
	{"half a packet", true, "\x30\x20\x00", packet.KeepAliveTimeout},
	{"a second CONNECT", true, connectWith(func(*packet.Connect) {}), packet.ProtocolError},
	{"AUTH", true, "\xf0\x00", packet.ProtocolError},
	{"an endless length", true, "\x30\xff\xff\xff\xff\xff", packet.Malformed},
	{"a huge packet", true, "\x30\xff\xff\xff\x7f", packet.TooLarge},
	{"a padded length", true, "\xc0\x80\x00", packet.Malformed},
	{"a PINGREQ with a body", true, "\xc0\x01\x00", packet.Malformed},
	{"QoS 3", true, "\x36\x06\x00\x01t\x00\x01\x00", packet.Malformed},
	{"a topic that is not text", true, publishWith("\xff", nil), packet.Malformed},
	{"a topic with a wildcard", true, publishWith("t/+", nil), packet.BadTopic},
	{"no topic", true, publishWith("", nil), packet.ProtocolError},
	{"the alias 0", true, publishWith("quiet", numbered(packet.TopicAlias, 0)), packet.BadAlias},
	{"an unknown alias", true, publishWith("", numbered(packet.TopicAlias, 1)), packet.ProtocolError},
	{"a subscription identifier", true, publishWith("quiet", numbered(packet.SubscriptionID, 1)), packet.ProtocolError},
	{"an unknown property", true, publishWith("quiet", packet.Properties{0x7f}), packet.Malformed},
	{"another packet's property", true, publishWith("quiet", numbered(packet.WillDelay, 1)), packet.Malformed},
	{"a repeated property", true, publishWith("quiet", numbered(packet.PayloadFormat, 1).AppendNumber(packet.PayloadFormat, 1)), packet.ProtocolError},
	{"a response topic with a wildcard", true, publishWith("quiet", packet.Properties{}.AppendText(packet.ResponseTopic, "#")), packet.ProtocolError},
	{"too many properties", true, publishWith("quiet", packet.Properties{}.AppendUser("a", strings.Repeat("x", 40<<10))), packet.TooLarge},
	{"too many unreleased messages", true, unreleased(1025), packet.OverReceiveMaximum},
	{"the packet identifier 0", true, "\x40\x02\x00\x00", packet.ProtocolError},
	{"a PUBREL without its flag, after stray answers", true, "\x40\x02\x00\x01\x50\x02\x00\x01\x62\x02\x00\x01\x60\x02\x00\x01", packet.Malformed},
	{"no filter", true, "\x82\x03\x00\x01\x00", packet.ProtocolError},
	{"reserved options", true, "\x82\x07\x00\x01\x00\x00\x01t\xc0", packet.Malformed},
	{"retain handling 3", true, "\x82\x07\x00\x01\x00\x00\x01t\x30", packet.ProtocolError},
	{"No Local on a share, after a share with no name", true, "\x82\x0f\x00\x01\x00\x00\x09$share//t\x00\x82\x10\x00\x02\x00\x00\x0a$share/g/t\x04", packet.ProtocolError},
	{"an expiry for a session that has none", true, string((&packet.Disconnect{Properties: numbered(packet.SessionExpiry, 1)}).Append(nil, packet.V5)), packet.ProtocolError},
}

type offender struct {
	*raw.Stream
	offence
	run    *run
	got    packet.Reason
	closed bool
}

func (r *run) offend(what offence) {
	o := &offender{Stream: raw.StartStream(r.Deployment, fmt.Sprint("offender", len(r.offenders)), root), offence: what, run: r}
	r.offenders = append(r.offenders, o)
	o.OnOpen = func() {
		if o.greets {
			o.Send([]byte(connectWith(func(*packet.Connect) {})))
		}
		o.Send([]byte(o.bytes))
	}
	o.OnData = func(unused []byte) int {
		frame, size, _ := packet.Split(unused, packet.MaxBytes)
		var connack packet.Connack
		switch {
		case frame.Type == packet.CONNACK && slices.ContainsFunc([]packet.Version{packet.V5, packet.V311}, func(v packet.Version) bool { return connack.Decode(frame, v) == nil }):
			o.got = connack.Reason
		case frame.Type == packet.DISCONNECT:
			o.got = packet.Reason(frame.Body[0])
		}
		return size
	}
	o.OnClose = func(string) { o.closed = true }
	o.Connect(raw.Addresses(r.Deployment, machine.MQTT, uint(len(r.offenders)))...)
}

func (o *offender) judgeEnd() {
	if r := o.run; len(r.faults) == 0 {
		r.await("a client has kept its connection after "+o.name, func() bool { return o.closed })
		if o.got != o.reason {
			r.trial.Failf(conforms, o.Process.Name(), "%s is answered with the reason %#x, and should be with %#x", o.name, o.got, o.reason)
		}
	}
}
