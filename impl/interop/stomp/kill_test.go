package stomp

import (
	"testing"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
)

// leaveWork leaves a durable subscription with one message acknowledged, one held and one waiting,
// and a transaction open.
func leaveWork(t *testing.T, address string) {
	p, sender := connect(t, address), connect(t, address)
	subscribe(p)
	for _, body := range []string{"done", "held", "waiting"} {
		sender.request("SEND", body, "destination:/topic/work", "persistent:true")
	}
	p.send("ACK", "", "id:"+p.expectMessage("done").Get("ack"))
	p.expectMessage("held")
	sender.send("BEGIN", "", "transaction:open")
	sender.send("SEND", "uncommitted", "destination:/topic/work", "persistent:true", "transaction:open")
	// This is synced after the ACK, which the broker has acted on.
	sender.request("SEND", "last", "destination:/topic/work", "persistent:true")
}

func subscribe(p *peer) {
	p.request("SUBSCRIBE", "", "id:w", "destination:/topic/work", "durable:true", "auto-delete:false", "ack:client", "prefetch-count:1")
}

func expectWork(t *testing.T, address string) {
	connect(t, address).request("SEND", "afterwards", "destination:/topic/work")
	p := connect(t, address)
	subscribe(p)
	p.send("ACK", "", "id:"+p.expectMessage("held", "redelivered:true").Get("ack"))
	for _, body := range []string{"waiting", "last", "afterwards"} {
		p.send("ACK", "", "id:"+p.expectMessage(body).Get("ack"))
	}
}

func TestADurableSubscriptionSurvivesAKill(t *testing.T) {
	t.Parallel()
	b := brokertest.StartProcess(t, broker.Config{Grace: -1})
	leaveWork(t, b.STOMP)
	b.Kill()
	b.Start()
	expectWork(t, b.STOMP)
}

func TestAnyMemberServesThroughAFailover(t *testing.T) {
	t.Parallel()
	c := brokertest.StartCluster(t, broker.Config{Grace: -1})
	leaveWork(t, c.Follower().STOMP)
	c.Leader().Kill()
	expectWork(t, c.Follower().STOMP)
}
