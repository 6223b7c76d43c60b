package pubsub

import (
	"strconv"
	"testing"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/tandem/impl/broker"
)

func (p *peer) seekTo(subscription string, at *timestamppb.Timestamp) {
	p.t.Helper()
	p.ok(p.Seek(p.ctx, &pb.SeekRequest{Subscription: subscription, Target: &pb.SeekRequest_Time{Time: at}}))
}

func (p *peer) restore(subscription, snapshot string) (any, error) {
	return p.Seek(p.ctx, &pb.SeekRequest{Subscription: subscription, Target: &pb.SeekRequest_Snapshot{Snapshot: snapshot}})
}

func TestSnapshots(t *testing.T) {
	p := startWith(t, nil)
	name, admin := snapshotName("before"), p.library.SubscriptionAdminClient
	p.publish(orders, "one two three")
	first := p.expect(billing, "one two three")
	p.ok(p.ack(billing, first[1]))
	made := must(admin.CreateSnapshot(p.ctx, &pb.CreateSnapshotRequest{Name: name, Subscription: billing}))
	p.equal(made, &pb.Snapshot{Name: name, Topic: orders, ExpireTime: timestamppb.New(first[0].Message.PublishTime.AsTime().Add(7 * day))})
	p.refused(codes.AlreadyExists)(admin.CreateSnapshot(p.ctx, &pb.CreateSnapshotRequest{Name: name, Subscription: billing}))
	p.ok(p.ack(billing, first...))
	p.publish(orders, "four")

	p.ok(p.restore(billing, name))
	p.ok(p.ack(billing, first...))
	again := p.expect(billing, "one three four")
	p.equal(again[0].Message, first[0].Message)
	p.drain(billing, "")

	later := subscriptionName("later")
	p.subscribe(later, orders, &pb.Subscription{Filter: `attributes.word != "three"`})
	p.ok(p.restore(later, name))
	p.drain(later, "one four marker")

	p.topic(topicName("other"))
	p.subscribe(subscriptionName("other"), topicName("other"), nil)
	p.refused(codes.FailedPrecondition)(p.restore(subscriptionName("other"), name))

	made.Labels = map[string]string{"release": "7"}
	p.equal(must(admin.UpdateSnapshot(p.ctx, &pb.UpdateSnapshotRequest{Snapshot: made, UpdateMask: mask("labels")})), made)
	p.equal(must(p.ListSnapshots(p.ctx, &pb.ListSnapshotsRequest{Project: project})), &pb.ListSnapshotsResponse{Snapshots: []*pb.Snapshot{made}})
	p.equal(must(p.ListTopicSnapshots(p.ctx, &pb.ListTopicSnapshotsRequest{Topic: orders})).Snapshots, []string{name})
	p.ok(nil, admin.DeleteSnapshot(p.ctx, &pb.DeleteSnapshotRequest{Snapshot: name}))
	p.refused(codes.NotFound)(p.restore(billing, name))
}

func TestSeekToATime(t *testing.T) {
	p := startWith(t, &pb.Subscription{RetainAckedMessages: true})
	plain := subscriptionName("plain")
	p.subscribe(plain, orders, nil)
	p.publish(orders, "one two three")
	received := p.expect(billing, "one two three")
	p.ok(p.ack(billing, received...))
	at := func(i int) *timestamppb.Timestamp { return received[i].Message.PublishTime }

	stream := p.stream(nil)
	p.ok(stream.Header())
	p.seekTo(billing, at(1))
	p.equal(wordsOf(p.take(stream, 2)), "two three")
	p.seekTo(billing, at(0))
	p.equal(wordsOf(p.take(stream, 3)), "one two three")

	p.seekTo(plain, at(2))
	p.seekTo(plain, at(0))
	p.expect(plain, "three")
	p.publish(orders, "purged")
	p.seekTo(plain, timestamppb.New(time.Now().Add(time.Hour)))
	p.drain(plain, "")
}

func TestATopicsRetentionReachesBackBeforeASubscription(t *testing.T) {
	p := start(t, broker.Config{})
	p.topic(orders)
	p.subscribe(billing, orders, nil)
	p.publish(orders, "unretained")
	retaining := &pb.Topic{Name: orders, MessageRetentionDuration: durationpb.New(time.Hour)}
	p.ok(p.UpdateTopic(p.ctx, &pb.UpdateTopicRequest{Topic: retaining, UpdateMask: mask("message_retention_duration")}))
	p.publish(orders, "one two")
	later, past := subscriptionName("later"), timestamppb.New(time.Now().Add(-time.Hour))
	p.subscribe(later, orders, nil)
	p.equal(must(p.GetSubscription(p.ctx, &pb.GetSubscriptionRequest{Subscription: later})).TopicMessageRetentionDuration, retaining.MessageRetentionDuration)
	p.seekTo(later, past)
	p.expect(later, "one two")
	p.seekTo(billing, past)
	p.drain(billing, "unretained one two")
}

func TestASeekBesideAPublisherKeepsEachMessageOnceAndInOrder(t *testing.T) {
	p := startWith(t, &pb.Subscription{RetainAckedMessages: true, EnableMessageOrdering: true})
	const before, during = 1500, 100
	p.publishMany(before, func(int) string { return "k" })
	sought := make(chan error)
	go func() {
		_, err := p.Seek(p.ctx, &pb.SeekRequest{Subscription: billing, Target: &pb.SeekRequest_Time{Time: &timestamppb.Timestamp{}}})
		sought <- err
	}()
	p.publish(orders, numbered("k:%d", during))
	p.ok(nil, <-sought)
	var last uint64
	for _, m := range p.take(p.stream(nil), before+during) {
		id := must(strconv.ParseUint(m.Message.MessageId, 10, 64))
		p.equal(id > last, true)
		last = id
	}
	p.equal(must(p.native().Queue(p.ctx, billing)).Messages, int64(before+during))
}

func TestASeekThatDoesNotFitLeavesTheSubscriptionWorking(t *testing.T) {
	p := startWith(t, &pb.Subscription{RetainAckedMessages: true})
	p.publish(orders, "one two three")
	p.ok(p.ack(billing, p.pull(billing, 3)...))
	native := p.native()
	config := must(native.Queue(p.ctx, billing)).Config
	config.MaxMessages = 2
	p.ok(nil, native.UpdateQueue(p.ctx, config))
	p.refused(codes.ResourceExhausted)(p.Seek(p.ctx, &pb.SeekRequest{Subscription: billing, Target: &pb.SeekRequest_Time{Time: &timestamppb.Timestamp{}}}))
	p.ok(p.ack(billing, p.expect(billing, "one two")...))
	p.drain(billing, "")
}
