package diagram

import (
	"slices"
	"strings"
	"testing"

	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/machine"
)

func TestUsersTextStaysText(t *testing.T) {
	const hostile = "<script>\x1b[2J\n\u202e"
	d := &Diagram{Title: hostile}
	d.Add(Row{Kind: Message, From: "a", To: hostile, Text: hostile})
	d.Mark(1, "a", hostile)
	var text, page strings.Builder
	if err := d.WriteText(&text, false); err != nil || strings.ContainsAny(text.String(), "\x1b\u202e") || strings.Count(text.String(), "\n") != 3 {
		t.Errorf("%v:\n%s", err, &text)
	}
	if err := d.WritePage(&page); err != nil || strings.Contains(page.String(), "<script") || !strings.Contains(page.String(), `id="violation"`) {
		t.Errorf("%v:\n%s", err, &page)
	}
}

func TestMQTTIsDrawnByThePacketHoweverItIsCut(t *testing.T) {
	connect := packet.Connect{Version: packet.V5, ClientID: "lamp", CleanStart: true}
	publish := packet.Publish{Topic: []byte("a/b"), QoS: 1, ID: 7, Payload: []byte("secret")}
	conn := newTraffic(machine.MQTT, new(packet.Version))
	var got []string
	for _, b := range publish.Append(packet.AppendEmpty(connect.Append(nil), packet.PINGREQ), packet.V5) {
		got = append(got, conn.received.Feed([]byte{b})...)
	}
	got = append(got, conn.sent.Feed((&packet.Ack{Type: packet.PUBACK, ID: 7, Reason: packet.OverQuota}).Append(nil, packet.V5))...)
	got = append(got, conn.sent.Feed([]byte("\x30\x00\xff\xff\xff\xff\xff"))...)
	want := []string{
		"CONNECT " + packet.V5.String() + ` client="lamp" clean`, `PUBLISH 6B on "a/b" qos=1 id=7`, "PUBACK id=7 reason=0x97",
		"PUBLISH, malformed", "bytes that are no packet",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
