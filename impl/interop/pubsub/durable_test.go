package pubsub

import (
	"testing"

	"cloud.google.com/go/pubsub/v2"
	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
)

func TestEverythingSurvivesAKill(t *testing.T) {
	t.Parallel()
	process := brokertest.StartProcess(t, broker.Config{})
	p, once, snapshot := dial(t, process.PubSub), subscriptionName("once"), snapshotName("start")
	topic := must(p.CreateTopic(p.ctx, &pb.Topic{Name: orders, Labels: map[string]string{"a": "b"}}))
	schema := must(p.CreateSchema(p.ctx, &pb.CreateSchemaRequest{Parent: project, SchemaId: "order", Schema: avro}))
	settings := must(p.CreateSubscription(p.ctx, &pb.Subscription{
		Name: billing, Topic: orders, AckDeadlineSeconds: 600, Filter: "attributes:word", DeadLetterPolicy: &pb.DeadLetterPolicy{DeadLetterTopic: orders},
	}))
	p.subscribe(once, orders, &pb.Subscription{EnableExactlyOnceDelivery: true})
	p.ok(p.CreateSnapshot(p.ctx, &pb.CreateSnapshotRequest{Name: snapshot, Subscription: billing}))
	p.publish(orders, "acked held waiting")
	p.ok(p.ack(billing, p.expect(billing, "acked held")[0]))
	leased := p.expect(once, "acked held")
	p.ok(p.ack(once, leased[0]))

	process.Kill()
	process.Start()
	p = dial(t, process.PubSub)
	p.equal(must(p.GetTopic(p.ctx, &pb.GetTopicRequest{Topic: orders})), topic)
	p.equal(must(p.GetSchema(p.ctx, &pb.GetSchemaRequest{Name: schemaName})), schema)
	p.equal(must(p.GetSubscription(p.ctx, &pb.GetSubscriptionRequest{Subscription: billing})), settings)
	p.drain(billing, "held waiting")
	p.expect(once, "waiting marker") // The lease on "held" has yet to run out.
	p.refused(codes.InvalidArgument)(p.ack(once, leased[1]))
	p.ok(p.restore(billing, snapshot))
	p.expect(billing, "acked held waiting marker")
}

func TestAnyMemberServesAndTheLibraryRidesOutAFailover(t *testing.T) {
	t.Parallel()
	cluster := brokertest.StartCluster(t, broker.Config{})
	p := dial(t, cluster.Follower().PubSub)
	// On a busy machine the leader may change at any time.
	made := func(_ any, err error) bool { return err == nil || status.Code(err) == codes.AlreadyExists }
	p.eventually(func() bool { return made(p.CreateTopic(p.ctx, &pb.Topic{Name: orders})) })
	p.eventually(func() bool { return made(p.CreateSubscription(p.ctx, &pb.Subscription{Name: billing, Topic: orders})) })

	sent := p.publishMany(100, noKey)
	leader := cluster.Leader()
	leader.Kill()
	if leader.PubSub == p.address {
		leader.Start()
	}
	for id, data := range p.publishMany(100, noKey) {
		sent[id] = data
	}
	p.equal(len(sent), 200)
	p.receive(func(m *pubsub.Message) bool {
		delete(sent, m.ID)
		m.Ack()
		return len(sent) == 0
	})
}
