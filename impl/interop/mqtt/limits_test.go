package mqtt

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/fuzztest"
	"example.com/tandem/model/gateway/mqtt"
	"example.com/tandem/model/gateway/mqtt/packet"
)

func TestABadPacketCostsOnlyItsOwnConnection(t *testing.T) {
	t.Parallel()
	_, address := start(t, broker.Config{})
	bystander := connect(t, address, clean(packet.V5)).subscribe("a", 0)
	connect(t, address, clean(packet.V5)).write([]byte("\x30\xff\xff\x03\x00\x01a")) // It never finishes its packet.
	for bytes, want := range map[string]packet.Reason{
		"\x30\xff\xff\xff\x7f": packet.TooLarge, "\x30\x02\x00\x09": packet.Malformed, "\x30\x04\x00\x01#\x00": packet.BadTopic, "\x20\x02\x00\x00": packet.ProtocolError,
	} {
		offender := connect(t, address, clean(packet.V5))
		offender.write([]byte(bytes))
		if got := offender.expectEnd(); got != want {
			t.Errorf("%q is answered with %#x, want %#x", bytes, got, want)
		}
		bystander.send(message("a", "still here", 0))
		bystander.expectMessage("still here")
	}
	stranger := dial(t, address)
	stranger.write([]byte("GET / HTTP/1.1\r\n\r\n"))
	stranger.expectEnd()
}

func TestAnAbsentClientKeepsItsOldestMessages(t *testing.T) {
	t.Parallel()
	_, address := start(t, broker.Config{Gateways: broker.Gateways{MQTTBacklogMessages: 3}})
	connect(t, address, stored(packet.V5, "away")).subscribe("a", 1).leave()
	present := connect(t, address, stored(packet.V5, "present")).subscribe("a", 1)
	writer := connect(t, address, clean(packet.V5))
	for i := range 10 {
		writer.publish("a", fmt.Sprint(i))
	}
	back := connect(t, address, stored(packet.V5, "away"))
	writer.publish("a", "10")
	for _, want := range []string{"0", "1", "2", "10"} {
		back.expectMessage(want)
	}
	for i := range 11 {
		present.expectMessage(fmt.Sprint(i))
	}

	// A client that is connected has ten times the room, and is told when it has run out of that.
	for range 20 {
		writer.publish("a", "more")
	}
	if reason := present.expectEnd(); reason != packet.OverQuota {
		t.Errorf("the reason is %#x", reason)
	}
}

func TestASubscriberThatStopsIsLeftBehindAndTold(t *testing.T) {
	t.Parallel()
	const count, payloadBytes = 80, 1 << 20
	_, address := start(t, broker.Config{Stock: broker.Stock{XPubQueueBytes: payloadBytes, XPubStall: 200 * time.Millisecond}})
	narrow := clean(packet.V5)
	narrow.Properties = packet.Properties{}.AppendNumber(packet.ReceiveMaximum, 1)
	stuck, bystander := connect(t, address, narrow).subscribe("a", 1), connect(t, address, clean(packet.V311)).subscribe("a", 1)
	writer, payload := connect(t, address, clean(packet.V5)), strings.Repeat("x", payloadBytes)
	for range count {
		writer.send(message("a", payload, 1))
		bystander.send(&packet.Ack{Type: packet.PUBACK, ID: bystander.expectMessage(payload).ID})
		writer.expectAck(packet.PUBACK, 1, packet.Success)
	}
	if reason := stuck.expectEnd(); reason != packet.OverQuota {
		t.Errorf("the reason is %#x", reason)
	}
}

func TestThousandsOfValuesAndSubscriptions(t *testing.T) {
	t.Parallel()
	const count = 10_000
	_, address := start(t, broker.Config{})
	writer := connect(t, address, clean(packet.V311))
	var values []encodable
	var filters []packet.Filter
	for i := range count {
		name := fmt.Sprintf("sensors/%05d/temperature", i)
		values = append(values, &packet.Publish{Topic: []byte(name), Payload: []byte(name), QoS: 1, ID: uint16(i + 1), Retain: true})
		filters = append(filters, packet.Filter{Pattern: name, Options: 1})
	}
	for page := range slices.Chunk(values, 1000) {
		writer.send(page...)
		for range page {
			writer.expect(packet.PUBACK)
		}
	}
	wide := []packet.Filter{{Pattern: "sensors/+/temperature", Options: 1}}
	for _, c := range []struct {
		request packet.Connect
		filters []packet.Filter
	}{{clean(packet.V311), wide}, {stored(packet.V311, "wide"), wide}, {stored(packet.V5, "many"), filters}} {
		reader := connect(t, address, c.request)
		if slices.ContainsFunc(reader.ask(c.filters...), packet.Reason.Failed) {
			t.Fatal("a subscription is refused")
		}
		for _, filter := range filters {
			m := reader.expectMessage(filter.Pattern)
			if !m.Retain || m.QoS != 1 {
				t.Fatalf("a value comes as %+v", m)
			}
			reader.send(&packet.Ack{Type: packet.PUBACK, ID: m.ID})
		}
	}
}

func TestAShareGivesWhatOneMemberLeftToAnother(t *testing.T) {
	t.Parallel()
	_, address := start(t, broker.Config{})
	const share = "$share/workers/jobs/+"
	connect(t, address, stored(packet.V311, "steady")).subscribe(share, 1).leave()
	flaky := connect(t, address, clean(packet.V5)).subscribe(share, 1)
	connect(t, address, clean(packet.V5)).publish("jobs/1", "job")
	flaky.expectMessage("job")
	must(t, flaky.conn.Close())
	connect(t, address, stored(packet.V311, "steady")).expectMessage("job")
}

// FuzzOpening covers what a client can reach before it has logged in. Package packet fuzzes every decoder.
func FuzzOpening(f *testing.F) {
	request := as("ann", stored(packet.V5, "a"))
	request.Will = message("will", "gone", 1)
	fuzztest.Bytes(f, func(t *testing.T, input []byte) {
		opening := mqtt.Opening(input)
		if opening.Complete && (opening.Err != nil || !strings.Contains(string(input), string(opening.Secret))) {
			t.Errorf("the opening is %+v", opening)
		}
		if opening.Err == nil {
			return
		}
		refusal := opening.Refusal(opening.Err)
		if frame, size, _ := packet.Split(refusal, packet.MaxBytes); size != len(refusal) || size > 0 && frame.Type != packet.CONNACK {
			t.Errorf("the refusal is %x", refusal)
		}
	}, request.Append(nil), new(clean(packet.V31)).Append(nil))
}
