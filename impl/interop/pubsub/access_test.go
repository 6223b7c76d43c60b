package pubsub

import (
	"strings"
	"testing"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
	"example.com/tandem/impl/certtest"
)

var everything = broker.Permissions{Publish: broker.AllTopics(), Subscribe: broker.AllTopics(), Admin: broker.AllTopics()}

func tokenOf(user string) string { return user + "-has-a-long-secret" }

func TestPermissions(t *testing.T) {
	only := broker.Topics{Allow: []broker.Filter{{Pattern: orders}}}
	var users []broker.User
	for name, permissions := range map[string]broker.Permissions{"admin": everything, "writer": {Publish: only}, "reader": {Subscribe: only}, "keeper": {Admin: only}} {
		users = append(users, broker.User{Name: name, Tokens: []string{tokenOf(name)}, Permissions: permissions})
	}
	p := start(t, broker.Config{Access: &broker.Access{Users: users}})
	admin, writer, reader, keeper := p.as(tokenOf("admin")), p.as(tokenOf("writer")), p.as(tokenOf("reader")), p.as(tokenOf("keeper"))
	for _, stranger := range []*peer{p, p.as("wrong")} {
		p.refused(codes.Unauthenticated)(p.ListTopics(stranger.ctx, &pb.ListTopicsRequest{Project: project}))
	}
	p.equal(strings.HasPrefix(must(rest(p.ctx, p.address, "wrong", "GET topics", "")), `401 {"error"`), true)

	secret := topicName("secret")
	admin.topic(secret)
	admin.subscribe(subscriptionName("secret"), secret, nil)
	keeper.topic(orders)
	keeper.subscribe(billing, orders, nil)
	writer.publish(orders, "one")
	received := reader.expect(billing, "one")
	p.equal(must(rest(p.ctx, p.address, tokenOf("writer"), "GET topics", "")), `200 {"topics":[{"name":"projects/shop/topics/orders"}]}`)
	p.equal(len(must(p.ListSubscriptions(reader.ctx, &pb.ListSubscriptionsRequest{Project: project})).Subscriptions), 1)

	denied := p.refused(codes.PermissionDenied)
	denied(writer.ack(billing, received...))
	denied(reader.send(orders, "x"))
	denied(writer.send(secret, "x"))
	denied(writer.stream(nil).Recv())
	denied(p.Pull(reader.ctx, &pb.PullRequest{Subscription: subscriptionName("secret"), MaxMessages: 1}))
	denied(p.GetTopic(keeper.ctx, &pb.GetTopicRequest{Topic: secret}))
	denied(p.DeleteTopic(writer.ctx, &pb.DeleteTopicRequest{Topic: orders}))
	denied(p.DeleteSubscription(reader.ctx, &pb.DeleteSubscriptionRequest{Subscription: billing}))
	denied(p.CreateSnapshot(reader.ctx, &pb.CreateSnapshotRequest{Name: snapshotName("mine"), Subscription: billing}))
	denied(p.CreateSchema(writer.ctx, &pb.CreateSchemaRequest{Parent: project, SchemaId: "order", Schema: avro}))
	// Either of these would let somebody read who may not.
	denied(p.ModifyPushConfig(keeper.ctx, &pb.ModifyPushConfigRequest{Subscription: billing, PushConfig: &pb.PushConfig{PushEndpoint: "http://127.0.0.1:1"}}))
	denied(p.CreateSubscription(keeper.ctx, &pb.Subscription{Name: subscriptionName("leak"), Topic: orders, DeadLetterPolicy: &pb.DeadLetterPolicy{DeadLetterTopic: secret}}))

	writer.publish(orders, "two")
	p.ok(p.DeleteTopic(keeper.ctx, &pb.DeleteTopicRequest{Topic: orders}))
	reader.expect(billing, "two")
	p.ok(p.DeleteSubscription(keeper.ctx, &pb.DeleteSubscriptionRequest{Subscription: billing}))
}

func TestACertificateLogsIn(t *testing.T) {
	t.Parallel()
	authority := certtest.NewAuthority()
	b := brokertest.Start(t, broker.Config{
		TLS: authority.Server(true), Gateways: broker.Gateways{PubSub: []string{"tls://127.0.0.1:0"}},
		Access: &broker.Access{Users: []broker.User{{Name: "device", Permissions: everything}}},
	})
	p := dial(t, brokertest.HostPort(b.Gateways().PubSub), grpc.WithTransportCredentials(credentials.NewTLS(authority.Client("device"))))
	p.topic(orders)
	p.subscribe(billing, orders, nil)
	p.drain(billing, "")
}
