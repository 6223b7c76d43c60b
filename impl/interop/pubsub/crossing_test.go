package pubsub

import (
	"net"
	"strings"
	"testing"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"github.com/eclipse/paho.golang/paho"
	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
	"example.com/tandem/impl/client"
)

func TestNativeClientsShareTopicsAndQueues(t *testing.T) {
	p := start(t, broker.Config{})
	native := p.native()
	p.ok(native.CreateQueue(p.ctx, client.QueueConfig{Name: billing, Bindings: []client.Binding{{Filter: client.Filter{Pattern: orders}}}}))
	p.ok(native.PublishConfirmed(p.ctx, client.Message{Topic: orders, Payload: []byte("native"), ContentType: "text/plain", Attributes: map[string]string{"raw": "\xff"}}))
	received := p.expect(billing, "native")
	p.equal(received[0].Message.Attributes, map[string]string{"content-type": "text/plain", "raw": "\uFFFD"})
	p.ok(p.ack(billing, received...))

	p.publish(orders, "k:google")
	m := must(must(native.Consume(p.ctx, billing)).Receive(p.ctx))
	p.equal([]string{m.Topic, string(m.Payload), m.OrderingKey, m.Attributes["word"]}, []string{orders, "k:google", "k", "k:google"})

	p.ok(native.DeleteQueue(p.ctx, billing))
	p.equal(len(must(p.ListSubscriptions(p.ctx, &pb.ListSubscriptionsRequest{Project: project})).Subscriptions), 0)
	p.ok(p.GetTopic(p.ctx, &pb.GetTopicRequest{Topic: orders}))
}

func TestMQTTAndAMQPClientsShareThemToo(t *testing.T) {
	p := start(t, broker.Config{Gateways: broker.Gateways{MQTT: brokertest.AnyPort, AMQP: brokertest.AnyPort}})
	p.topic(orders)
	p.subscribe(billing, orders, nil)

	heard := make(chan string, 3)
	device := paho.NewClient(paho.ClientConfig{
		Conn: must(net.Dial("tcp", brokertest.HostPort(p.broker.Gateways().MQTT))),
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(r paho.PublishReceived) (bool, error) {
			heard <- string(r.Packet.Payload)
			return true, nil
		}},
	})
	p.ok(device.Connect(p.ctx, &paho.Connect{ClientID: "device", CleanStart: true, KeepAlive: 600}))
	defer func() { _ = device.Disconnect(&paho.Disconnect{}) }()
	p.ok(device.Publish(p.ctx, &paho.Publish{Topic: orders, QoS: 1, Payload: []byte("mqtt")}))
	p.expect(billing, "mqtt")

	connection := must(amqp.Dial("amqp://" + brokertest.HostPort(p.broker.Gateways().AMQP)))
	defer connection.Close()
	channel := must(connection.Channel())
	p.ok(nil, channel.PublishWithContext(p.ctx, "amq.topic", strings.ReplaceAll(orders, "/", "."), false, false, amqp.Publishing{Body: []byte("amqp")}))
	p.expect(billing, "amqp")

	p.ok(device.Subscribe(p.ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: orders, QoS: 1}}}))
	p.publish(orders, "google")
	p.eventually(func() bool { return len(heard) > 0 })
	p.equal(<-heard, "google")
	delivery, found, err := channel.Get(billing, true)
	p.equal([]any{string(delivery.Body), delivery.Headers["word"], found, err}, []any{"google", "google", true, nil})
}
