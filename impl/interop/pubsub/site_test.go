package pubsub

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2"
	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/waittest"
)

func TestMain(m *testing.M) {
	waittest.Overlap()
	brokertest.Main()
	os.Exit(m.Run())
}

const (
	// patience is how long a test may take, on a machine that may be busy.
	patience = 3 * time.Minute
	project  = "projects/shop"
)

func topicName(id string) string        { return project + "/topics/" + id }
func subscriptionName(id string) string { return project + "/subscriptions/" + id }
func snapshotName(id string) string     { return project + "/snapshots/" + id }

// Most tests need only one topic and one subscription.
var orders, billing = topicName("orders"), subscriptionName("billing")

// peer is one connection, with Google's library and its generated clients. The latter never retry.
type peer struct {
	pb.PublisherClient
	pb.SubscriberClient
	pb.SchemaServiceClient
	t       *testing.T
	ctx     context.Context
	address string
	conn    *grpc.ClientConn
	library *pubsub.Client
	// broker is nil if it is in another process.
	broker *broker.Broker
}

// start makes the test a parallel one, and runs a broker for it.
func start(t *testing.T, config broker.Config) *peer {
	t.Helper()
	t.Parallel()
	config.Gateways.PubSub = brokertest.AnyPort
	b := brokertest.Start(t, config)
	p := dial(t, brokertest.HostPort(b.Gateways().PubSub))
	p.broker = b
	return p
}

// startWith is start with the topic orders and the subscription billing, which has some settings.
func startWith(t *testing.T, settings *pb.Subscription) *peer {
	t.Helper()
	p := start(t, broker.Config{})
	p.topic(orders)
	p.subscribe(billing, orders, settings)
	return p
}

func dial(t *testing.T, address string, options ...grpc.DialOption) *peer {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	defaults := []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(16 << 20))}
	conn := must(grpc.NewClient("passthrough:///"+address, append(defaults, options...)...))
	library := must(pubsub.NewClient(ctx, "shop", option.WithGRPCConn(conn), option.WithoutAuthentication(), option.WithTelemetryDisabled()))
	t.Cleanup(func() { _ = library.Close() })
	return &peer{
		PublisherClient: pb.NewPublisherClient(conn), SubscriberClient: pb.NewSubscriberClient(conn), SchemaServiceClient: pb.NewSchemaServiceClient(conn),
		t: t, ctx: ctx, address: address, conn: conn, library: library,
	}
}

// as returns the same connection with a bearer token.
func (p *peer) as(token string) *peer {
	other := *p
	other.ctx = metadata.AppendToOutgoingContext(p.ctx, "authorization", "Bearer "+token)
	return &other
}

func (p *peer) native() *client.Client {
	c := must(client.Connect(p.ctx, p.broker.Address()))
	p.t.Cleanup(func() { _ = c.Close(context.Background()) })
	return c
}

// must is for setting up, where a failure is not what the test is about.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (p *peer) ok(_ any, err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// refused returns a check that a call fails with a code.
func (p *peer) refused(code codes.Code) func(any, error) {
	return func(_ any, err error) {
		p.t.Helper()
		if status.Code(err) != code {
			p.t.Errorf("got %v, want %v", err, code)
		}
	}
}

func (p *peer) equal(got, want any) {
	p.t.Helper()
	if message, ok := got.(proto.Message); ok && proto.Equal(message, want.(proto.Message)) || reflect.DeepEqual(got, want) {
		return
	}
	p.t.Fatalf("got  %.2000v\nwant %.2000v", got, want)
}

func (p *peer) eventually(condition func() bool) {
	p.t.Helper()
	for !condition() {
		select {
		case <-p.ctx.Done():
			p.t.Fatal("the condition never held")
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func mask(paths ...string) *fieldmaskpb.FieldMask { return &fieldmaskpb.FieldMask{Paths: paths} }

func (p *peer) topic(name string) {
	p.t.Helper()
	p.ok(p.CreateTopic(p.ctx, &pb.Topic{Name: name}))
}

func (p *peer) subscribe(name, topic string, settings *pb.Subscription) {
	p.t.Helper()
	request := &pb.Subscription{Name: name, Topic: topic, AckDeadlineSeconds: 600}
	proto.Merge(request, settings)
	p.ok(p.CreateSubscription(p.ctx, request))
}

// publish sends a message for each word. One such as "k:1" has the ordering key k.
func (p *peer) publish(topic, words string) (ids []string) {
	p.t.Helper()
	for word := range strings.FieldsSeq(words) {
		m := &pb.PubsubMessage{Data: []byte(word), Attributes: map[string]string{"word": word}}
		if key, _, keyed := strings.Cut(word, ":"); keyed {
			m.OrderingKey = key
		}
		response, err := p.Publish(p.ctx, &pb.PublishRequest{Topic: topic, Messages: []*pb.PubsubMessage{m}})
		p.ok(nil, err)
		ids = append(ids, response.MessageIds...)
	}
	return ids
}

// pull waits for so many messages.
func (p *peer) pull(subscription string, count int) (received []*pb.ReceivedMessage) {
	p.t.Helper()
	for len(received) < count {
		response, err := p.Pull(p.ctx, &pb.PullRequest{Subscription: subscription, MaxMessages: int32(count - len(received))})
		p.ok(nil, err)
		received = append(received, response.ReceivedMessages...)
	}
	return received
}

// expect pulls some words, in order.
func (p *peer) expect(subscription, words string) []*pb.ReceivedMessage {
	p.t.Helper()
	received := p.pull(subscription, len(strings.Fields(words)))
	p.equal(wordsOf(received), words)
	return received
}

// drain acknowledges some words, and shows that the subscription has nothing more for now. A
// marker that is published afterwards would come behind anything that it had.
func (p *peer) drain(subscription, words string) {
	p.t.Helper()
	p.publish(must(p.GetSubscription(p.ctx, &pb.GetSubscriptionRequest{Subscription: subscription})).Topic, "marker")
	p.ok(p.ack(subscription, p.expect(subscription, strings.TrimSpace(words+" marker"))...))
}

func wordsOf(received []*pb.ReceivedMessage) string {
	var words []string
	for _, m := range received {
		words = append(words, string(m.Message.Data))
	}
	return strings.Join(words, " ")
}

func ackIDs(received ...*pb.ReceivedMessage) (ids []string) {
	for _, m := range received {
		ids = append(ids, m.AckId)
	}
	return ids
}

func (p *peer) ack(subscription string, received ...*pb.ReceivedMessage) (any, error) {
	return p.Acknowledge(p.ctx, &pb.AcknowledgeRequest{Subscription: subscription, AckIds: ackIDs(received...)})
}

func (p *peer) modify(subscription string, seconds int32, received ...*pb.ReceivedMessage) (any, error) {
	return p.ModifyAckDeadline(p.ctx, &pb.ModifyAckDeadlineRequest{Subscription: subscription, AckIds: ackIDs(received...), AckDeadlineSeconds: seconds})
}

func (p *peer) stream(first *pb.StreamingPullRequest) pb.Subscriber_StreamingPullClient {
	p.t.Helper()
	stream := must(p.StreamingPull(p.ctx))
	request := &pb.StreamingPullRequest{Subscription: billing, StreamAckDeadlineSeconds: 600}
	proto.Merge(request, first)
	p.ok(nil, stream.Send(request))
	return stream
}

// take waits for at least so many messages.
func (p *peer) take(stream pb.Subscriber_StreamingPullClient, count int) (received []*pb.ReceivedMessage) {
	p.t.Helper()
	for len(received) < count {
		response, err := stream.Recv()
		p.ok(nil, err)
		received = append(received, response.ReceivedMessages...)
	}
	return received
}

func numbered(format string, count int) string {
	var words []string
	for i := range count {
		words = append(words, fmt.Sprintf(format, i))
	}
	return strings.Join(words, " ")
}
