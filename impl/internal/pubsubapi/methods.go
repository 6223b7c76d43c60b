package pubsubapi

import (
	"slices"
	"strconv"
	"strings"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"example.com/tandem/model/gateway/pubsub/api"
)

// method turns one kind of request into a call, and its answer into a response.
type method struct {
	request  func() proto.Message
	call     func(proto.Message) *api.Call
	response func(*api.Answer) proto.Message
}

func unary[T any, R interface {
	*T
	proto.Message
}](name api.Method, response func(*api.Answer) proto.Message, fill func(R, *api.Call)) *method {
	return &method{request: func() proto.Message { return R(new(T)) }, response: response, call: func(request proto.Message) *api.Call {
		call := &api.Call{Method: name}
		fill(request.(R), call)
		if paged, ok := request.(pagedRequest); ok {
			call.PageSize, call.PageToken = int64(paged.GetPageSize()), paged.GetPageToken()
		}
		return call
	}}
}

type pagedRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

const (
	publisher     = "/google.pubsub.v1.Publisher/"
	subscriber    = "/google.pubsub.v1.Subscriber/"
	schemaService = "/google.pubsub.v1.SchemaService/"
)

// methods is by gRPC's name, and has all but StreamingPull.
var methods = map[string]*method{
	publisher + "CreateTopic": unary(api.CreateTopic, oneTopic, setTopic),
	publisher + "GetTopic":    unary(api.GetTopic, oneTopic, func(r *pb.GetTopicRequest, c *api.Call) { c.Name = r.Topic }),
	publisher + "UpdateTopic": unary(api.UpdateTopic, oneTopic, func(r *pb.UpdateTopicRequest, c *api.Call) {
		setTopic(r.Topic, c)
		c.Mask, c.Unsupported = r.UpdateMask.GetPaths(), nil
	}),
	publisher + "ListTopics": unary(api.ListTopics, func(a *api.Answer) proto.Message {
		return &pb.ListTopicsResponse{Topics: each(a.Topics, topicOf), NextPageToken: a.NextPageToken}
	}, func(r *pb.ListTopicsRequest, c *api.Call) { c.Name = r.Project }),
	publisher + "ListTopicSubscriptions": unary(api.ListTopicSubscriptions, func(a *api.Answer) proto.Message {
		return &pb.ListTopicSubscriptionsResponse{Subscriptions: a.Names, NextPageToken: a.NextPageToken}
	}, func(r *pb.ListTopicSubscriptionsRequest, c *api.Call) { c.Name = r.Topic }),
	publisher + "ListTopicSnapshots": unary(api.ListTopicSnapshots, func(a *api.Answer) proto.Message {
		return &pb.ListTopicSnapshotsResponse{Snapshots: a.Names, NextPageToken: a.NextPageToken}
	}, func(r *pb.ListTopicSnapshotsRequest, c *api.Call) { c.Name = r.Topic }),
	publisher + "DeleteTopic": unary(api.DeleteTopic, empty, func(r *pb.DeleteTopicRequest, c *api.Call) { c.Name = r.Topic }),
	publisher + "Publish": unary(api.Publish, func(a *api.Answer) proto.Message {
		return &pb.PublishResponse{MessageIds: each(a.MessageIDs, func(id *uint64) string { return strconv.FormatUint(*id, 10) })}
	}, func(r *pb.PublishRequest, c *api.Call) {
		c.Name, c.Messages = r.Topic, make([]api.Message, len(r.Messages))
		for i, m := range r.Messages {
			c.Messages[i] = api.Message{Data: m.Data, Attributes: m.Attributes, OrderingKey: m.OrderingKey}
		}
	}),
	publisher + "DetachSubscription": unary(api.DetachSubscription, empty, func(r *pb.DetachSubscriptionRequest, c *api.Call) { c.Name = r.Subscription }),

	subscriber + "CreateSubscription": unary(api.CreateSubscription, oneSubscription, setSubscription),
	subscriber + "GetSubscription":    unary(api.GetSubscription, oneSubscription, func(r *pb.GetSubscriptionRequest, c *api.Call) { c.Name = r.Subscription }),
	subscriber + "UpdateSubscription": unary(api.UpdateSubscription, oneSubscription, func(r *pb.UpdateSubscriptionRequest, c *api.Call) {
		setSubscription(r.Subscription, c)
		c.Mask, c.Unsupported = r.UpdateMask.GetPaths(), nil
		if slices.ContainsFunc(c.Mask, func(path string) bool { return strings.HasPrefix(path, "push_config") }) {
			c.Unsupported = fieldsSet(r.Subscription.GetPushConfig(), "oidc_token")
		}
	}),
	subscriber + "ModifyPushConfig": unary(api.ModifyPushConfig, empty, func(r *pb.ModifyPushConfigRequest, c *api.Call) {
		setSubscription(&pb.Subscription{Name: r.Subscription, PushConfig: r.PushConfig}, c)
	}),
	subscriber + "ListSubscriptions": unary(api.ListSubscriptions, func(a *api.Answer) proto.Message {
		return &pb.ListSubscriptionsResponse{Subscriptions: each(a.Subscriptions, subscriptionOf), NextPageToken: a.NextPageToken}
	}, func(r *pb.ListSubscriptionsRequest, c *api.Call) { c.Name = r.Project }),
	subscriber + "DeleteSubscription": unary(api.DeleteSubscription, empty, func(r *pb.DeleteSubscriptionRequest, c *api.Call) { c.Name = r.Subscription }),
	subscriber + "Pull": unary(api.Pull, func(a *api.Answer) proto.Message {
		return &pb.PullResponse{ReceivedMessages: each(a.Messages, receivedOf)}
	}, func(r *pb.PullRequest, c *api.Call) {
		c.Name, c.MaxMessages, c.ReturnImmediately = r.Subscription, int64(r.MaxMessages), deprecated(r, "return_immediately").Bool()
	}),
	subscriber + "Acknowledge": unary(api.Acknowledge, empty, func(r *pb.AcknowledgeRequest, c *api.Call) { c.Name, c.AckIDs = r.Subscription, r.AckIds }),
	subscriber + "ModifyAckDeadline": unary(api.ModifyAckDeadline, empty, func(r *pb.ModifyAckDeadlineRequest, c *api.Call) {
		c.Name, c.AckIDs, c.Deadline = r.Subscription, r.AckIds, seconds(&r.AckDeadlineSeconds)
	}),

	subscriber + "CreateSnapshot": unary(api.CreateSnapshot, oneSnapshot, func(r *pb.CreateSnapshotRequest, c *api.Call) {
		c.Name, c.Other, c.Labels, c.Unsupported = r.Name, r.Subscription, r.Labels, fieldsSet(r, "tags")
	}),
	subscriber + "GetSnapshot": unary(api.GetSnapshot, oneSnapshot, func(r *pb.GetSnapshotRequest, c *api.Call) { c.Name = r.Snapshot }),
	subscriber + "UpdateSnapshot": unary(api.UpdateSnapshot, oneSnapshot, func(r *pb.UpdateSnapshotRequest, c *api.Call) {
		c.Name, c.Labels, c.Mask = r.Snapshot.GetName(), r.Snapshot.GetLabels(), r.UpdateMask.GetPaths()
		c.UnixNanos = unixNanos(r.Snapshot.GetExpireTime())
	}),
	subscriber + "ListSnapshots": unary(api.ListSnapshots, func(a *api.Answer) proto.Message {
		return &pb.ListSnapshotsResponse{Snapshots: each(a.Snapshots, snapshotOf), NextPageToken: a.NextPageToken}
	}, func(r *pb.ListSnapshotsRequest, c *api.Call) { c.Name = r.Project }),
	subscriber + "DeleteSnapshot": unary(api.DeleteSnapshot, empty, func(r *pb.DeleteSnapshotRequest, c *api.Call) { c.Name = r.Snapshot }),
	subscriber + "Seek": unary(api.Seek, empty, func(r *pb.SeekRequest, c *api.Call) {
		c.Name, c.Other, c.UnixNanos = r.Subscription, r.GetSnapshot(), unixNanos(r.GetTime())
	}),

	schemaService + "CreateSchema": unary(api.CreateSchema, oneSchema, func(r *pb.CreateSchemaRequest, c *api.Call) {
		c.Name, c.Other, c.Schema = r.Parent, r.SchemaId, plainSchema(r.Schema)
	}),
	schemaService + "GetSchema": unary(api.GetSchema, oneSchema, func(r *pb.GetSchemaRequest, c *api.Call) { c.Name, c.View = r.Name, nameOf(r.View) }),
	schemaService + "ListSchemas": unary(api.ListSchemas, func(a *api.Answer) proto.Message {
		return &pb.ListSchemasResponse{Schemas: each(a.Schemas, schemaOf), NextPageToken: a.NextPageToken}
	}, func(r *pb.ListSchemasRequest, c *api.Call) { c.Name, c.View = r.Parent, nameOf(r.View) }),
	schemaService + "ListSchemaRevisions": unary(api.ListSchemaRevisions, func(a *api.Answer) proto.Message {
		return &pb.ListSchemaRevisionsResponse{Schemas: each(a.Schemas, schemaOf), NextPageToken: a.NextPageToken}
	}, func(r *pb.ListSchemaRevisionsRequest, c *api.Call) { c.Name, c.View = r.Name, nameOf(r.View) }),
	schemaService + "CommitSchema":   unary(api.CommitSchema, oneSchema, func(r *pb.CommitSchemaRequest, c *api.Call) { c.Name, c.Schema = r.Name, plainSchema(r.Schema) }),
	schemaService + "RollbackSchema": unary(api.RollbackSchema, oneSchema, func(r *pb.RollbackSchemaRequest, c *api.Call) { c.Name, c.Other = r.Name, r.RevisionId }),
	schemaService + "DeleteSchemaRevision": unary(api.DeleteSchemaRevision, oneSchema, func(r *pb.DeleteSchemaRevisionRequest, c *api.Call) {
		c.Name, c.Other = r.Name, deprecated(r, "revision_id").String()
	}),
	schemaService + "DeleteSchema":   unary(api.DeleteSchema, empty, func(r *pb.DeleteSchemaRequest, c *api.Call) { c.Name = r.Name }),
	schemaService + "ValidateSchema": unary(api.ValidateSchema, empty, func(r *pb.ValidateSchemaRequest, c *api.Call) { c.Name, c.Schema = r.Parent, plainSchema(r.Schema) }),
	schemaService + "ValidateMessage": unary(api.ValidateMessage, empty, func(r *pb.ValidateMessageRequest, c *api.Call) {
		c.Name, c.Other, c.Schema = r.Parent, r.GetName(), plainSchema(r.GetSchema())
		c.Messages, c.Encoding = []api.Message{{Data: r.Message}}, api.Encoding(nameOf(r.Encoding))
	}),
}

// empty serves for any response that has no fields, since all those are encoded alike.
func empty(*api.Answer) proto.Message { return &emptypb.Empty{} }

func oneTopic(a *api.Answer) proto.Message        { return topicOf(&a.Topics[0]) }
func oneSubscription(a *api.Answer) proto.Message { return subscriptionOf(&a.Subscriptions[0]) }
func oneSnapshot(a *api.Answer) proto.Message     { return snapshotOf(&a.Snapshots[0]) }
func oneSchema(a *api.Answer) proto.Message       { return schemaOf(&a.Schemas[0]) }

func streamCall(method api.Method, r *pb.StreamingPullRequest) *api.Call {
	return &api.Call{
		Method: method, Name: r.Subscription, Deadline: seconds(&r.StreamAckDeadlineSeconds), KeepAlive: r.ProtocolVersion >= 1,
		AckIDs: r.AckIds, ModifyIDs: r.ModifyDeadlineAckIds, ModifyDeadlines: each(r.ModifyDeadlineSeconds, seconds),
		MaxMessages: r.MaxOutstandingMessages, MaxBytes: r.MaxOutstandingBytes,
	}
}

func streamResponse(a *api.Answer) *pb.StreamingPullResponse {
	response := &pb.StreamingPullResponse{
		ReceivedMessages:       each(a.Messages, receivedOf),
		SubscriptionProperties: &pb.StreamingPullResponse_SubscriptionProperties{ExactlyOnceDeliveryEnabled: a.ExactlyOnce, MessageOrderingEnabled: a.Ordering},
	}
	if c := a.Acked; len(c.Done)+len(c.Invalid)+len(c.Unordered) > 0 {
		response.AcknowledgeConfirmation = &pb.StreamingPullResponse_AcknowledgeConfirmation{AckIds: c.Done, InvalidAckIds: c.Invalid, UnorderedAckIds: c.Unordered}
	}
	if c := a.Modified; len(c.Done)+len(c.Invalid) > 0 {
		response.ModifyAckDeadlineConfirmation = &pb.StreamingPullResponse_ModifyAckDeadlineConfirmation{AckIds: c.Done, InvalidAckIds: c.Invalid}
	}
	return response
}

// ackFailures returns the error in which Google's clients look for the ack IDs that failed, or nil if none did.
func ackFailures(a *api.Answer) error {
	if len(a.Acked.Invalid)+len(a.Modified.Invalid)+len(a.Acked.Unordered) == 0 {
		return nil
	}
	info := &errdetails.ErrorInfo{Reason: "EXACTLY_ONCE_ACKID_FAILURE", Domain: "pubsub.googleapis.com", Metadata: map[string]string{}}
	for _, id := range append(a.Acked.Invalid, a.Modified.Invalid...) {
		info.Metadata[id] = "PERMANENT_FAILURE_INVALID_ACK_ID"
	}
	for _, id := range a.Acked.Unordered {
		info.Metadata[id] = "TRANSIENT_FAILURE_UNORDERED_ACK_ID"
	}
	failure, err := status.New(codes.InvalidArgument, "Some ack IDs in the request were invalid, had expired, or were out of order. The others took effect.").WithDetails(info)
	if err != nil {
		return err
	}
	return failure.Err()
}
