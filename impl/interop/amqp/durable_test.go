package amqp

import (
	"bytes"
	"crypto/rand"
	"path/filepath"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
	"example.com/tandem/impl/client"
)

// furnish declares things that are durable and things that are not, and leaves messages in them.
func furnish(p *peer) {
	t := p.t
	p.exchange("orders", "topic", amqp.Table{"alternate-exchange": "amq.fanout"})
	p.queue("work", amqp.Table{"x-dead-letter-exchange": "orders", "x-dead-letter-routing-key": "failed", "x-max-length-bytes": 22})
	check(t, p.QueueBind("work", "new.#", "orders", false, nil))
	p.bound("work2", "orders", "unbound", nil)
	check(t, p.QueueUnbind("work2", "unbound", "orders", nil))
	p.bound("rest", "amq.fanout", "", nil)
	p.bound("prices", "amq.topic", "prices.*", nil)
	check(t, p.ExchangeDeclare("fleeting", "fanout", false, false, false, false, nil))
	check(t, p.QueueBind("work", "", "fleeting", false, nil))
	_, err := p.QueueDeclare("fleeting", false, false, false, false, nil)
	check(t, err)
	for _, body := range []string{"acked", "held", "waiting"} {
		equal(t, "the confirm", p.confirmed("orders", "new.eu", persistent(body)), true)
	}
	check(t, p.get("work").Ack(false))
	p.get("work")
	equal(t, "waiting", p.waiting("work"), 1)
}

// inspect checks that what was durable has survived, and nothing else.
func inspect(p *peer, nativeAddress string) {
	t := p.t
	equal(t, "whether anything transient is left", p.hasQueue("fleeting") || p.hasExchange("fleeting"), false)
	held := p.get("work")
	if string(held.Body) != "held" || !held.Redelivered || held.Exchange != "orders" || held.RoutingKey != "new.eu" {
		t.Errorf("the first message is %+v", held)
	}
	p.send("orders", "new.us", "fills the queue")
	p.holds("work", "waiting", "fills the queue")
	p.send("orders", "unbound", "stray")
	p.holds("work2")
	check(t, held.Reject(false))
	equal(t, "the dead letter's key", receives(t, p.consume("rest", nil), "stray", "held").RoutingKey, "failed")

	native, err := client.Connect(within(t), nativeAddress)
	check(t, err)
	check(t, native.PublishText(within(t), "prices/eur", "plain"))
	receives(t, p.consume("prices", nil), "plain")
	check(t, native.Close(within(t)))
}

func TestWhatIsDurableSurvivesAKill(t *testing.T) {
	t.Parallel()
	process := brokertest.StartProcess(t, broker.Config{Grace: -1})
	furnish(dial(t, "amqp://"+process.AMQP))
	process.Kill()
	process.Start()
	inspect(dial(t, "amqp://"+process.AMQP), process.Native)
}

func TestAnyMemberServesThroughAFailover(t *testing.T) {
	t.Parallel()
	cluster := brokertest.StartCluster(t, broker.Config{})
	follower := cluster.Follower()
	p := dial(t, "amqp://"+follower.AMQP)
	furnish(p)
	cluster.Leader().Kill()
	_ = next(t, p.closed)
	follower = cluster.Follower()
	inspect(dial(t, "amqp://"+follower.AMQP), follower.Native)
}

func TestABackupHasExchangesAndBindings(t *testing.T) {
	s := start(t, broker.Config{Data: t.TempDir()})
	furnish(s.dial())
	var backup bytes.Buffer
	check(t, client.Backup(within(t), s.Address(), &backup))
	data := filepath.Join(t.TempDir(), "restored")
	check(t, broker.Restore(within(t), data, &backup))
	restored := startAnother(t, broker.Config{Data: data})
	inspect(restored.dial(), restored.Address())
}

func TestAStoppingBrokerSaysSo(t *testing.T) {
	s := start(t, broker.Config{})
	p := s.dial()
	check(t, s.Close(within(t)))
	p.closes(amqp.ConnectionForced, "CONNECTION_FORCED")
}

func TestAFullDiskBlocksPublishersAndLosesNothing(t *testing.T) {
	const messages = 200
	s := start(t, broker.Config{Limits: broker.Limits{InMemoryBytes: 32 << 20}})
	publisher, consumer := s.dial(), s.dial()
	publisher.queue("q", nil)
	notices, confirms := publisher.connection.NotifyBlocked(make(chan amqp.Blocking, 4*messages)), publisher.NotifyPublish(make(chan amqp.Confirmation, messages))
	check(t, publisher.Confirm(false))
	go func() {
		for i := range messages {
			m := amqp.Publishing{DeliveryMode: amqp.Persistent, Priority: uint8(i), Body: make([]byte, 160<<10)}
			_, _ = rand.Read(m.Body) // The disk compresses what it can.
			if err := publisher.PublishWithContext(t.Context(), "", "q", false, false, m); err != nil {
				t.Error(err)
				return
			}
		}
	}()
	equal(t, "the notice", next(t, notices), amqp.Blocking{Active: true, Reason: "low on disk"})

	deliveries := consumer.consume("q", nil)
	for i := range messages {
		d := next(t, deliveries)
		equal(t, "the message's number", int(d.Priority), i)
		check(t, d.Ack(false))
		equal(t, "the confirm", next(t, confirms).Ack, true)
	}
	equal(t, "whether the publisher is still blocked", next(t, notices).Active, false)
}
