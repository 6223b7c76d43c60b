package pubsub

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2"
	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"github.com/googleapis/gax-go/v2/apierror"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"example.com/tandem/impl/broker"
)

// publishMany uses the library, and returns the messages' data by their IDs.
func (p *peer) publishMany(count int, key func(int) string) map[string]string {
	publisher := p.library.Publisher(orders)
	defer publisher.Stop()
	publisher.EnableMessageOrdering, publisher.PublishSettings.EnableCompression = true, true
	var results []*pubsub.PublishResult
	for i := range count {
		results = append(results, publisher.Publish(p.ctx, &pubsub.Message{Data: []byte(strconv.Itoa(i)), OrderingKey: key(i)}))
	}
	sent := map[string]string{}
	for i, result := range results {
		id, err := result.Get(p.ctx)
		p.ok(nil, err)
		sent[id] = strconv.Itoa(i)
	}
	p.equal(len(sent), count)
	return sent
}

func noKey(int) string { return "" }

// receive uses the library until the handler, which is called under a lock, reports that it is done.
func (p *peer) receive(handle func(*pubsub.Message) (done bool)) {
	p.t.Helper()
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	var mu sync.Mutex
	err := p.library.Subscriber(billing).Receive(ctx, func(_ context.Context, m *pubsub.Message) {
		mu.Lock()
		defer mu.Unlock()
		if handle(m) {
			cancel()
		}
	})
	p.ok(nil, err)
	p.ok(nil, p.ctx.Err())
}

func TestTheLibraryPublishesAndReceives(t *testing.T) {
	p := startWith(t, nil)
	sent, got := p.publishMany(3000, noKey), map[string]string{}
	p.receive(func(m *pubsub.Message) bool {
		got[m.ID] = string(m.Data)
		m.Ack()
		return len(got) == len(sent)
	})
	p.equal(got, sent)
	native := p.native()
	p.eventually(func() bool { return must(native.Queue(p.ctx, billing)).Messages == 0 })
}

func TestAnyConnectionSettlesADelivery(t *testing.T) {
	p := startWith(t, nil)
	began := time.Now()
	ids := p.publish(orders, "one two three")
	first := dial(t, p.address)
	received := first.expect(billing, "one two three")
	p.ok(nil, first.library.Close())
	m := received[0].Message
	p.equal([]any{m.MessageId, m.Attributes, m.PublishTime.AsTime().Sub(began).Abs() < patience, received[0].DeliveryAttempt},
		[]any{ids[0], map[string]string{"word": "one"}, true, int32(0)})

	p.ok(p.ack(billing, received[0]))
	p.ok(p.ack(billing, received[0]))
	p.ok(p.modify(billing, 0, received[1]))
	p.expect(billing, "two")
	modified := time.Now()
	p.ok(p.modify(billing, 1, received[2]))
	p.expect(billing, "three")
	p.equal(time.Since(modified) >= time.Second, true)
	p.drain(billing, "")

	p.refused(codes.InvalidArgument)(p.modify(billing, 601, received[0]))
	p.refused(codes.InvalidArgument)(p.modify(billing, -1, received[0]))
	p.refused(codes.InvalidArgument)(p.ack(billing))
	p.refused(codes.InvalidArgument)(p.ack(billing, &pb.ReceivedMessage{AckId: "nonsense"}))
	p.refused(codes.InvalidArgument)(p.Pull(p.ctx, &pb.PullRequest{Subscription: billing}))
}

func TestALateAckStillCounts(t *testing.T) {
	p := startWith(t, nil)
	p.publish(orders, "slow")
	late := p.expect(billing, "slow")
	p.ok(p.modify(billing, 0, late...))
	p.ok(p.ack(billing, late...))
	p.drain(billing, "")
}

func TestFlowControl(t *testing.T) {
	for name, limit := range map[string]*pb.StreamingPullRequest{"messages": {MaxOutstandingMessages: 2}, "bytes": {MaxOutstandingBytes: 20}} {
		t.Run(name, func(t *testing.T) {
			p := startWith(t, nil)
			p.publish(orders, "m1 m2 m3 m4") // Each has 14 bytes, with its attribute.
			stream := p.stream(limit)
			held := p.take(stream, 2)
			p.equal(wordsOf(held), "m1 m2")
			p.expect(billing, "m3")
			p.ok(nil, stream.Send(&pb.StreamingPullRequest{AckIds: ackIDs(held[0])}))
			p.equal(wordsOf(p.take(stream, 1)), "m4")
			p.ok(nil, stream.Send(&pb.StreamingPullRequest{ModifyDeadlineAckIds: ackIDs(held[1]), ModifyDeadlineSeconds: []int32{0}}))
			p.equal(wordsOf(p.take(stream, 1)), "m2")
		})
	}
}

func TestStreamRules(t *testing.T) {
	p := startWith(t, &pb.Subscription{EnableMessageOrdering: true})
	p.refused(codes.InvalidArgument)(p.stream(&pb.StreamingPullRequest{StreamAckDeadlineSeconds: 5}).Recv())
	p.refused(codes.NotFound)(p.stream(&pb.StreamingPullRequest{Subscription: subscriptionName("missing")}).Recv())
	for _, bad := range []*pb.StreamingPullRequest{{MaxOutstandingMessages: 1}, {ModifyDeadlineSeconds: []int32{1}}, {AckIds: []string{"?"}}} {
		stream := p.stream(nil)
		p.ok(nil, stream.Send(bad))
		p.refused(codes.InvalidArgument)(stream.Recv())
	}
	stream := p.stream(&pb.StreamingPullRequest{ProtocolVersion: 1})
	p.ok(nil, stream.Send(&pb.StreamingPullRequest{}))
	p.equal(must(stream.Recv()).SubscriptionProperties.MessageOrderingEnabled, true)
}

func TestAStreamThatIsNotReadDelaysNoOtherCall(t *testing.T) {
	p := startWith(t, nil)
	p.subscribe(subscriptionName("bystander"), orders, nil)
	p.stream(nil)
	for range 24 {
		p.ok(p.Publish(p.ctx, &pb.PublishRequest{Topic: orders, Messages: []*pb.PubsubMessage{{Data: make([]byte, 1<<20)}}}))
		p.ok(p.ack(subscriptionName("bystander"), p.pull(subscriptionName("bystander"), 1)...))
	}
}

func TestFilters(t *testing.T) {
	p := startWith(t, &pb.Subscription{Filter: `hasPrefix(attributes.word, "m") AND NOT attributes.word = "mud"`})
	p.publish(orders, "milk tea mud mango")
	p.drain(billing, "milk mango")
}

func TestAKeyWaitsAndComesAgainInOrder(t *testing.T) {
	p := startWith(t, &pb.Subscription{EnableMessageOrdering: true})
	p.publish(orders, "a:1 a:2 a:3")
	stream := p.stream(&pb.StreamingPullRequest{MaxOutstandingMessages: 3})
	received := p.take(stream, 3)
	p.publish(orders, "a:4 b:1")
	p.expect(billing, "b:1")
	p.ok(p.ack(billing, received[0], received[2]))
	p.equal(wordsOf(append(received, p.take(stream, 1)...)), "a:1 a:2 a:3 a:4")
	p.ok(p.modify(billing, 0, received[1]))
	p.equal(wordsOf(p.take(stream, 3)), "a:2 a:3 a:4")
}

func TestWithoutOrderingAKeyHoldsNothingUp(t *testing.T) {
	p := startWith(t, nil)
	p.publish(orders, "a:1 a:2")
	p.expect(billing, "a:1")
	p.equal(p.expect(billing, "a:2")[0].Message.OrderingKey, "a")
}

func TestTheLibraryKeepsOrderAcrossANack(t *testing.T) {
	p := startWith(t, &pb.Subscription{EnableMessageOrdering: true})
	const count, keys = 600, 3
	p.publishMany(count, func(i int) string { return fmt.Sprint(i % keys) })
	handled, nacked := make([]int, keys), false
	p.receive(func(m *pubsub.Message) bool {
		switch i := must(strconv.Atoi(string(m.Data))); {
		case i == 100 && !nacked:
			nacked = true
			m.Nack()
			return false
		case i/keys == handled[i%keys]: // Whatever followed the nack must come again after it.
			handled[i%keys]++
		}
		m.Ack()
		return handled[0]+handled[1]+handled[2] == count
	})
}

func TestExactlyOnce(t *testing.T) {
	p := startWith(t, &pb.Subscription{EnableExactlyOnceDelivery: true, EnableMessageOrdering: true})
	failures := func(_ any, err error) map[string]string {
		p.refused(codes.InvalidArgument)(nil, err)
		parsed, _ := apierror.FromError(err)
		return parsed.Metadata()
	}
	p.publish(orders, "k:1 k:2")
	stream := p.stream(nil)
	stale := p.take(stream, 2)
	p.equal(failures(p.ack(billing, stale[1])), map[string]string{stale[1].AckId: "TRANSIENT_FAILURE_UNORDERED_ACK_ID"})
	p.ok(p.modify(billing, 0, stale[0]))
	p.equal(failures(p.ack(billing, stale[0])), map[string]string{stale[0].AckId: "PERMANENT_FAILURE_INVALID_ACK_ID"})

	fresh := p.take(stream, 2)
	p.ok(nil, stream.Send(&pb.StreamingPullRequest{AckIds: ackIDs(stale[0], fresh[0]), ModifyDeadlineAckIds: ackIDs(fresh[1]), ModifyDeadlineSeconds: []int32{30}}))
	p.equal(must(stream.Recv()), &pb.StreamingPullResponse{
		AcknowledgeConfirmation:       &pb.StreamingPullResponse_AcknowledgeConfirmation{AckIds: ackIDs(fresh[0]), InvalidAckIds: ackIDs(stale[0])},
		ModifyAckDeadlineConfirmation: &pb.StreamingPullResponse_ModifyAckDeadlineConfirmation{AckIds: ackIDs(fresh[1])},
		SubscriptionProperties:        &pb.StreamingPullResponse_SubscriptionProperties{ExactlyOnceDeliveryEnabled: true, MessageOrderingEnabled: true},
	})
	p.ok(p.ack(billing, fresh...))
}

func TestTheLibraryConfirmsExactlyOnceAcks(t *testing.T) {
	p := startWith(t, &pb.Subscription{EnableExactlyOnceDelivery: true})
	sent := p.publishMany(200, noKey)
	var results []*pubsub.AckResult
	p.receive(func(m *pubsub.Message) bool {
		results = append(results, m.AckWithResult())
		delete(sent, m.ID)
		return len(sent) == 0
	})
	p.equal(len(results), 200)
	for _, result := range results {
		p.equal(must(result.Get(p.ctx)), pubsub.AcknowledgeStatusSuccess)
	}
}

func TestARetryPolicyBacksOff(t *testing.T) {
	const backoff = 200 * time.Millisecond
	p := startWith(t, &pb.Subscription{RetryPolicy: &pb.RetryPolicy{MinimumBackoff: durationpb.New(backoff)}})
	p.publish(orders, "again")
	received := p.expect(billing, "again")
	for _, wait := range []time.Duration{backoff, 2 * backoff} {
		nacked := time.Now()
		p.ok(p.modify(billing, 0, received...))
		received = p.expect(billing, "again")
		p.equal(time.Since(nacked) >= wait, true)
	}
}

func TestDeadLetters(t *testing.T) {
	p := start(t, broker.Config{})
	dead, audit := topicName("dead"), subscriptionName("audit")
	policy := &pb.DeadLetterPolicy{DeadLetterTopic: dead}
	p.topic(orders)
	p.refused(codes.NotFound)(p.CreateSubscription(p.ctx, &pb.Subscription{Name: billing, Topic: orders, DeadLetterPolicy: policy}))
	p.topic(dead)
	p.subscribe(audit, dead, nil)
	p.subscribe(billing, orders, &pb.Subscription{DeadLetterPolicy: policy})
	p.publish(orders, "poison")
	var published time.Time
	for attempt := range int32(5) {
		received := p.expect(billing, "poison")
		p.equal(received[0].DeliveryAttempt, attempt+1)
		published = received[0].Message.PublishTime.AsTime()
		p.ok(p.modify(billing, 0, received...))
	}
	p.equal(p.expect(audit, "poison")[0].Message.Attributes, map[string]string{
		"word": "poison", "CloudPubSubDeadLetterSourceDeliveryCount": "5", "CloudPubSubDeadLetterSourceSubscription": "billing",
		"CloudPubSubDeadLetterSourceSubscriptionProject": "shop",
		"CloudPubSubDeadLetterSourceTopicPublishTime":    published.Format("2006-01-02T15:04:05.000") + "+00:00",
	})
	p.drain(billing, "")
}

func TestManyPullsAtOnceShareTheMessages(t *testing.T) {
	p := startWith(t, nil)
	const count = 100
	var pulls sync.WaitGroup
	var total atomic.Int64
	for range count {
		pulls.Go(func() {
			response := &pb.PullResponse{}
			for err := error(nil); err == nil && len(response.ReceivedMessages) == 0; {
				response, err = p.Pull(p.ctx, &pb.PullRequest{Subscription: billing, MaxMessages: 1})
			}
			number, _ := strconv.Atoi(strings.TrimSpace(wordsOf(response.GetReceivedMessages())))
			total.Add(int64(number))
		})
	}
	p.publishMany(count, noKey)
	pulls.Wait()
	p.equal(total.Load(), int64(count*(count-1)/2))
}
