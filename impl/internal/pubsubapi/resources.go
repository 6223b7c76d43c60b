package pubsubapi

import (
	"math"
	"strconv"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/tandem/model/gateway/pubsub/api"
)

func setTopic(t *pb.Topic, c *api.Call) {
	c.Name, c.Unsupported = t.GetName(), fieldsSet(t, "kms_key_name", "ingestion_data_source_settings", "message_transforms", "tags")
	c.Topic = api.Topic{Labels: t.GetLabels(), Retention: plainDuration(t.GetMessageRetentionDuration()), Regions: t.GetMessageStoragePolicy().GetAllowedPersistenceRegions()}
	if s := t.GetSchemaSettings(); s != nil {
		c.Topic.Schema = &api.SchemaSettings{Name: s.Schema, Encoding: api.Encoding(nameOf(s.Encoding)), FirstRevision: s.FirstRevisionId, LastRevision: s.LastRevisionId}
	}
}

func topicOf(t *api.Topic) *pb.Topic {
	result := &pb.Topic{Name: t.Name, Labels: t.Labels, MessageRetentionDuration: durationOf(t.Retention)}
	if len(t.Regions) > 0 {
		result.MessageStoragePolicy = &pb.MessageStoragePolicy{AllowedPersistenceRegions: t.Regions}
	}
	if s := t.Schema; s != nil {
		result.SchemaSettings = &pb.SchemaSettings{
			Schema: s.Name, Encoding: pb.Encoding(pb.Encoding_value[string(s.Encoding)]), FirstRevisionId: s.FirstRevision, LastRevisionId: s.LastRevision,
		}
	}
	return result
}

func setSubscription(s *pb.Subscription, c *api.Call) {
	push := s.GetPushConfig()
	c.Name = s.GetName()
	c.Unsupported = append(fieldsSet(s, "bigquery_config", "cloud_storage_config", "bigtable_config", "message_transforms", "tags"), fieldsSet(push, "oidc_token")...)
	c.Subscription = api.Subscription{
		Topic: s.GetTopic(), Labels: s.GetLabels(), Filter: s.GetFilter(), AckDeadline: seconds(new(s.GetAckDeadlineSeconds())),
		Retention: plainDuration(s.GetMessageRetentionDuration()), RetainAcked: s.GetRetainAckedMessages(),
		Ordering: s.GetEnableMessageOrdering(), ExactlyOnce: s.GetEnableExactlyOnceDelivery(),
		Push: api.Push{
			Endpoint: push.GetPushEndpoint(), Attributes: push.GetAttributes(), Unwrapped: push.GetNoWrapper() != nil, Metadata: push.GetNoWrapper().GetWriteMetadata(),
		},
	}
	if p := s.GetExpirationPolicy(); p != nil {
		c.Subscription.Expiration = &api.Expiration{TTL: plainDuration(p.Ttl)}
	}
	if p := s.GetRetryPolicy(); p != nil {
		c.Subscription.Retry = &api.Retry{Minimum: plainDuration(p.MinimumBackoff), Maximum: plainDuration(p.MaximumBackoff)}
	}
	if p := s.GetDeadLetterPolicy(); p != nil {
		c.Subscription.DeadLetter = &api.DeadLetter{Topic: p.DeadLetterTopic, MaxAttempts: int64(p.MaxDeliveryAttempts)}
	}
}

func subscriptionOf(s *api.Subscription) *pb.Subscription {
	result := &pb.Subscription{
		Name: s.Name, Topic: s.Topic, Labels: s.Labels, Filter: s.Filter, AckDeadlineSeconds: int32((s.AckDeadline + time.Second - 1) / time.Second),
		MessageRetentionDuration: durationOf(s.Retention), TopicMessageRetentionDuration: durationOf(s.TopicRetention), RetainAckedMessages: s.RetainAcked,
		EnableMessageOrdering: s.Ordering, EnableExactlyOnceDelivery: s.ExactlyOnce, Detached: s.Detached, State: pb.Subscription_ACTIVE,
		PushConfig: &pb.PushConfig{PushEndpoint: s.Push.Endpoint, Attributes: s.Push.Attributes},
	}
	if s.Push.Unwrapped {
		result.PushConfig.Wrapper = &pb.PushConfig_NoWrapper_{NoWrapper: &pb.PushConfig_NoWrapper{WriteMetadata: s.Push.Metadata}}
	}
	if p := s.Expiration; p != nil {
		result.ExpirationPolicy = &pb.ExpirationPolicy{Ttl: durationOf(p.TTL)}
	}
	if p := s.Retry; p != nil {
		result.RetryPolicy = &pb.RetryPolicy{MinimumBackoff: durationOf(p.Minimum), MaximumBackoff: durationOf(p.Maximum)}
	}
	if p := s.DeadLetter; p != nil {
		result.DeadLetterPolicy = &pb.DeadLetterPolicy{DeadLetterTopic: p.Topic, MaxDeliveryAttempts: int32(p.MaxAttempts)}
	}
	return result
}

func snapshotOf(s *api.Snapshot) *pb.Snapshot {
	return &pb.Snapshot{Name: s.Name, Topic: s.Topic, Labels: s.Labels, ExpireTime: timestampOf(s.ExpiresUnixNanos)}
}

func plainSchema(s *pb.Schema) api.Schema {
	return api.Schema{Type: api.SchemaType(nameOf(s.GetType())), Definition: s.GetDefinition()}
}

func schemaOf(s *api.Schema) *pb.Schema {
	return &pb.Schema{
		Name: s.Name, Type: pb.Schema_Type(pb.Schema_Type_value[string(s.Type)]), Definition: s.Definition,
		RevisionId: s.Revision, RevisionCreateTime: timestampOf(s.CreatedUnixNanos),
	}
}

func receivedOf(m *api.Message) *pb.ReceivedMessage {
	return &pb.ReceivedMessage{AckId: m.AckID, DeliveryAttempt: int32(m.Attempt), Message: &pb.PubsubMessage{
		Data: m.Data, Attributes: m.Attributes, OrderingKey: m.OrderingKey, MessageId: strconv.FormatUint(m.ID, 10), PublishTime: timestampOf(m.PublishedUnixNanos),
	}}
}

func each[T, U any](list []T, convert func(*T) U) []U {
	result := make([]U, len(list))
	for i := range list {
		result[i] = convert(&list[i])
	}
	return result
}

// fieldsSet returns those of some fields that have something in them.
func fieldsSet(m proto.Message, names ...string) (set []string) {
	reflected := m.ProtoReflect()
	for _, name := range names {
		field := fieldOf(reflected, name)
		isMessage := field.Message() != nil && field.Cardinality() != protoreflect.Repeated
		if reflected.Has(field) && (!isMessage || proto.Size(reflected.Get(field).Message().Interface()) > 0) {
			set = append(set, name)
		}
	}
	return set
}

// deprecated reads a field that Google discourages, and that clients still set.
func deprecated(m proto.Message, name string) protoreflect.Value {
	return m.ProtoReflect().Get(fieldOf(m.ProtoReflect(), name))
}

// nameOf is empty for an enum that is not set.
func nameOf[E interface {
	~int32
	String() string
}](value E) string {
	if value == 0 {
		return ""
	}
	return value.String()
}

func seconds(count *int32) time.Duration { return time.Duration(*count) * time.Second }

func plainDuration(d *durationpb.Duration) *time.Duration {
	if d == nil {
		return nil
	}
	return new(d.AsDuration())
}

func durationOf(d *time.Duration) *durationpb.Duration {
	if d == nil {
		return nil
	}
	return durationpb.New(*d)
}

// unixNanos takes the nearest time that it can hold.
func unixNanos(t *timestamppb.Timestamp) *int64 {
	if t == nil {
		return nil
	}
	const lastSecond = math.MaxInt64/int64(time.Second) - 3
	return new(min(max(t.Seconds, 0), lastSecond)*int64(time.Second) + int64(max(t.Nanos, 0)))
}

func timestampOf(unixNanos int64) *timestamppb.Timestamp {
	return timestamppb.New(time.Unix(0, unixNanos))
}
