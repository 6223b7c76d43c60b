package mqtt

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-zeromq/zmq4"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/status"
)

func statusOf(t *testing.T, b *broker.Broker) broker.Status {
	t.Helper()
	found, err := b.Status(deadline(t), 100)
	must(t, err)
	return found
}

func TestOneSpaceOfTopicsInEveryMode(t *testing.T) {
	t.Parallel()
	for _, mode := range []broker.Mode{broker.Routing, broker.Direct, broker.Overlay} {
		t.Run(mode.String(), func(t *testing.T) {
			t.Parallel()
			b, address := start(t, broker.Config{Mode: mode, Stock: broker.Stock{XPub: brokertest.AnyPort[0], Pull: brokertest.AnyPort[0]}})
			ctx, c := deadline(t), native(t, b.Address())
			must(t, c.Register(ctx, "a/native"))

			// The first message after a SUBACK must come, even from a publisher that sends directly.
			live, kept := connect(t, address, clean(packet.V311)).subscribe("a/+", 0), connect(t, address, stored(packet.V5, "kept")).subscribe("a/+", 1)
			must(t, c.Publish(ctx, "a/native", []byte("from native")))
			live.expectMessage("from native")
			kept.expectMessage("from native")

			push, sub := zmq4.NewPush(ctx), zmq4.NewSub(ctx)
			defer func() { _, _ = push.Close(), sub.Close() }()
			must(t, push.Dial(b.Stock().Pull))
			must(t, push.SendMulti(zmq4.NewMsgFromString([]string{"a/stock", "from ZeroMQ"})))
			live.expectMessage("from ZeroMQ")
			kept.expectMessage("from ZeroMQ")

			must(t, sub.Dial(b.Stock().XPub))
			must(t, sub.SetOption(zmq4.OptionSubscribe, "b/"))
			eventually(t, "the SUB socket subscribed", func() bool {
				return slices.ContainsFunc(statusOf(t, b).Peers, func(p status.Peer) bool { return p.Kind == "xpub" && p.Subscriptions > 0 })
			})
			subscription, err := c.Subscribe(ctx, "b/#")
			must(t, err)
			for qos := range uint8(3) {
				live.send(message("b/mqtt", "from MQTT", qos))
				m, err := subscription.Receive(ctx)
				must(t, err)
				frames, err := sub.Recv()
				must(t, err)
				if m.Text() != "from MQTT" || len(frames.Frames) != 2 || string(frames.Frames[1]) != "from MQTT" {
					t.Errorf("at QoS %d, the subscribers get %q and %q", qos, m.Payload, frames.Frames)
				}
			}
		})
	}
}

func TestRetainedValuesAndQueuesAreShared(t *testing.T) {
	t.Parallel()
	b, address := start(t, broker.Config{})
	ctx, c := deadline(t), native(t, b.Address())
	_, err := c.CreateQueue(ctx, client.QueueConfig{Name: "all", Bindings: []client.Binding{{Filter: client.Filter{Pattern: "up"}}}})
	must(t, err)
	_, err = c.PublishConfirmed(ctx, client.Message{Topic: "down", Payload: []byte("setting"), Retain: true})
	must(t, err)
	p := connect(t, address, clean(packet.V311)).subscribe("down", 0)
	if m := p.expectMessage("setting"); !m.Retain {
		t.Error("a value does not have the retain flag")
	}
	state := message("up", "state", 1)
	state.Retain = true
	p.send(state)
	p.expectAck(packet.PUBACK, 1, packet.Success)
	if info, err := c.Queue(ctx, "all"); err != nil || info.Messages != 1 {
		t.Errorf("after the PUBACK, the queue has %d messages, and the error is %v", info.Messages, err)
	}
	subscription, err := c.Subscribe(ctx, "up")
	must(t, err)
	if m, err := subscription.Receive(ctx); err != nil || !m.Retained || m.Text() != "state" {
		t.Errorf("a native subscriber gets %+v, %v", m, err)
	}
}

func TestOperatorsSeeClientsAndSessions(t *testing.T) {
	t.Parallel()
	b, address := start(t, broker.Config{HTTP: brokertest.AnyPort[0]})
	connect(t, address, stored(packet.V311, "meter")).subscribe("tariff", 1).leave()
	office := connect(t, address, packet.Connect{Version: packet.V5, ClientID: "office"}).subscribe("readings/#", 0)
	office.publish("tariff", "7")
	office.send(message("readings/1", "3", 0))
	office.expectMessage("3")

	found := statusOf(t, b)
	if !slices.ContainsFunc(found.Peers, func(p status.Peer) bool {
		return p.Kind == "mqtt" && p.Name == "office" && p.Published == 2 && p.Delivered == 1
	}) {
		t.Errorf("the peers are %+v", found.Peers)
	}
	section := found.Sections[slices.IndexFunc(found.Sections, func(s status.Section) bool { return s.Name == "mqtt" })]
	if want := status.Row("meter", "", "away", 1, 1, 0); len(section.Rows) != 1 || !slices.Equal(section.Rows[0], want) {
		t.Errorf("the sessions are %q, want %q", section.Rows, want)
	}

	diagnosis, err := native(t, b.Address()).Why(deadline(t), client.Filter{Pattern: "Tariff"})
	must(t, err)
	if !slices.ContainsFunc(diagnosis.Findings, func(f status.Finding) bool { return strings.Contains(string(f.Detail), `"tariff"`) }) {
		t.Errorf("the diagnosis does not name the topic that an MQTT client publishes on: %+v", diagnosis)
	}

	request, err := http.NewRequestWithContext(deadline(t), http.MethodGet, "http://"+brokertest.HostPort([]string{b.HTTPAddress()})+"/metrics", nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	metrics, err := io.ReadAll(response.Body)
	must(t, err)
	for _, want := range []string{"tandem_mqtt_clients 1\n", "tandem_mqtt_absent_sessions 1\n", "tandem_mqtt_backlog_messages 1\n", "tandem_mqtt_missed_total 0\n"} {
		if !strings.Contains(string(metrics), want) {
			t.Errorf("the metrics lack %q", want)
		}
	}
}
