package api_test

import (
	"reflect"
	"testing"
	"time"

	"example.com/tandem/model/gateway/pubsub/api"
)

var fullCall = api.Call{
	ID: 7, Method: api.Seek, Name: "name", Other: "other", Unsupported: []string{"tags"}, Labels: map[string]string{"a": "b"}, Mask: []string{"labels"},
	Topic: api.Topic{Name: "topic", Retention: new(time.Hour), Schema: &api.SchemaSettings{Name: "schema", Encoding: api.JSON}, Regions: []string{"here"}},
	Subscription: api.Subscription{
		Filter: "filter", AckDeadline: -time.Second, Ordering: true, Expiration: &api.Expiration{}, Retry: &api.Retry{Minimum: new(time.Duration(0))},
		DeadLetter: &api.DeadLetter{Topic: "dead", MaxAttempts: -1}, Push: api.Push{Endpoint: "endpoint", Metadata: true},
	},
	Schema: api.Schema{Type: api.Avro, Definition: "{}"}, PageSize: -1, PageToken: "token", View: "FULL", Encoding: api.Binary, UnixNanos: new(int64(0)),
	Messages: []api.Message{{Data: []byte("data"), Attributes: map[string]string{"": ""}, OrderingKey: "key"}},
	AckIDs:   []string{"a"}, Deadline: 1, ModifyIDs: []string{"m"}, ModifyDeadlines: []time.Duration{-2}, MaxMessages: 3, MaxBytes: 4, Patience: 5, KeepAlive: true,
}

func TestACallKeepsWhatIsNegativeOrSetToZero(t *testing.T) {
	var got api.Call
	frame := api.AppendCall(nil, &fullCall)
	if err := api.DecodeCall(frame, &got); err != nil || api.FrameBytes(frame) != len(frame) || !reflect.DeepEqual(got, fullCall) {
		t.Fatalf("got %+v and %v", got, err)
	}
}

func FuzzCalls(f *testing.F) {
	f.Add(api.AppendCall(nil, &fullCall)[api.HeaderBytes:])
	f.Fuzz(func(t *testing.T, fields []byte) {
		var first, second api.Call
		if api.DecodeCall(append(make([]byte, api.HeaderBytes), fields...), &first) != nil {
			return
		}
		if err := api.DecodeCall(api.AppendCall(nil, &first), &second); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v comes back as %+v and %v", first, second, err)
		}
	})
}
