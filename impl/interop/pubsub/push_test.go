package pubsub

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
)

type post struct {
	header http.Header
	body   []byte
}

// endpoint answers with some statuses in turn, and then with the last.
func endpoint(t *testing.T, statuses ...int) (url string, posts chan post) {
	posts, turns := make(chan post, 100), make(chan int, len(statuses))
	for _, status := range statuses {
		turns <- status
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		select {
		case status := <-turns:
			w.WriteHeader(status)
		default:
			w.WriteHeader(statuses[len(statuses)-1])
		}
		posts <- post{r.Header, body}
	}))
	t.Cleanup(server.Close)
	return server.URL, posts
}

func (p *peer) nextPost(posts chan post) post {
	p.t.Helper()
	select {
	case next := <-posts:
		return next
	case <-p.ctx.Done():
		p.t.Fatal("nothing was pushed")
		return post{}
	}
}

func TestPushIsAckedOnlyByGooglesStatuses(t *testing.T) {
	url, posts := endpoint(t, http.StatusNonAuthoritativeInfo, http.StatusInternalServerError, http.StatusNoContent)
	p := startWith(t, &pb.Subscription{PushConfig: &pb.PushConfig{PushEndpoint: url}})
	ids := p.publish(orders, "k:1")
	for range 3 {
		var body struct {
			Subscription string
			Message      struct {
				Data                   []byte
				Attributes             map[string]string
				MessageID, OrderingKey string
			}
		}
		next := p.nextPost(posts)
		p.ok(nil, json.Unmarshal(next.body, &body))
		m := body.Message
		p.equal([]string{next.header.Get("Content-Type"), body.Subscription, string(m.Data), m.Attributes["word"], m.MessageID, m.OrderingKey},
			[]string{"application/json", billing, "k:1", "k:1", ids[0], "k"})
	}
	native := p.native()
	p.eventually(func() bool { return must(native.Queue(p.ctx, billing)).Messages == 0 })
	p.refused(codes.FailedPrecondition)(p.Pull(p.ctx, &pb.PullRequest{Subscription: billing, MaxMessages: 1}))
	p.ok(p.ModifyPushConfig(p.ctx, &pb.ModifyPushConfigRequest{Subscription: billing, PushConfig: &pb.PushConfig{}}))
	p.drain(billing, "")
}

func TestUnwrappedPush(t *testing.T) {
	url, posts := endpoint(t, http.StatusOK)
	p := startWith(t, nil)
	for _, metadata := range []bool{true, false} {
		config := &pb.PushConfig{PushEndpoint: url, Wrapper: &pb.PushConfig_NoWrapper_{NoWrapper: &pb.PushConfig_NoWrapper{WriteMetadata: metadata}}}
		p.ok(p.ModifyPushConfig(p.ctx, &pb.ModifyPushConfigRequest{Subscription: billing, PushConfig: config}))
		attributes := map[string]string{"colour": "red", "bad name": "x", "injected": "a\r\nb: c", "Content-Length": "1"}
		id := must(p.Publish(p.ctx, &pb.PublishRequest{Topic: orders, Messages: []*pb.PubsubMessage{{Data: []byte("raw"), Attributes: attributes}}})).MessageIds[0]
		next, want := p.nextPost(posts), []string{"raw", "", "", "", ""}
		if metadata {
			want = []string{"raw", "red", id, billing, ""}
		}
		h := next.header
		p.equal([]string{string(next.body), h.Get("colour"), h.Get("x-goog-pubsub-message-id"), h.Get("x-goog-pubsub-subscription-name"), h.Get("injected")}, want)
	}
}
