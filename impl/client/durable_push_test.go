package client_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"example.com/tandem/impl/client"
)

func TestPushRetriesUntilSuccessAndFollowsNoRedirect(t *testing.T) {
	type pushed struct {
		Message struct {
			Data        []byte            `json:"data"`
			Attributes  map[string]string `json:"attributes"`
			MessageID   string            `json:"messageId"`
			PublishTime time.Time         `json:"publishTime"`
		} `json:"message"`
		Subscription    string `json:"subscription"`
		DeliveryAttempt int    `json:"deliveryAttempt"`
	}
	bodies := make(chan pushed, 3)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body pushed
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil || r.URL.Path != "/hook" || r.Method != http.MethodPost {
			t.Errorf("%s %s: %v", r.Method, r.URL, err)
			return
		}
		bodies <- body
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader([]int{http.StatusServiceUnavailable, http.StatusTemporaryRedirect, http.StatusNoContent}[body.DeliveryAttempt-1])
	}))
	defer endpoint.Close()

	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q", PushEndpoint: endpoint.URL + "/hook", AckDeadline: patience})
	s.expectRefusal(errorOf(c.Consume(s.ctx, "q")), client.ErrInUse, "pushed")
	id := s.confirm(c, client.Message{Topic: "q", Attributes: map[string]string{"k": "<v>"}}, "\xff\x00")
	s.await("the ack", func() bool { return s.queue(c, "q").Totals.Acked == 1 })
	for attempt := 1; attempt <= 3; attempt++ {
		body := <-bodies
		if m := body.Message; string(m.Data) != "\xff\x00" || m.Attributes["k"] != "<v>" || m.MessageID != id.String() ||
			m.PublishTime.IsZero() || body.Subscription != "q" || body.DeliveryAttempt != attempt {
			s.Errorf("attempt %d posted %+v", attempt, body)
		}
	}
}
