package mqtt

import (
	"testing"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
	"example.com/tandem/model/gateway/mqtt/packet"
)

// survive leaves exchanges at every stage, and a will. After a failure, which returns where to
// connect next, it takes them all to their ends.
func survive(t *testing.T, address string, fail func() string) {
	ack := func(kind packet.Type, id uint16) *packet.Ack { return &packet.Ack{Type: kind, ID: id} }
	exactlyOnce := func(id uint16, payload string) *packet.Publish {
		return &packet.Publish{Topic: []byte("a"), QoS: 2, ID: id, Payload: []byte(payload)}
	}
	reader := connect(t, address, stored(packet.V311, "reader")).subscribe("a", 2)
	connect(t, address, stored(packet.V5, "watcher")).subscribe("will", 1).leave()
	doomed := clean(packet.V311)
	doomed.Will = message("will", "gone", 1)
	connect(t, address, doomed)
	writer := connect(t, address, stored(packet.V5, "writer"))
	writer.send(exactlyOnce(7, "released"), exactlyOnce(8, "unanswered"))
	writer.expectAck(packet.PUBREC, 7, packet.Success)
	writer.expectAck(packet.PUBREC, 8, packet.Success)
	writer.publish("a", "at least once")
	released, unanswered, once := reader.expectMessage("released"), reader.expectMessage("unanswered"), reader.expectMessage("at least once")
	reader.send(ack(packet.PUBREC, released.ID))
	reader.expectAck(packet.PUBREL, released.ID, packet.Success)

	address = fail()

	writer, reader = connect(t, address, stored(packet.V5, "writer")), connect(t, address, stored(packet.V311, "reader"))
	if !writer.connack.SessionPresent || !reader.connack.SessionPresent {
		t.Fatal("a session has gone")
	}
	repeat := exactlyOnce(8, "unanswered")
	repeat.Duplicate = true
	writer.send(repeat, ack(packet.PUBREL, 7))
	writer.expectAck(packet.PUBREC, 8, packet.Success)
	writer.expectAck(packet.PUBCOMP, 7, packet.Success)
	writer.publish("a", "last")
	reader.expectAck(packet.PUBREL, released.ID, packet.Success)
	for _, before := range []packet.Publish{unanswered, once} {
		if m := reader.expectMessage(string(before.Payload)); m.ID != before.ID || m.QoS != before.QoS || !m.Duplicate {
			t.Errorf("%+v is sent again as %+v", before, m)
		}
	}
	if reader.expectMessage("last").Duplicate {
		t.Error("a new message is marked as a duplicate")
	}
	connect(t, address, stored(packet.V5, "watcher")).expectMessage("gone")
}

func TestSessionsSurviveAKill(t *testing.T) {
	t.Parallel()
	b := brokertest.StartProcess(t, broker.Config{})
	survive(t, b.MQTT, func() string {
		b.Kill()
		b.Start()
		return b.MQTT
	})
}

func TestSessionsSurviveAFailoverAndComeBackOnAnyMember(t *testing.T) {
	t.Parallel()
	cluster := brokertest.StartCluster(t, broker.Config{})
	survive(t, cluster.Follower().MQTT, func() string {
		cluster.Leader().Kill()
		return cluster.Follower().MQTT
	})
}
