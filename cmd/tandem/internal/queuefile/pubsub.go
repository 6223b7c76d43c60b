package queuefile

import (
	"strings"
	"time"

	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/units"
	"example.com/tandem/model/yamlfile"
)

// pubSubReader reads Google Pub/Sub's topics and subscriptions. The broker checks them against
// Google's limits, and fills in Google's defaults.
type pubSubReader struct {
	// project completes short names. It may be empty.
	project string
	seen    map[string]bool
}

func readPubSub(fields map[string]yamlfile.Value) (declared api.Declaration) {
	r := pubSubReader{project: strings.TrimPrefix(fields["project"].Text(""), "projects/"), seen: map[string]bool{}}
	for _, v := range fields["topics"].List(maxItems) {
		declared.Topics = append(declared.Topics, r.readTopic(v))
	}
	for _, v := range fields["subscriptions"].List(maxItems) {
		declared.Subscriptions = append(declared.Subscriptions, r.readSubscription(v))
	}
	return declared
}

// fullName reads the name of a resource in one of a project's collections.
func (r pubSubReader) fullName(v yamlfile.Value, collection string) string {
	name := v.Text("")
	if strings.HasPrefix(name, "projects/") {
		return name
	}
	if r.project == "" {
		v.Fail("%q is not a full name; write projects/PROJECT/%s/%s, or add project: PROJECT at the top of the file", name, collection, name)
	}
	return "projects/" + r.project + "/" + collection + "/" + name
}

// newName is fullName for a resource that is being declared.
func (r pubSubReader) newName(v yamlfile.Value, collection string) string {
	name := r.fullName(v, collection)
	if r.seen[name] {
		v.Fail("%s is declared twice", name)
	}
	r.seen[name] = true
	return name
}

func (r pubSubReader) readTopic(v yamlfile.Value) api.Topic {
	if !v.IsMapping() {
		return api.Topic{Name: r.newName(v, "topics")}
	}
	fields := v.Fields("name", "labels", "retention", "schema", "encoding")
	topic := api.Topic{
		Name:   r.newName(fields["name"].Required("name: orders"), "topics"),
		Labels: fields["labels"].Pairs(), Retention: readDuration(fields["retention"]),
	}
	requireWith(fields, "schema", "encoding")
	if fields["schema"].Present() {
		topic.Schema = &api.SchemaSettings{
			Name: r.fullName(fields["schema"], "schemas"), Encoding: api.Encoding(strings.ToUpper(fields["encoding"].Choice("json", "binary"))),
		}
	}
	return topic
}

func (r pubSubReader) readSubscription(v yamlfile.Value) api.Subscription {
	fields := v.Fields("name", "topic", "labels", "filter", "ack-deadline", "retention", "keep-acked", "ordering", "exactly-once",
		"expiration", "min-backoff", "max-backoff", "dead-letter", "max-attempts", "push", "push-unwrapped", "push-metadata")
	s := api.Subscription{
		Name:   r.newName(fields["name"].Required("name: billing"), "subscriptions"),
		Topic:  r.fullName(fields["topic"].Required("topic: orders"), "topics"),
		Labels: fields["labels"].Pairs(), Filter: fields["filter"].Text(""), Retention: readDuration(fields["retention"]),
		RetainAcked: readBool(fields["keep-acked"]), Ordering: readBool(fields["ordering"]), ExactlyOnce: readBool(fields["exactly-once"]),
		Push: api.Push{Endpoint: fields["push"].Text(""), Unwrapped: readBool(fields["push-unwrapped"]), Metadata: readBool(fields["push-metadata"])},
	}
	requireWith(fields, "push", "push-unwrapped")
	requireWith(fields, "push-unwrapped", "push-metadata")
	requireWith(fields, "dead-letter", "max-attempts")
	if deadline := readDuration(fields["ack-deadline"]); deadline != nil {
		s.AckDeadline = *deadline
	}
	if expiration := fields["expiration"]; expiration.Word("") == "never" {
		s.Expiration = &api.Expiration{}
	} else if expiration.Present() {
		s.Expiration = &api.Expiration{TTL: readDuration(expiration)}
	}
	if retry := (api.Retry{Minimum: readDuration(fields["min-backoff"]), Maximum: readDuration(fields["max-backoff"])}); retry != (api.Retry{}) {
		s.Retry = &retry
	}
	if fields["dead-letter"].Present() {
		attempts, err := units.ParseCount(fields["max-attempts"].Text("0"))
		if err != nil {
			fields["max-attempts"].Fail("%v", err)
		}
		s.DeadLetter = &api.DeadLetter{Topic: r.fullName(fields["dead-letter"], "topics"), MaxAttempts: attempts}
	}
	return s
}

// requireWith fails at a key that would have no effect without another.
func requireWith(fields map[string]yamlfile.Value, needed, key string) {
	if fields[key].Present() && !fields[needed].Present() {
		fields[key].Fail("has no effect without %s; add that, or remove this", needed)
	}
}

// readDuration returns nil if the file leaves the value out.
func readDuration(v yamlfile.Value) *time.Duration {
	if !v.Present() {
		return nil
	}
	duration, err := units.ParseDuration(v.Text(""))
	if err != nil {
		v.Fail("%v", err)
	}
	return &duration
}
