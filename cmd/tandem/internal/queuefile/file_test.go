package queuefile

import (
	"os"
	"reflect"
	"regexp"
	"testing"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/gateway/pubsub/api"
)

func TestVersionOneStillReads(t *testing.T) {
	data, err := os.ReadFile("../../testdata/queues-v1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want := []client.QueueConfig{{
		Name: "resize", Bindings: []client.Binding{{Filter: client.Filter{Pattern: "images/#"}}},
		MaxAttempts: 5, AckDeadline: 30 * time.Second, ExactlyOnce: true,
	}, {
		Name: "eu-errors", Retention: 48 * time.Hour, MaxBytes: 64 << 20, DropOldest: true,
		Bindings: []client.Binding{
			{Filter: client.Filter{Pattern: "logs/eu/+"}},
			{Filter: client.Filter{Dialect: client.AMQP, Pattern: "*.error"}, Attributes: map[string]string{"Region": "eu", "tier": "gold"}, MatchAny: true},
		},
	}}
	if got, err := Parse("q.yaml", data); err != nil || !reflect.DeepEqual(got, File{Queues: want}) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestTopicsAndSubscriptionsGetTheirFullNames(t *testing.T) {
	data, err := os.ReadFile("../../testdata/pubsub.yaml")
	if err != nil {
		t.Fatal(err)
	}
	const orders, failed, day = "projects/shop/topics/orders", "projects/shop/topics/failed-orders", 24 * time.Hour
	want := api.Declaration{
		Topics: []api.Topic{{Name: failed}, {Name: orders, Labels: map[string]string{"team": "sales"}, Retention: new(day)}},
		Subscriptions: []api.Subscription{{
			Name: "projects/shop/subscriptions/billing", Topic: orders, Filter: `attributes.region = "eu"`, AckDeadline: 30 * time.Second, Ordering: true,
			Expiration: &api.Expiration{}, Retry: &api.Retry{Minimum: new(time.Second)}, DeadLetter: &api.DeadLetter{Topic: failed, MaxAttempts: 7},
		}, {
			Name: "projects/audit/subscriptions/all-orders", Topic: orders, Expiration: &api.Expiration{TTL: new(14 * day)},
		}},
	}
	if got, err := Parse("q.yaml", data); err != nil || !reflect.DeepEqual(got.PubSub, want) || len(got.Queues) != 1 {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestAMistakeGetsItsPlaceAndAHint(t *testing.T) {
	for text, cause := range map[string]string{
		"queues:\n- name: a\n  bind: #\n":                                         `:3: .*needs quotes`,
		"queues:\n- name: a\n  max_attempts: 3\n":                                 `did you mean "max-attempts"`,
		"queues:\n- {name: a, ack-deadline: 10}\n":                                "missing its unit",
		"queues:\n- {name: a}\n- {name: a}\n":                                     ":3: .*declared twice",
		"queues:\n- {name: a, push: example.com}\n":                               "not an http",
		"queues:\n- {name: a, filter: b}\n":                                       `did you mean "bind"`,
		"topics: [orders]\n":                                                      `:1: topics\[1\]: .*not a full name`,
		"project: p\ntopics: [abc, projects/p/topics/abc]\n":                      "declared twice",
		"project: p\nsubscriptions: [{name: abc}]\n":                              "topic: is missing",
		"project: p\nsubscriptions: [{name: abc, topic: abc, max-attempts: 5}]\n": "no effect without dead-letter",
		"project: p\nsubscriptions: [{name: abc, topic: abc, where: x}]\n":        `did you mean "filter"`,
		"project: p\n":              "queues: is missing",
		"version: 2\nstreams: []\n": "reads version 1",
	} {
		if _, err := Parse("q.yaml", []byte(text)); err == nil || !regexp.MustCompile(cause).MatchString(err.Error()) {
			t.Errorf("%q: got %v, want %s", text, err, cause)
		}
	}
}
