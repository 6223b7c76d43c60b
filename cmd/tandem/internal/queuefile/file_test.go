package queuefile

import (
	"os"
	"reflect"
	"regexp"
	"testing"
	"time"

	"example.com/tandem/impl/client"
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
	if got, err := Parse("q.yaml", data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestAMistakeGetsItsPlaceAndAHint(t *testing.T) {
	for text, cause := range map[string]string{
		"queues:\n- name: a\n  bind: #\n":           `:3: .*needs quotes`,
		"queues:\n- name: a\n  max_attempts: 3\n":   `did you mean "max-attempts"`,
		"queues:\n- {name: a, ack-deadline: 10}\n":  "missing its unit",
		"queues:\n- {name: a}\n- {name: a}\n":       ":3: .*declared twice",
		"queues:\n- {name: a, push: example.com}\n": "not an http",
		"queues:\n- {name: a, filter: b}\n":         `did you mean "bind"`,
		"version: 2\nstreams: []\n":                 "reads version 1",
	} {
		if _, err := Parse("q.yaml", []byte(text)); err == nil || !regexp.MustCompile(cause).MatchString(err.Error()) {
			t.Errorf("%q: got %v, want %s", text, err, cause)
		}
	}
}
