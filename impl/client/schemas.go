package client

import (
	"context"

	"example.com/tandem/model/durable"
)

type (
	// TopicConfig declares a topic by its Name, and may name its Schema.
	TopicConfig = durable.TopicConfig
	// Schema is a named definition of payloads. It must be complete in itself:
	// nothing is loaded from the network or the disk. Its fields are described
	// at [durable.Schema].
	Schema = durable.Schema
	// SchemaType is the language of a schema.
	SchemaType = durable.SchemaType
)

// The languages of schemas. Avro and Protobuf payloads are binary, unless the
// message's content type is application/json.
const (
	JSONSchema = durable.JSONSchema
	Avro       = durable.Avro
	Protobuf   = durable.Protobuf
)

// CreateTopic declares a topic. If it has a schema, a message that does not fit
// is refused from then on with ErrSchema, and one that costs too much to check with ErrLimit.
func (c *Client) CreateTopic(ctx context.Context, config TopicConfig) error {
	_, err := c.manage(ctx, durable.Manage{Operation: durable.CreateTopic, Topic: config})
	return err
}

// DeclaredTopic returns what CreateTopic was given, or ErrNotFound.
func (c *Client) DeclaredTopic(ctx context.Context, name string) (TopicConfig, error) {
	return one(ctx, c, durable.Manage{Operation: durable.ShowTopic, Name: name}, topicsOf)
}

// DeclaredTopics returns, in order of name, the declarations that the client
// may see. For the topics that have publishers, see Topics.
func (c *Client) DeclaredTopics(ctx context.Context) ([]TopicConfig, error) {
	return list(ctx, c, durable.ListTopics, topicsOf)
}

// DeleteTopic removes a declaration. Queues and their messages stay.
func (c *Client) DeleteTopic(ctx context.Context, name string) error {
	_, err := c.manage(ctx, durable.Manage{Operation: durable.DeleteTopic, Name: name})
	return err
}

// CreateSchema stores a schema, if it compiles.
func (c *Client) CreateSchema(ctx context.Context, schema Schema) error {
	_, err := c.manage(ctx, durable.Manage{Operation: durable.CreateSchema, Schema: schema})
	return err
}

// Schema returns the schema of that name, or ErrNotFound.
func (c *Client) Schema(ctx context.Context, name string) (Schema, error) {
	return one(ctx, c, durable.Manage{Operation: durable.ShowSchema, Name: name}, schemasOf)
}

// Schemas returns, in order of name, those that the client may see.
func (c *Client) Schemas(ctx context.Context) ([]Schema, error) {
	return list(ctx, c, durable.ListSchemas, schemasOf)
}

// DeleteSchema removes a schema. While a topic has it, that is ErrInUse.
func (c *Client) DeleteSchema(ctx context.Context, name string) error {
	_, err := c.manage(ctx, durable.Manage{Operation: durable.DeleteSchema, Name: name})
	return err
}

func topicsOf(answer *durable.Managed) []TopicConfig { return answer.Topics }
func schemasOf(answer *durable.Managed) []Schema     { return answer.Schemas }
