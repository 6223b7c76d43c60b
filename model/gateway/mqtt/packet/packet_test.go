package packet

import (
	"bytes"
	"encoding/hex"
	"errors"
	"reflect"
	"strings"
	"testing"
)

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

type coded interface {
	Append(dst []byte, v Version) []byte
	Decode(frame Frame, v Version) error
}

// anyConnect gives Connect, which has its own version, the methods of the other packets.
type anyConnect struct{ Connect }

func (c *anyConnect) Append(dst []byte, _ Version) []byte { return c.Connect.Append(dst) }
func (c *anyConnect) Decode(frame Frame, _ Version) error { return c.Connect.Decode(frame) }

// decode returns nil for a packet that has no fields, or is incomplete.
func decode(data []byte, v Version) (p coded, err error) {
	frame, size, err := Split(data, 1<<20)
	if size == 0 {
		return nil, err
	}
	switch frame.Type {
	case CONNECT:
		p = new(anyConnect)
	case CONNACK:
		p = new(Connack)
	case PUBLISH:
		p = new(Publish)
	case PUBACK, PUBREC, PUBREL, PUBCOMP:
		p = new(Ack)
	case SUBSCRIBE, UNSUBSCRIBE:
		p = new(Subscribe)
	case SUBACK, UNSUBACK:
		p = new(Suback)
	case DISCONNECT:
		p = new(Disconnect)
	default:
		return nil, frame.CheckEmpty(v)
	}
	return p, p.Decode(frame, v)
}

var wellFormed = []struct {
	version Version
	bytes   string
	packet  coded
}{
	{V31, "100f 0006 4d5149736470 03 02 003c 0001 61", &anyConnect{Connect{Version: V31, ClientID: "a", CleanStart: true, KeepAlive: 60}}},
	{V311, "1018 0004 4d515454 04 ec 0000 0000 0001 74 0001 78 0001 75 0001 70", &anyConnect{Connect{
		Version: V311, Will: &Publish{Topic: []byte("t"), Payload: []byte("x"), QoS: 1, Retain: true}, User: []byte("u"), Password: []byte("p"),
	}}},
	{V5, "1015 0004 4d515454 05 40 0000 05 1100000100 0000 0001 70", &anyConnect{Connect{
		Version: V5, Properties: Properties{}.AppendNumber(SessionExpiry, 256), Password: []byte("p"),
	}}},
	{V311, "2002 0100", &Connack{SessionPresent: true}},
	{V311, "2002 0005", &Connack{Reason: NotAuthorized}},
	{V5, "2006 0087 03 13003c", &Connack{Reason: NotAuthorized, Properties: Properties{}.AppendNumber(ServerKeepAlive, 60)}},
	{V311, "3104 0001 74 78", &Publish{Topic: []byte("t"), Retain: true, Payload: []byte("x")}},
	{V5, "3c13 0001 74 0102 0c 0b8001 0b02 260001610001 62 78", &Publish{
		Topic: []byte("t"), QoS: 2, Duplicate: true, ID: 258, Payload: []byte("x"),
		Properties: Properties{}.AppendNumber(SubscriptionID, 128).AppendNumber(SubscriptionID, 2).AppendUser("a", "b"),
	}},
	{V5, "6202 0007", &Ack{Type: PUBREL, ID: 7}},
	{V5, "4008 0007 97 04 1f000178", &Ack{Type: PUBACK, ID: 7, Reason: OverQuota, Properties: Properties{}.AppendText(ReasonString, "x")}},
	{V5, "8207 0001 00 0001 23 2d", &Subscribe{Type: SUBSCRIBE, ID: 1, Filters: []Filter{{"#", 1 | NoLocal | RetainAsPublished | RetainedNever}}}},
	{V311, "a205 0001 0001 23", &Subscribe{Type: UNSUBSCRIBE, ID: 1, Filters: []Filter{{Pattern: "#"}}}},
	{V311, "9004 0001 02 80", &Suback{Type: SUBACK, ID: 1, Reasons: []Reason{2, Unspecified}}},
	{V5, "b004 0001 00 11", &Suback{Type: UNSUBACK, ID: 1, Reasons: []Reason{NoSuchSubscription}}},
	{V311, "e000", &Disconnect{}},
	{V5, "e002 04 00", &Disconnect{Reason: WithWill}},
}

func TestPacketsHaveTheStandardsLayout(t *testing.T) {
	for _, c := range wellFormed {
		data := unhex(t, c.bytes)
		if got := c.packet.Append([]byte{0}, c.version)[1:]; !bytes.Equal(got, data) {
			t.Errorf("%+v is encoded as %x, want %x", c.packet, got, data)
		}
		if got, err := decode(data, c.version); err != nil || !reflect.DeepEqual(got, c.packet) {
			t.Errorf("%x is decoded as %+v, %v; want %+v", data, got, err, c.packet)
		}
		for size := range len(data) {
			if got, err := decode(data[:size], c.version); got != nil || err != nil {
				t.Errorf("the first %d bytes of %x give %+v, %v", size, data, got, err)
			}
		}
	}
}

func TestOlderVersionsGetTheirOwnCodes(t *testing.T) {
	for want, p := range map[string]coded{
		"2002 0003":    &Connack{Reason: OverQuota, Properties: Properties{}.AppendText(ReasonString, "x")},
		"9003 0001 80": &Suback{Type: SUBACK, ID: 1, Reasons: []Reason{NotAuthorized}},
		"b002 0001":    &Suback{Type: UNSUBACK, ID: 1, Reasons: []Reason{NoSuchSubscription}},
		"7002 0001":    &Ack{Type: PUBCOMP, ID: 1, Reason: NoSuchPacketID},
	} {
		if got := p.Append(nil, V311); !bytes.Equal(got, unhex(t, want)) {
			t.Errorf("%+v is encoded as %x, want %s", p, got, want)
		}
	}
}

var illFormed = []struct {
	name    string
	version Version
	bytes   string
	reason  Reason
}{
	{"a length of five bytes", V311, "30 ffffffff", Malformed},
	{"a length over the limit", V311, "30 ffffff7f", TooLarge},
	{"a padded length", V5, "c0 8000", Malformed},
	{"reserved flags", V311, "c100", Malformed},
	{"a PINGREQ with a body", V311, "c001 00", Malformed},
	{"a PUBREL without its flag", V311, "6002 0001", Malformed},
	{"another protocol", V311, "1008 0002 686a 04 02 0000", Malformed},
	{"a later version", V311, "100c 0004 4d515454 06 02 0000 0000", UnsupportedVersion},
	{"the reserved flag of CONNECT", V311, "100c 0004 4d515454 04 03 0000 0000", Malformed},
	{"a will's QoS alone", V311, "100c 0004 4d515454 04 0a 0000 0000", Malformed},
	{"a will of QoS 3", V311, "1011 0004 4d515454 04 1e 0000 0000 0001 74 0000", Malformed},
	{"a will on a filter", V311, "1011 0004 4d515454 04 06 0000 0000 0001 23 0000", BadTopic},
	{"a password alone", V311, "100e 0004 4d515454 04 42 0000 0000 0000", Malformed},
	{"a Receive Maximum of 0", V5, "1010 0004 4d515454 05 02 0000 03 210000 0000", ProtocolError},
	{"authentication data alone", V5, "1010 0004 4d515454 05 02 0000 03 160000 0000", ProtocolError},
	{"QoS 3", V311, "3605 0001 74 0001", Malformed},
	{"a duplicate at QoS 0", V311, "3803 0001 74", Malformed},
	{"a topic that is cut short", V311, "3003 0002 74", Malformed},
	{"a topic with NUL", V311, "3003 0001 00", Malformed},
	{"a topic with a surrogate", V311, "3005 0003 eda080", Malformed},
	{"a topic with a wildcard", V311, "3003 0001 2b", BadTopic},
	{"no topic", V5, "3003 0000 00", ProtocolError},
	{"the packet identifier 0", V311, "3205 0001 74 0000", ProtocolError},
	{"an unknown property", V5, "3006 0001 74 02 7f00", Malformed},
	{"another packet's property", V5, "3007 0001 74 03 210001", Malformed},
	{"a repeated property", V5, "3008 0001 74 04 0101 0101", ProtocolError},
	{"a flag of 2", V5, "3006 0001 74 02 0102", ProtocolError},
	{"a response topic with a wildcard", V5, "3008 0001 74 04 08000123", ProtocolError},
	{"properties that pass the packet's end", V5, "3004 0001 74 05", Malformed},
	{"a reason in an older version", V311, "4003 0001 00", Malformed},
	{"no filter", V311, "8202 0001", ProtocolError},
	{"options in an older version", V311, "8206 0001 0001 74 04", Malformed},
	{"retain handling 3", V5, "8207 0001 00 0001 74 30", ProtocolError},
}

func TestBadPacketsAreRefusedWithTheirReason(t *testing.T) {
	for _, c := range illFormed {
		_, err := decode(unhex(t, c.bytes), c.version)
		if fault := new(Error); !errors.As(err, &fault) || fault.Reason != c.reason {
			t.Errorf("%s gives the error %#v, want the reason %#x", c.name, err, c.reason)
		}
	}
}

func TestAPublishCostsNoAllocation(t *testing.T) {
	sent := Publish{Topic: []byte("t"), QoS: 1, ID: 1, Properties: Properties{}.AppendUser("a", strings.Repeat("b", 200)), Payload: make([]byte, 20000)}
	data := sent.Append(nil, V5)
	allocations := testing.AllocsPerRun(10, func() {
		var got Publish
		frame, size, _ := Split(sent.Append(data[:0], V5), MaxBytes)
		if got.Decode(frame, V5) != nil || size != sent.Size(V5) || got.Properties.Has(TopicAlias) {
			t.Error("the packet has changed")
		}
	})
	if allocations > 0 {
		t.Errorf("coding a PUBLISH takes %v allocations", allocations)
	}
}

// FuzzPackets requires that whatever can be decoded survives being encoded and decoded again.
func FuzzPackets(f *testing.F) {
	for _, c := range wellFormed {
		f.Add(unhex(f, c.bytes), uint8(c.version-V31))
	}
	for _, c := range illFormed {
		f.Add(unhex(f, c.bytes), uint8(c.version-V31))
	}
	f.Fuzz(func(t *testing.T, data []byte, level uint8) {
		v := V31 + Version(level%3)
		first, err := decode(data, v)
		if fault := new(Error); err != nil && (!errors.As(err, &fault) || !fault.Reason.Failed()) {
			t.Fatalf("the error %v has no reason code", err)
		}
		if first == nil || err != nil {
			return
		}
		encoded := first.Append(nil, v)
		second, err := decode(encoded, v)
		if connack, ok := first.(*Connack); ok && v == V31 {
			connack.SessionPresent = false // MQTT 3.1 has no such flag.
		}
		if err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v comes back from %x as %+v, %v", first, encoded, second, err)
		}
	})
}
