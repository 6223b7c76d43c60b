package api

import "time"

// DeletedTopic and DeletedSchema take the place of the names of resources that have been deleted.
const (
	DeletedTopic  = "_deleted-topic_"
	DeletedSchema = "_deleted-schema_"
)

// Topic is Google's resource of that name. Here and below, a nil pointer is a field that is not set.
type Topic struct {
	Name      string            `json:"name"`
	Labels    map[string]string `json:"labels,omitempty"`
	Retention *time.Duration    `json:"retention,omitempty"`
	Schema    *SchemaSettings   `json:"schema,omitempty"`
	// Regions is the storage policy, which has no effect.
	Regions []string `json:"-"`
}

// SchemaSettings say what a topic's messages must fit. An empty revision leaves that end of the range open.
type SchemaSettings struct {
	Name          string   `json:"name"`
	Encoding      Encoding `json:"encoding"`
	FirstRevision string   `json:"first_revision,omitempty"`
	LastRevision  string   `json:"last_revision,omitempty"`
}

// Encoding is that of messages with a schema.
type Encoding string

// The encodings.
const (
	JSON   Encoding = "JSON"
	Binary Encoding = "BINARY"
)

// Subscription is Google's resource of that name.
type Subscription struct {
	Name        string            `json:"name"`
	Topic       string            `json:"topic"`
	Labels      map[string]string `json:"labels,omitempty"`
	Filter      string            `json:"filter,omitempty"`
	AckDeadline time.Duration     `json:"ack_deadline,omitempty"`
	Retention   *time.Duration    `json:"retention,omitempty"`
	RetainAcked bool              `json:"retain_acked,omitempty"`
	Ordering    bool              `json:"ordering,omitempty"`
	ExactlyOnce bool              `json:"exactly_once,omitempty"`
	Expiration  *Expiration       `json:"expiration,omitempty"`
	Retry       *Retry            `json:"retry,omitempty"`
	DeadLetter  *DeadLetter       `json:"dead_letter,omitempty"`
	Push        Push              `json:"push,omitzero"`

	// The rest is only in answers.
	Detached       bool           `json:"-"`
	TopicRetention *time.Duration `json:"-"`
}

// Expiration deletes a subscription that is unused for its TTL, or never if it has none.
type Expiration struct {
	TTL *time.Duration `json:"ttl,omitempty"`
}

// Retry is the back-off after a failed delivery.
type Retry struct {
	Minimum *time.Duration `json:"minimum,omitempty"`
	Maximum *time.Duration `json:"maximum,omitempty"`
}

// DeadLetter says where a message goes after its last attempt.
type DeadLetter struct {
	Topic       string `json:"topic"`
	MaxAttempts int64  `json:"max_attempts,omitempty"`
}

// Push says where and how messages are posted. With no endpoint they are pulled.
type Push struct {
	Endpoint   string            `json:"endpoint,omitempty"`
	Attributes map[string]string `json:"attributes,omitempty"`
	// Unwrapped makes the message's data the whole body, and Metadata then puts the rest in headers.
	Unwrapped bool `json:"unwrapped,omitempty"`
	Metadata  bool `json:"metadata,omitempty"`
}

// Snapshot is Google's resource of that name.
type Snapshot struct {
	Name, Topic      string
	Labels           map[string]string
	ExpiresUnixNanos int64
}

// Schema is one revision of a schema.
type Schema struct {
	Name                 string
	Type                 SchemaType
	Definition, Revision string
	CreatedUnixNanos     int64
}

// SchemaType is the language of a schema.
type SchemaType string

// The languages.
const (
	ProtocolBuffer SchemaType = "PROTOCOL_BUFFER"
	Avro           SchemaType = "AVRO"
)

// Message is one that is published or delivered.
type Message struct {
	Data        []byte
	Attributes  map[string]string
	OrderingKey string

	// The rest is only in deliveries. Attempt is zero unless there is a dead-letter policy.
	ID                 uint64
	PublishedUnixNanos int64
	AckID              string
	Attempt            int64
}

// Declaration is a native client's request to the gateway, in JSON. It creates or updates what it
// lists, topics first, and deletes nothing. The answer is a list with a Change for each.
type Declaration struct {
	Topics        []Topic        `json:"topics,omitempty"`
	Subscriptions []Subscription `json:"subscriptions,omitempty"`
	DryRun        bool           `json:"dry_run,omitempty"`
}

// Change is what a Declaration does to one resource.
type Change struct {
	Name string `json:"name"`
	// Action is "create", "update" or "unchanged".
	Action string `json:"action"`
	// Fields is those that an update changes, by Google's names.
	Fields []string `json:"fields,omitempty"`
}
