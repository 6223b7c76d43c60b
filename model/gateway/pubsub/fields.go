package pubsub

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/where"
)

// Google's defaults and limits for subscriptions.
const (
	minAckDeadline, maxAckDeadline = 10 * time.Second, 600 * time.Second
	exactlyOnceAckDeadline         = time.Minute
	defaultRetention               = 7 * day
	defaultTTL, minTTL             = 31 * day, day
	defaultMinBackoff, maxBackoff  = 10 * time.Second, 600 * time.Second
	minAttempts, maxAttempts       = 5, 100
	maxEndpointBytes               = 8 << 10
	maxRegions, maxRegionBytes     = 256, 64
)

// field is one setting of a resource of type R, under the name that an update's mask gives it.
type field[R any] struct {
	path string
	// set takes the setting from a request, or its default, and returns what is wrong with it.
	// What it stores is never changed afterwards, so copies of a resource may share it.
	set func(to, from *R) error
	// fixed says that no update may name the field.
	fixed bool
}

// unsupportedFields are those of Google's that an update may name, and Tandem does not have.
var unsupportedFields = [...]string{
	"kms_key_name", "ingestion_data_source_settings", "message_transforms", "bigquery_config", "cloud_storage_config", "bigtable_config", "tags",
}

var topicSettings = []field[api.Topic]{
	{path: "labels", set: func(to, from *api.Topic) error {
		to.Labels = from.Labels
		return checkLabels(to.Labels)
	}},
	{path: "message_retention_duration", set: func(to, from *api.Topic) error {
		to.Retention = from.Retention
		return checkRange("message_retention_duration", orDefault(to.Retention, minRetention), minRetention, maxRetention)
	}},
	{path: "message_storage_policy", set: func(to, from *api.Topic) error {
		to.Regions = from.Regions
		if len(to.Regions) > maxRegions || slices.ContainsFunc(to.Regions, func(region string) bool { return len(region) > maxRegionBytes }) {
			return invalid("A storage policy has at most %d regions, of %d bytes each.", maxRegions, maxRegionBytes)
		}
		return nil
	}},
	{path: "schema_settings", set: setSchemaSettings},
	schemaSetting("schema", func(to, from *api.SchemaSettings) { to.Name = from.Name }),
	schemaSetting("encoding", func(to, from *api.SchemaSettings) { to.Encoding = from.Encoding }),
	schemaSetting("first_revision_id", func(to, from *api.SchemaSettings) { to.FirstRevision = from.FirstRevision }),
	schemaSetting("last_revision_id", func(to, from *api.SchemaSettings) { to.LastRevision = from.LastRevision }),
}

func setSchemaSettings(to, from *api.Topic) error {
	to.Schema = nil
	if from.Schema != nil && *from.Schema != (api.SchemaSettings{}) {
		to.Schema = from.Schema
	}
	return nil
}

func schemaSetting(path string, set func(to, from *api.SchemaSettings)) field[api.Topic] {
	return field[api.Topic]{path: "schema_settings." + path, set: func(to, from *api.Topic) error {
		merged := orDefault(to.Schema, api.SchemaSettings{})
		set(&merged, new(orDefault(from.Schema, api.SchemaSettings{})))
		return setSchemaSettings(to, &api.Topic{Schema: &merged})
	}}
}

var subscriptionSettings = []field[api.Subscription]{
	{path: "labels", set: func(to, from *api.Subscription) error {
		to.Labels = from.Labels
		return checkLabels(to.Labels)
	}},
	{path: "filter", fixed: true, set: func(to, from *api.Subscription) error {
		to.Filter = from.Filter
		if _, err := where.Parse(to.Filter); err != nil {
			return invalid("Invalid filter expression: %v.", err)
		}
		return nil
	}},
	{path: "enable_message_ordering", fixed: true, set: func(to, from *api.Subscription) error {
		to.Ordering = from.Ordering
		return nil
	}},
	{path: "enable_exactly_once_delivery", set: func(to, from *api.Subscription) error {
		to.ExactlyOnce = from.ExactlyOnce
		return nil
	}},
	{path: "ack_deadline_seconds", set: func(to, from *api.Subscription) error {
		to.AckDeadline = cmp.Or(from.AckDeadline, minAckDeadline)
		if to.ExactlyOnce {
			to.AckDeadline = cmp.Or(from.AckDeadline, exactlyOnceAckDeadline)
		}
		return checkRange("ack_deadline_seconds", to.AckDeadline, minAckDeadline, maxAckDeadline)
	}},
	{path: "retain_acked_messages", set: func(to, from *api.Subscription) error {
		to.RetainAcked = from.RetainAcked
		return nil
	}},
	{path: "message_retention_duration", set: func(to, from *api.Subscription) error {
		to.Retention = new(orDefault(from.Retention, defaultRetention))
		return checkRange("message_retention_duration", *to.Retention, minRetention, maxRetention)
	}},
	{path: "expiration_policy", set: setExpiration},
	{path: "expiration_policy.ttl", set: setExpiration},
	{path: "retry_policy", set: func(to, from *api.Subscription) error { return setRetry(to, from.Retry) }},
	{path: "retry_policy.minimum_backoff", set: func(to, from *api.Subscription) error {
		return setRetry(to, &api.Retry{Minimum: orZero(from.Retry).Minimum, Maximum: orZero(to.Retry).Maximum})
	}},
	{path: "retry_policy.maximum_backoff", set: func(to, from *api.Subscription) error {
		return setRetry(to, &api.Retry{Minimum: orZero(to.Retry).Minimum, Maximum: orZero(from.Retry).Maximum})
	}},
	{path: "dead_letter_policy", set: func(to, from *api.Subscription) error { return setDeadLetter(to, orZero(from.DeadLetter)) }},
	{path: "dead_letter_policy.dead_letter_topic", set: func(to, from *api.Subscription) error {
		return setDeadLetter(to, api.DeadLetter{Topic: orZero(from.DeadLetter).Topic, MaxAttempts: orZero(to.DeadLetter).MaxAttempts})
	}},
	{path: "dead_letter_policy.max_delivery_attempts", set: func(to, from *api.Subscription) error {
		return setDeadLetter(to, api.DeadLetter{Topic: orZero(to.DeadLetter).Topic, MaxAttempts: orZero(from.DeadLetter).MaxAttempts})
	}},
	{path: "push_config", set: func(to, from *api.Subscription) error { return setPush(to, from.Push) }},
	{path: "push_config.push_endpoint", set: func(to, from *api.Subscription) error {
		merged := to.Push
		merged.Endpoint = from.Push.Endpoint
		return setPush(to, merged)
	}},
}

func setExpiration(to, from *api.Subscription) error {
	ttl := orDefault(from.Expiration, api.Expiration{TTL: new(defaultTTL)}).TTL
	to.Expiration = &api.Expiration{}
	if orZero(ttl) == 0 {
		return nil
	}
	to.Expiration.TTL = ttl
	if *ttl < minTTL {
		return invalid("The value for expiration_policy.ttl is %v; it must be at least %v.", *ttl, minTTL)
	}
	return nil
}

func setRetry(to *api.Subscription, policy *api.Retry) error {
	to.Retry = nil
	if policy == nil {
		return nil
	}
	most := orDefault(policy.Maximum, maxBackoff)
	least := orDefault(policy.Minimum, min(defaultMinBackoff, most))
	to.Retry = &api.Retry{Minimum: &least, Maximum: &most}
	return cmp.Or(checkRange("retry_policy.maximum_backoff", most, 0, maxBackoff), checkRange("retry_policy.minimum_backoff", least, 0, most))
}

func setDeadLetter(to *api.Subscription, policy api.DeadLetter) error {
	to.DeadLetter = nil
	if policy == (api.DeadLetter{}) {
		return nil
	}
	policy.MaxAttempts = cmp.Or(policy.MaxAttempts, minAttempts)
	if policy.MaxAttempts < minAttempts || policy.MaxAttempts > maxAttempts {
		return invalid("The value for max_delivery_attempts is %d; it must be from %d to %d.", policy.MaxAttempts, minAttempts, maxAttempts)
	}
	to.DeadLetter = &policy
	return checkName(topics, policy.Topic)
}

func setPush(to *api.Subscription, push api.Push) error {
	to.Push = api.Push{}
	if push.Endpoint == "" {
		return nil
	}
	to.Push = push
	if len(push.Endpoint) > maxEndpointBytes || durable.CheckEndpoint(push.Endpoint) != nil {
		return invalid("Invalid push endpoint given. It must be an http or https URL of at most %d bytes.", maxEndpointBytes)
	}
	for _, version := range [...]string{"v1", "v1beta1", "v1beta2"} {
		if len(push.Attributes) == 0 || maps.Equal(push.Attributes, map[string]string{"x-goog-version": version}) {
			return nil
		}
	}
	return invalid("A push_config's only attribute is x-goog-version, which is v1, v1beta1 or v1beta2.")
}

// setAll gives a new resource its settings.
func setAll[R any](fields []field[R], to, from *R) error {
	for _, f := range fields {
		if strings.Contains(f.path, ".") {
			continue
		}
		if err := f.set(to, from); err != nil {
			return err
		}
	}
	return nil
}

// setMasked changes the settings that an update names.
func setMasked[R any](fields []field[R], mask []string, to, from *R) error {
	if len(mask) == 0 {
		return invalid("The update_mask must name at least one field.")
	}
	for _, path := range mask {
		whole, _, _ := strings.Cut(path, ".")
		switch {
		case slices.Contains(unsupportedFields[:], whole):
			return unsupported(whole)
		case !slices.ContainsFunc(fields, func(f field[R]) bool { return f.path == path && !f.fixed }):
			return invalid("Invalid update_mask: %.100q is not a field that can be changed.", path)
		}
	}
	for _, f := range fields { // In this order, since one default depends on an earlier field.
		if !slices.Contains(mask, f.path) {
			continue
		}
		if err := f.set(to, from); err != nil {
			return err
		}
	}
	return nil
}

func orDefault[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}

func orZero[T any](value *T) (zero T) { return orDefault(value, zero) }
