package interop

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/status"
)

func (s *site) get(path, token string, want int) string {
	s.Helper()
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, "http"+strings.TrimPrefix(s.broker.HTTPAddress(), "tcp")+path, nil)
	s.must(err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	s.must(err)
	body, err := io.ReadAll(response.Body)
	s.must(errors.Join(err, response.Body.Close()))
	if response.StatusCode != want {
		s.Fatalf("GET %s: %s, want %d\n%s", path, response.Status, want, body)
	}
	return string(body)
}

func (s *site) reasons(c *client.Client, pattern string) (reasons []status.Reason) {
	s.Helper()
	diagnosis, err := c.Why(s.ctx, client.Filter{Pattern: pattern})
	s.must(err)
	for _, finding := range diagnosis.Findings {
		reasons = append(reasons, finding.Reason)
	}
	return reasons
}

func TestStatusNamesWhoHoldsPublishersBack(t *testing.T) {
	inEveryMode(t, broker.Config{}, func(s *site) {
		reader, writer := s.connect(), s.connect()
		sub, err := reader.Subscribe(s.ctx, "load", client.WithQueueBytes(1000), client.WithStall(waitLimit))
		s.must(err)
		const count = 300
		sent := make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < count && err == nil; i++ {
				err = writer.Publish(s.ctx, "load", make([]byte, 20<<10))
			}
			sent <- err
		}()
		held := s.awaitStatus(func(found broker.Status) bool { return found.Totals.Holding == 1 })
		if row := held.Subscriptions[0]; row.Subscriber != reader.ID() || !slices.Equal(row.Holds, []client.PeerID{writer.ID()}) || row.QueuedBytes < 20<<10 {
			s.Errorf("the slow subscription is shown as %+v", row)
		}
		if direct := held.Mode != broker.Routing; direct != (len(held.Links) == 1) {
			s.Errorf("the links are shown as %+v", held.Links)
		}
		if reasons := s.reasons(reader, "load"); !slices.Contains(reasons, status.HeldBack) {
			s.Errorf("why says %v", reasons)
		}
		for range count {
			s.receive(sub)
		}
		s.must(errors.Join(<-sent, writer.Close(s.ctx)))
		if after, err := reader.Status(s.ctx, 1); err != nil || after.Totals.Published != count || after.Subscriptions[0].Delivered != count {
			s.Errorf("once the publisher has left, the status is %+v with %+v: %v", after, after.Totals, err)
		}
	})
}

func TestMetricsCountDropsAndHaveNoUsersText(t *testing.T) {
	inEveryMode(t, broker.Config{HTTP: anyPort}, func(s *site) {
		reader, writer := s.connect(client.WithName("somebody")), s.connect()
		lost := 0
		sub, err := reader.Subscribe(s.ctx, "something", client.WithOverflow(client.Latest), client.OnEvent(func(e client.Event) { lost += int(e.Count) }))
		s.must(err)
		for i := range 100 {
			s.must(writer.Publish(s.ctx, "something", fmt.Append(nil, i)))
		}
		s.must(writer.Flush(s.ctx))
		delivered := 1
		for s.receive(sub).Text() != "99" {
			delivered++
		}
		text := s.get("/metrics", "", http.StatusOK)
		parser := expfmt.NewTextParser(model.LegacyValidation)
		families, err := parser.TextToMetricFamilies(strings.NewReader(text))
		s.must(err)
		for name, want := range map[string]int{"published": 100, "delivered": delivered, "dropped": lost} {
			if got := families["tandem_messages_"+name+"_total"].GetMetric()[0].GetCounter().GetValue(); int(got) != want {
				s.Errorf("%v messages are counted as %s, want %d", got, name, want)
			}
		}
		if strings.Contains(text, "somebody") || strings.Contains(text, "something") {
			s.Error("a user's text is in the metrics")
		}
		s.get("/healthz", "", http.StatusOK)
		s.get("/status?limit=0", "", http.StatusBadRequest)
	})
}

func TestFailedDialIsShownWithItsCause(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Config{Mode: broker.Direct})
	nowhere := "ipc://" + filepath.Join(t.TempDir(), "x")
	reader, writer := s.connect(), s.connect(client.WithAdvertise(nowhere))
	s.must(writer.Register(s.ctx, "far"))
	go func() { _, _ = reader.Subscribe(s.ctx, "far") }() // Closing the client ends it.
	found := s.awaitStatus(func(found broker.Status) bool { return len(found.Links) > 0 && found.Links[0].Cause != "" })
	if link := found.Links[0]; link.State != status.Down || string(link.Address) != nowhere {
		t.Errorf("the link is shown as %+v", link)
	}
	if reasons := s.reasons(writer, "far"); !slices.Equal(reasons, []status.Reason{status.Undialable}) {
		t.Errorf("why says %v", reasons)
	}
}

func TestLargeListsComeInPagesThatFitAFrame(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Config{Limits: broker.Limits{PayloadBytes: 1}})
	c := s.connect()
	var want, got []string
	for i := range 40 {
		want = append(want, fmt.Sprintf(`"%02d%s`, i, strings.Repeat("x", 60_000)))
	}
	s.must(c.Register(s.ctx, want...))
	pages := 0
	for from, more := "", true; more; pages++ {
		page, err := c.Topics(s.ctx, client.Filter{Pattern: "#"}, from, 1000)
		s.must(err)
		for _, topic := range page.Topics {
			got = append(got, string(topic.Name))
		}
		from, more = page.Next(), page.More
	}
	if found, err := c.Status(s.ctx, 1000); err != nil || !slices.Equal(got, want) || pages < 3 || len(found.Topics)+found.Omitted["topics"] != 40 {
		t.Errorf("%d topics came in %d pages, and the status omits %v: %v", len(got), pages, found.Omitted, err)
	}
}

func TestNobodyLearnsOfATopicBeyondTheirPermissions(t *testing.T) {
	t.Parallel()
	all, open := broker.AllTopics(), broker.Topics{Allow: []broker.Filter{{Pattern: "open/#"}}}
	user := func(name string, permissions broker.Permissions) broker.User {
		return broker.User{Name: name, Tokens: []string{name + "-0123456789abcdef"}, Permissions: permissions}
	}
	root, keeper, reader := user("root", broker.Permissions{Publish: all, Subscribe: all, Admin: all}),
		user("keeper", broker.Permissions{Admin: open}), user("reader", broker.Permissions{Subscribe: open})
	s := newSite(t, broker.Config{HTTP: anyPort, Access: &broker.Access{Users: []broker.User{root, keeper, reader}, XSub: open, XPub: open, Pull: open}})
	owner := s.connect(client.WithToken(root.Tokens[0]))
	s.must(owner.Register(s.ctx, "open/a", "hidden/plans"))
	s.subscribe(owner, "hidden/plans")

	for _, u := range []broker.User{keeper, reader} {
		c := s.connect(client.WithToken(u.Tokens[0]))
		found, err1 := c.Status(s.ctx, 100)
		page, err2 := c.Topics(s.ctx, client.Filter{Pattern: "#"}, "", 100)
		nearMiss, err3 := c.Why(s.ctx, client.Filter{Pattern: "+/plan"})
		text, err4 := json.Marshal([]any{found, page, nearMiss})
		s.must(errors.Join(err1, err2, err3, err4))
		if strings.Contains(string(text), "hidden") || len(page.Topics) != 1 || (len(found.Peers) > 0) != (u.Name == "keeper") {
			t.Errorf("%s is told %s", u.Name, text)
		}
		if reasons := s.reasons(c, "hidden/plans"); !slices.Equal(reasons, []status.Reason{status.Permission}) {
			t.Errorf("why tells %s: %v", u.Name, reasons)
		}
	}
	s.get("/healthz", "", http.StatusOK)
	s.get("/metrics", "", http.StatusUnauthorized)
	s.get("/status", "wrong", http.StatusUnauthorized)
	s.get("/status", reader.Tokens[0], http.StatusForbidden)
	narrow, whole := s.get("/status", keeper.Tokens[0], http.StatusOK), s.get("/status", root.Tokens[0], http.StatusOK)
	if strings.Contains(narrow, "hidden") || !strings.Contains(whole, "hidden/plans") || strings.Contains(whole, "0123456789abcdef") {
		t.Errorf("over HTTP the keeper is told %s and root %s", narrow, whole)
	}
}
