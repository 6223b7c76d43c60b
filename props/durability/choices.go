package durability

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/durability/reference"
)

// This file has what the small numbers in a plan stand for. Failure files hold those
// numbers, so a list only grows at its end.

// leastPayloadLimit leaves room for any message that has no padding.
const leastPayloadLimit = 1024

func choose[T any](n uint8, choices ...T) T { return choices[int(n)%len(choices)] }

// nameOf returns the queue that a step is about.
func nameOf(n uint8, queue int) string {
	return choose(n, queueName(queue), queueName(queue)+".dead", "extra", "extra.dead", "shared", "my queue/+#\n\x00é")
}

func deadLetterOf(n uint8, name string, queue int) string {
	return choose(n, "", "shared", name, queueName(1-queue%2), "extra", "extra.dead")
}

func topicOf(step *Step, queue int) string {
	if step.All {
		return "all"
	}
	return choose(step.Topic, queueName(queue), "t/a", "t/b", "$system")
}

func bindingsOf(n uint8, queue int) []durable.Binding {
	bind := func(pattern string) durable.Binding { return durable.Binding{Filter: topic.Filter{Pattern: pattern}} }
	own, all, attributes := bind(queueName(queue)), bind("all"), map[string]string{"a": "1", "b": ""}
	return choose(n,
		[]durable.Binding{own, all},
		[]durable.Binding{own, bind("t/+")},
		[]durable.Binding{own, {Filter: all.Filter, Attributes: attributes}},
		[]durable.Binding{{Filter: topic.Filter{Dialect: topic.AMQP, Pattern: "#"}, Attributes: attributes, MatchAny: true}},
		[]durable.Binding{own, all, bind("t/a"), {Filter: topic.Filter{Dialect: topic.Prefix, Pattern: "t/"}}},
		nil)
}

func attributesOf(bits uint8) map[string]string {
	attributes := map[string]string{}
	for i, pair := range [][2]string{{"a", "1"}, {"b", ""}, {"a", "2"}} {
		if bits&(1<<i) != 0 {
			attributes[pair[0]] = pair[1]
		}
	}
	return attributes
}

func (q Queue) config(name string, queue int) durable.QueueConfig {
	const leastDeadline = 200 * time.Millisecond
	if q.Exclusive && q.Unnamed {
		name = ""
	}
	backoff := cmp.Or(q.MinBackoff.Duration(), 5*time.Millisecond)
	config := durable.QueueConfig{
		Name: name, Bindings: bindingsOf(q.Bindings, queue), CatchAll: q.CatchAll, DeadLetter: deadLetterOf(q.DeadLetter, name, queue),
		AckDeadline: max(cmp.Or(q.AckDeadline.Duration(), time.Second), leastDeadline), MinBackoff: backoff, MaxBackoff: max(200*time.Millisecond, 3*backoff),
		ExactlyOnce: q.ExactlyOnce, MaxAttempts: int(q.MaxAttempts), MaxMessages: int64(q.MaxMessages), MaxBytes: int64(q.MaxBytes),
		DropOldest: q.DropOldest, Retention: q.Retention.Duration(), Exclusive: q.Exclusive,
		KeepAcked: q.KeepAcked, KeyBatches: q.KeyBatches, AutoDelete: q.AutoDelete, Where: choose(q.Where, reference.Conditions...).Text,
	}
	if q.DeleteUnused > 0 {
		config.DeleteUnused = max(q.DeleteUnused.Duration(), leastDeadline)
	}
	if q.Push && !q.Exclusive {
		config.PushEndpoint = fmt.Sprint("http://endpoint/", q.Bindings)
	}
	return config
}

// schemas all describe a number n and a string s. The last two cannot be compiled.
var schemas = []durable.Schema{
	{Type: durable.JSONSchema, Definition: `{"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}`},
	{Type: durable.Avro, Definition: `{"type": "record", "name": "R", "fields": [{"name": "n", "type": "int"}, {"name": "s", "type": "string"}]}`},
	{Type: durable.Protobuf, Definition: `syntax = "proto3"; message Other {} message R { int32 n = 1; string s = 2; }`, Message: "R"},
	{Type: durable.JSONSchema, Definition: reference.Malformed},
	{Type: durable.Avro, Definition: reference.Malformed},
}

// payload is a message's body, and the types of the schemas that it fits.
type payload struct{ body, contentType, fits string }

func payloadOf(n uint8, number, padding int) payload {
	spaces := strings.Repeat(" ", padding)
	return choose(n,
		payload{body: fmt.Sprint("text ", number, spaces)},
		payload{fmt.Sprintf(`{"n": %d, "s": "%s"}`, number, spaces), "application/json", "json avro protobuf"},
		payload{body: "\x02\x02a", fits: "avro"},
		payload{body: "\x08\x01", fits: "protobuf"},
		payload{body: `{"n": "one", "s": ""}`, contentType: "application/json"})
}

func userOf(node int) string { return fmt.Sprint("user", node) }

// policy gives each client a role and limits. The admin and the brokers may do anything,
// though the admin's queues have the limit on bytes in half of the plans.
func (p Plan) policy() *access.Policy {
	roles, limits := p.Roles, access.Limits{Queues: int(p.UserQueues), StoredBytes: int64(p.UserBytes)}
	switch {
	case len(roles) > 0:
	case p.UserBytes > 0:
		return &access.Policy{Open: true, Limits: access.Limits{StoredBytes: limits.StoredBytes}}
	default:
		return nil
	}
	only := func(patterns ...string) (scope access.Scope) {
		for _, pattern := range patterns {
			scope.Allow = append(scope.Allow, topic.Filter{Pattern: pattern})
		}
		return scope
	}
	all, first := access.All(), only(queueName(0), "all")
	policy := &access.Policy{Others: access.Unrestricted(), Users: map[string]access.Grant{}}
	if p.UserBytes%2 == 1 {
		policy.Limits.StoredBytes = limits.StoredBytes
	}
	for node := range clients {
		grant := choose(roles[node%len(roles)],
			access.Unrestricted(),
			access.Grant{Publish: all, Subscribe: all},
			access.Grant{Publish: first, Subscribe: first, Admin: first},
			access.Grant{Publish: only("t/#"), Admin: all},
			access.Grant{Publish: only("all"), Subscribe: first})
		grant.Limits = limits
		policy.Users[userOf(node)] = grant
	}
	return policy
}
