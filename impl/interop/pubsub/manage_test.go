package pubsub

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/gatewaycall"
	"example.com/tandem/model/gateway/pubsub/api"
)

const day = 24 * time.Hour

func TestTopics(t *testing.T) {
	p := start(t, broker.Config{})
	admin := p.library.TopicAdminClient
	topic := &pb.Topic{Name: orders, Labels: map[string]string{"team": "sales"}, MessageRetentionDuration: durationpb.New(time.Hour)}
	p.equal(must(admin.CreateTopic(p.ctx, topic)), topic)
	p.refused(codes.AlreadyExists)(admin.CreateTopic(p.ctx, topic))

	topic.Labels = map[string]string{"team": "ops"}
	p.equal(must(admin.UpdateTopic(p.ctx, &pb.UpdateTopicRequest{Topic: &pb.Topic{Name: orders, Labels: topic.Labels}, UpdateMask: mask("labels")})), topic)
	p.equal(must(admin.GetTopic(p.ctx, &pb.GetTopicRequest{Topic: orders})), topic)
	for _, paths := range [][]string{nil, {"name"}, {"colour"}} {
		p.refused(codes.InvalidArgument)(admin.UpdateTopic(p.ctx, &pb.UpdateTopicRequest{Topic: topic, UpdateMask: mask(paths...)}))
	}
	for _, bad := range []*pb.Topic{
		{Name: "orders"}, {Name: topicName("ab")}, {Name: topicName("1st")}, {Name: topicName("google")}, {Name: topicName("a b c")}, {Name: topicName("a/b/c")},
		{Name: topicName(strings.Repeat("a", 256))}, {Name: billing},
		{Name: topicName("new"), Labels: map[string]string{"Team": ""}}, {Name: topicName("new"), MessageRetentionDuration: durationpb.New(time.Minute)},
	} {
		p.refused(codes.InvalidArgument)(admin.CreateTopic(p.ctx, bad))
	}

	p.subscribe(billing, orders, nil)
	p.publish(orders, "before")
	p.ok(nil, admin.DeleteTopic(p.ctx, &pb.DeleteTopicRequest{Topic: orders}))
	p.refused(codes.NotFound)(admin.GetTopic(p.ctx, &pb.GetTopicRequest{Topic: orders}))
	p.refused(codes.NotFound)(p.Publish(p.ctx, &pb.PublishRequest{Topic: orders, Messages: []*pb.PubsubMessage{{Data: []byte("x")}}}))
	p.equal(must(p.GetSubscription(p.ctx, &pb.GetSubscriptionRequest{Subscription: billing})).Topic, "_deleted-topic_")
	p.topic(orders)
	p.publish(orders, "after")
	p.expect(billing, "before")
	p.equal(must(p.native().Queue(p.ctx, billing)).Messages, int64(1))
}

func TestTheLongestAndOddestNamesWork(t *testing.T) {
	p := start(t, broker.Config{})
	id := "a+%~._-" + strings.Repeat("x", 248)
	p.topic(topicName(id))
	p.subscribe(subscriptionName(id), topicName(id), nil)
	p.subscribe(subscriptionName(id[:254]+"y"), topicName(id), nil)
	p.drain(subscriptionName(id), "")
	p.equal(must(p.ListTopics(p.ctx, &pb.ListTopicsRequest{Project: project})).Topics[0].Name, topicName(id))
	p.equal(len(must(p.ListTopicSubscriptions(p.ctx, &pb.ListTopicSubscriptionsRequest{Topic: topicName(id)})).Subscriptions), 2)
}

func TestListsComeInPages(t *testing.T) {
	p := start(t, broker.Config{})
	p.topic("projects/shop2/topics/elsewhere")
	for id := range strings.FieldsSeq(numbered("n-%d", 6)) {
		p.topic(topicName(id))
		p.subscribe(subscriptionName(id), topicName("n-0"), nil)
	}
	var names []string
	for topic, err := range p.library.TopicAdminClient.ListTopics(p.ctx, &pb.ListTopicsRequest{Project: project, PageSize: 4}).All() {
		names = append(names, must(topic, err).Name)
	}
	p.equal(strings.Join(names, " "), numbered(topicName("n-%d"), 6))

	first := must(p.ListSubscriptions(p.ctx, &pb.ListSubscriptionsRequest{Project: project, PageSize: 3}))
	last := must(p.ListSubscriptions(p.ctx, &pb.ListSubscriptionsRequest{Project: project, PageSize: 3, PageToken: first.NextPageToken}))
	p.equal([]any{len(first.Subscriptions), last.Subscriptions[0].Name, last.NextPageToken}, []any{3, subscriptionName("n-3"), ""})
	p.refused(codes.InvalidArgument)(p.ListTopics(p.ctx, &pb.ListTopicsRequest{Project: project, PageToken: first.NextPageToken}))
	p.refused(codes.InvalidArgument)(p.ListTopics(p.ctx, &pb.ListTopicsRequest{Project: "shop"}))
}

func TestSubscriptions(t *testing.T) {
	p := start(t, broker.Config{})
	p.refused(codes.NotFound)(p.CreateSubscription(p.ctx, &pb.Subscription{Name: billing, Topic: orders}))
	p.topic(orders)
	want := &pb.Subscription{
		Name: billing, Topic: orders, AckDeadlineSeconds: 10, PushConfig: &pb.PushConfig{}, State: pb.Subscription_ACTIVE,
		MessageRetentionDuration: durationpb.New(7 * day), ExpirationPolicy: &pb.ExpirationPolicy{Ttl: durationpb.New(31 * day)},
	}
	p.equal(must(p.CreateSubscription(p.ctx, &pb.Subscription{Name: billing, Topic: orders})), want)
	p.refused(codes.AlreadyExists)(p.CreateSubscription(p.ctx, want))
	p.equal(must(p.native().Queue(p.ctx, billing)).Config.DeleteUnused, 31*day)

	change := &pb.Subscription{
		Name: billing, AckDeadlineSeconds: 30, Labels: map[string]string{"a": "b"}, RetainAckedMessages: true,
		RetryPolicy: &pb.RetryPolicy{}, DeadLetterPolicy: &pb.DeadLetterPolicy{DeadLetterTopic: orders},
	}
	proto.Merge(want, change)
	want.RetryPolicy = &pb.RetryPolicy{MinimumBackoff: durationpb.New(10 * time.Second), MaximumBackoff: durationpb.New(10 * time.Minute)}
	want.DeadLetterPolicy.MaxDeliveryAttempts, want.ExpirationPolicy, change.ExpirationPolicy = 5, &pb.ExpirationPolicy{}, &pb.ExpirationPolicy{}
	p.equal(must(p.UpdateSubscription(p.ctx, &pb.UpdateSubscriptionRequest{
		Subscription: change, UpdateMask: mask("ack_deadline_seconds", "labels", "retain_acked_messages", "retry_policy", "dead_letter_policy", "expiration_policy"),
	})), want)
	for _, path := range []string{"filter", "topic", "enable_message_ordering"} {
		p.refused(codes.InvalidArgument)(p.UpdateSubscription(p.ctx, &pb.UpdateSubscriptionRequest{Subscription: change, UpdateMask: mask(path)}))
	}
	for _, bad := range []*pb.Subscription{
		{AckDeadlineSeconds: 9}, {AckDeadlineSeconds: 601}, {Filter: "colour = red"}, {Filter: `attributes.a = "` + strings.Repeat("x", 240) + `"`},
		{MessageRetentionDuration: durationpb.New(32 * day)}, {ExpirationPolicy: &pb.ExpirationPolicy{Ttl: durationpb.New(time.Hour)}},
		{RetryPolicy: &pb.RetryPolicy{MaximumBackoff: durationpb.New(time.Hour)}}, {PushConfig: &pb.PushConfig{PushEndpoint: "ftp://127.0.0.1"}},
		{DeadLetterPolicy: &pb.DeadLetterPolicy{DeadLetterTopic: orders, MaxDeliveryAttempts: 4}},
		{EnableExactlyOnceDelivery: true, PushConfig: &pb.PushConfig{PushEndpoint: "http://127.0.0.1:1"}},
	} {
		bad.Name, bad.Topic = subscriptionName("bad"), orders
		p.refused(codes.InvalidArgument)(p.CreateSubscription(p.ctx, bad))
	}

	stream := p.stream(nil)
	p.ok(stream.Header())
	p.ok(p.DeleteSubscription(p.ctx, &pb.DeleteSubscriptionRequest{Subscription: billing}))
	p.refused(codes.NotFound)(stream.Recv())
	p.refused(codes.NotFound)(p.DeleteSubscription(p.ctx, &pb.DeleteSubscriptionRequest{Subscription: billing}))
}

func TestDetach(t *testing.T) {
	p := startWith(t, nil)
	p.publish(orders, "one")
	stream := p.stream(nil)
	p.take(stream, 1)
	p.ok(p.library.TopicAdminClient.DetachSubscription(p.ctx, &pb.DetachSubscriptionRequest{Subscription: billing}))
	p.publish(orders, "two")
	p.refused(codes.FailedPrecondition)(stream.Recv())
	p.refused(codes.FailedPrecondition)(p.Pull(p.ctx, &pb.PullRequest{Subscription: billing, MaxMessages: 1}))
	p.equal(must(p.GetSubscription(p.ctx, &pb.GetSubscriptionRequest{Subscription: billing})).Detached, true)
	p.equal(must(p.native().Queue(p.ctx, billing)).Messages, int64(0))
	p.equal(len(must(p.ListTopicSubscriptions(p.ctx, &pb.ListTopicSubscriptionsRequest{Topic: orders})).Subscriptions), 0)
}

func TestWhatIsNotSupportedIsRefusedByName(t *testing.T) {
	p := startWith(t, nil)
	_, err := p.CreateSubscription(p.ctx, &pb.Subscription{Name: subscriptionName("export"), Topic: orders, BigqueryConfig: &pb.BigQueryConfig{Table: "a.b.c"}})
	p.refused(codes.Unimplemented)(nil, err)
	p.equal(strings.Contains(err.Error(), "bigquery_config"), true)
	p.refused(codes.Unimplemented)(p.CreateTopic(p.ctx, &pb.Topic{Name: topicName("secret"), KmsKeyName: "key"}))
	p.refused(codes.Unimplemented)(p.UpdateTopic(p.ctx, &pb.UpdateTopicRequest{Topic: &pb.Topic{Name: orders}, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"tags"}}}))
	p.refused(codes.Unimplemented)(nil, p.conn.Invoke(p.ctx, "/google.iam.v1.IAMPolicy/GetIamPolicy", &emptypb.Empty{}, &emptypb.Empty{}))
}

func TestPublishRefusals(t *testing.T) {
	p := startWith(t, nil)
	good, many := &pb.PubsubMessage{Data: []byte("x")}, map[string]string{}
	for i := range 101 {
		many[fmt.Sprint("k", i)] = ""
	}
	tooMany := make([]*pb.PubsubMessage, 1001)
	for i := range tooMany {
		tooMany[i] = good
	}
	for _, messages := range [][]*pb.PubsubMessage{
		nil, tooMany, {good, {}}, {{OrderingKey: "k"}}, {{Data: make([]byte, 10_000_001)}}, {{Attributes: many}},
		{{Attributes: map[string]string{"": "v"}}}, {{Attributes: map[string]string{"google": "v"}}},
		{{Attributes: map[string]string{strings.Repeat("k", 257): "v"}}}, {{Attributes: map[string]string{"k": strings.Repeat("v", 1025)}}},
		{{Data: good.Data, OrderingKey: strings.Repeat("k", 1025)}},
	} {
		p.refused(codes.InvalidArgument)(p.Publish(p.ctx, &pb.PublishRequest{Topic: orders, Messages: messages}))
	}
	p.refused(codes.FailedPrecondition)(p.Publish(p.ctx, &pb.PublishRequest{Topic: orders, Messages: []*pb.PubsubMessage{good, {Data: good.Data, OrderingKey: "k"}}}))
	p.drain(billing, "")

	p.ok(p.Publish(p.ctx, &pb.PublishRequest{Topic: orders, Messages: []*pb.PubsubMessage{{Data: make([]byte, 9_000_000)}, good}}))
	p.equal(len(p.pull(billing, 2)[0].Message.Data), 9_000_000)
}

func TestDeclarations(t *testing.T) {
	p := start(t, broker.Config{})
	native := p.native()
	declare := func(d api.Declaration) (string, error) {
		var changes []api.Change
		answer, err := gatewaycall.Send(p.ctx, native, "pubsub", must(json.Marshal(d)))
		if err == nil {
			err = json.Unmarshal(answer, &changes)
		}
		return strings.ReplaceAll(fmt.Sprint(changes), project+"/", ""), err
	}
	d := api.Declaration{Topics: []api.Topic{{Name: orders}}, Subscriptions: []api.Subscription{{Name: billing, Topic: topicName("missing")}}}
	_, err := declare(d)
	p.equal(errors.Is(err, client.ErrNotFound), true)
	d.Subscriptions[0].Topic = orders
	for _, d.DryRun = range []bool{true, false} {
		p.equal(must(declare(d)), "[{topics/orders create []} {subscriptions/billing create []}]")
	}
	d.Subscriptions[0].AckDeadline = time.Minute
	p.equal(must(declare(d)), "[{topics/orders unchanged []} {subscriptions/billing update [ack_deadline_seconds]}]")
	p.equal(must(p.GetSubscription(p.ctx, &pb.GetSubscriptionRequest{Subscription: billing})).AckDeadlineSeconds, int32(60))
	p.drain(billing, "")
}

func TestAnUnusedSubscriptionExpires(t *testing.T) {
	p := startWith(t, &pb.Subscription{ExpirationPolicy: &pb.ExpirationPolicy{Ttl: durationpb.New(day)}})
	native := p.native()
	config := must(native.Queue(p.ctx, billing)).Config
	p.equal(config.DeleteUnused, day)
	config.DeleteUnused = 100 * time.Millisecond // Google's API allows no less than a day.
	p.ok(nil, native.UpdateQueue(p.ctx, config))
	p.eventually(func() bool {
		return len(must(p.ListTopicSubscriptions(p.ctx, &pb.ListTopicSubscriptionsRequest{Topic: orders})).Subscriptions) == 0
	})
	p.refused(codes.NotFound)(p.GetSubscription(p.ctx, &pb.GetSubscriptionRequest{Subscription: billing}))
}
