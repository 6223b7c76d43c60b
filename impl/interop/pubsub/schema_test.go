package pubsub

import (
	"errors"
	"testing"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

const schemaName = project + "/schemas/order"

var (
	avro         = &pb.Schema{Type: pb.Schema_AVRO, Definition: `{"type": "record", "name": "Order", "fields": [{"name": "count", "type": "int"}]}`}
	protobuf     = &pb.Schema{Type: pb.Schema_PROTOCOL_BUFFER, Definition: `syntax = "proto3"; message Order { int32 count = 1; }`}
	nextProtobuf = &pb.Schema{Type: pb.Schema_PROTOCOL_BUFFER, Definition: `syntax = "proto3"; message Order { string note = 2; }`}
)

func (p *peer) send(topic, data string) (any, error) {
	return p.Publish(p.ctx, &pb.PublishRequest{Topic: topic, Messages: []*pb.PubsubMessage{{Data: []byte(data)}}})
}

func TestSchemasInBothEncodings(t *testing.T) {
	p := start(t, broker.Config{})
	for id, c := range map[string]struct {
		schema    *pb.Schema
		encoding  pb.Encoding
		good, bad string
	}{
		"avro-json": {avro, pb.Encoding_JSON, `{"count": 1}`, `{"count": "one"}`}, "avro-binary": {avro, pb.Encoding_BINARY, "\x02", "\x02\x02"},
		"proto-json": {protobuf, pb.Encoding_JSON, `{"count": 1}`, "\x08\x01"}, "proto-binary": {protobuf, pb.Encoding_BINARY, "\x08\x01", "\x08"},
	} {
		made := must(p.CreateSchema(p.ctx, &pb.CreateSchemaRequest{Parent: project, SchemaId: id, Schema: c.schema}))
		p.ok(p.CreateTopic(p.ctx, &pb.Topic{Name: topicName(id), SchemaSettings: &pb.SchemaSettings{Schema: made.Name, Encoding: c.encoding}}))
		p.subscribe(subscriptionName(id), topicName(id), nil)
		p.refused(codes.InvalidArgument)(p.send(topicName(id), c.bad))
		p.ok(p.send(topicName(id), c.good))
		p.equal(p.pull(subscriptionName(id), 1)[0].Message.Attributes, map[string]string{
			"googclient_schemaname": made.Name, "googclient_schemaencoding": c.encoding.String(), "googclient_schemarevisionid": made.RevisionId,
		})
		request := &pb.ValidateMessageRequest{Parent: project, SchemaSpec: &pb.ValidateMessageRequest_Name{Name: made.Name}, Encoding: c.encoding, Message: []byte(c.good)}
		p.ok(p.ValidateMessage(p.ctx, request))
		request.SchemaSpec, request.Message = &pb.ValidateMessageRequest_Schema{Schema: c.schema}, []byte(c.bad)
		p.refused(codes.InvalidArgument)(p.ValidateMessage(p.ctx, request))
	}
	p.ok(p.ValidateSchema(p.ctx, &pb.ValidateSchemaRequest{Parent: project, Schema: avro}))
	for _, bad := range []*pb.Schema{nil, {Type: pb.Schema_AVRO, Definition: "{"}, {Type: pb.Schema_PROTOCOL_BUFFER, Definition: "message"}} {
		p.refused(codes.InvalidArgument)(p.ValidateSchema(p.ctx, &pb.ValidateSchemaRequest{Parent: project, Schema: bad}))
		p.refused(codes.InvalidArgument)(p.CreateSchema(p.ctx, &pb.CreateSchemaRequest{Parent: project, SchemaId: "bad", Schema: bad}))
	}
	listed := must(p.ListSchemas(p.ctx, &pb.ListSchemasRequest{Parent: project})).Schemas
	p.equal([]any{len(listed), listed[0].Definition}, []any{4, ""})
}

func TestRevisions(t *testing.T) {
	p := start(t, broker.Config{})
	settings := &pb.SchemaSettings{Schema: schemaName, Encoding: pb.Encoding_JSON}
	p.refused(codes.NotFound)(p.CreateTopic(p.ctx, &pb.Topic{Name: orders, SchemaSettings: settings}))
	first := must(p.CreateSchema(p.ctx, &pb.CreateSchemaRequest{Parent: project, SchemaId: "order", Schema: protobuf}))
	p.refused(codes.AlreadyExists)(p.CreateSchema(p.ctx, &pb.CreateSchemaRequest{Parent: project, SchemaId: "order", Schema: protobuf}))
	p.ok(p.CreateTopic(p.ctx, &pb.Topic{Name: orders, SchemaSettings: settings}))
	p.subscribe(billing, orders, nil)
	p.refused(codes.InvalidArgument)(p.send(orders, `{"note": "x"}`))

	p.refused(codes.InvalidArgument)(p.CommitSchema(p.ctx, &pb.CommitSchemaRequest{Name: schemaName, Schema: avro}))
	second := must(p.CommitSchema(p.ctx, &pb.CommitSchemaRequest{Name: schemaName, Schema: nextProtobuf}))
	for data, revision := range map[string]*pb.Schema{`{"note": "x"}`: second, `{"count": 1}`: first} {
		p.ok(p.send(orders, data))
		p.equal(p.pull(billing, 1)[0].Message.Attributes["googclient_schemarevisionid"], revision.RevisionId)
	}
	native := p.native()
	p.ok(native.PublishConfirmed(p.ctx, client.Message{Topic: orders, Payload: []byte(`{"note": "x"}`), ContentType: "application/json"}))
	_, err := native.PublishConfirmed(p.ctx, client.Message{Topic: orders, Payload: []byte(`{"colour": 1}`), ContentType: "application/json"})
	p.equal(errors.Is(err, client.ErrSchema), true)

	settings.FirstRevisionId = second.RevisionId
	p.ok(p.UpdateTopic(p.ctx, &pb.UpdateTopicRequest{Topic: &pb.Topic{Name: orders, SchemaSettings: settings}, UpdateMask: mask("schema_settings.first_revision_id")}))
	p.refused(codes.InvalidArgument)(p.send(orders, `{"count": 1}`))

	third := must(p.RollbackSchema(p.ctx, &pb.RollbackSchemaRequest{Name: schemaName, RevisionId: first.RevisionId}))
	p.equal(must(p.GetSchema(p.ctx, &pb.GetSchemaRequest{Name: schemaName})), third)
	p.equal(third.Definition, first.Definition)
	p.ok(p.DeleteSchemaRevision(p.ctx, &pb.DeleteSchemaRevisionRequest{Name: schemaName + "@" + second.RevisionId}))
	p.refused(codes.NotFound)(p.GetSchema(p.ctx, &pb.GetSchemaRequest{Name: schemaName + "@" + second.RevisionId}))
	p.refused(codes.InvalidArgument)(p.send(orders, `{"note": "x"}`))
	left := must(p.ListSchemaRevisions(p.ctx, &pb.ListSchemaRevisionsRequest{Name: schemaName})).Schemas
	p.equal([]any{len(left), left[0].RevisionId, left[1].RevisionId}, []any{2, third.RevisionId, first.RevisionId})

	p.ok(p.DeleteSchema(p.ctx, &pb.DeleteSchemaRequest{Name: schemaName}))
	p.equal(must(p.GetTopic(p.ctx, &pb.GetTopicRequest{Topic: orders})).SchemaSettings.Schema, "_deleted-schema_")
	p.refused(codes.FailedPrecondition)(p.send(orders, `{"count": 1}`))
	p.equal(len(must(native.Schemas(p.ctx))), 0)
}
