package console_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

func TestUsersSeeAndDoOnlyWhatTheyMay(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Config{Access: rules(), MetricsFilters: []string{"hidden/#"}})
	root, keeper, reader := s.as(rootToken), s.as(keeperToken), s.as(readerToken)
	for _, area := range []string{"open", "hidden"} {
		root.has("POST /api/queues", `{"name": "`+area+`-jobs", "bindings": [{"filter": "`+area+`/#"}]}`)
		root.has("POST /api/publish", `{"topic": "`+area+`/plans", "payload": "x", "retain": true}`)
		watcher := root.connect("watcher")
		_, err := watcher.Subscribe(s.ctx, area+"/#")
		s.must(errors.Join(err, watcher.Register(s.ctx, area+"/plans")))
	}
	s.expect(http.StatusOK, "GET /", "")
	s.expect(http.StatusUnauthorized, "GET /api/session", "")
	s.as("wrong").expect(http.StatusUnauthorized, "GET /api/queues", "")

	for _, route := range []string{"/api/summary", "/api/topics", "/api/retained", "/api/queues", "/api/map", "/api/clients", "/metrics"} {
		root.has("GET "+route, "", "hidden")
		if answer := keeper.has("GET "+route, "", "open"); strings.Contains(answer, "hidden") {
			t.Errorf("%s shows the keeper %s", route, answer)
		}
	}
	for _, c := range [][2]string{
		{"GET /api/queue/messages?name=hidden-jobs"}, {"POST /api/queue/purge?name=hidden-jobs"}, {"GET /api/tail?filter=hidden/plans"},
		{"POST /api/publish", `{"topic": "hidden/plans"}`},
	} {
		keeper.expect(http.StatusForbidden, c[0], c[1])
	}
	for _, c := range [][2]string{{"GET /api/map"}, {"DELETE /api/queue?name=open-jobs"}, {"POST /api/publish", `{"topic": "open/plans"}`}} {
		reader.expect(http.StatusForbidden, c[0], c[1])
	}
	keeper.has("POST /api/publish", `{"topic": "open/mine"}`)
	reader.has("GET /api/queue/messages?name=open-jobs", "", `"sender":"keeper"`)
}

func TestTailEndsWhenItsTokenIsWithdrawn(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Config{Access: rules()}).as(readerToken)
	next, fewer := s.tail("open/#"), rules()
	fewer.Users = fewer.Users[:2]
	_, err := s.broker.Reload(broker.Config{Access: fewer})
	s.must(err)
	s.as(rootToken).has("POST /api/publish", `{"topic": "open/after"}`)
	for line := next(); line.Error == ""; line = next() {
		if len(line.Messages) > 0 {
			t.Fatalf("the tail still shows %+v", line)
		}
	}
	s.expect(http.StatusUnauthorized, "GET /api/topics", "")
}

func TestAnonymousCallerNeedsThePortsOwnRuleToo(t *testing.T) {
	t.Parallel()
	access := rules()
	access.Anonymous = &access.Users[2].Permissions
	s := newSite(t, broker.Config{Access: access})
	s.expect(http.StatusUnauthorized, "GET /api/topics", "")
	access.HTTP = broker.AllTopics()
	_, err := s.broker.Reload(broker.Config{Access: access})
	s.must(err)
	s.has("GET /api/session", "", `"user":""`, `"may_administer":false`)
	s.expect(http.StatusForbidden, "POST /api/queues", `{"name": "q"}`)
}

func TestAnotherSiteCannotDriveABrokerWithNoUsers(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Config{HTTPHosts: []string{"Broker.test"}})
	for _, headers := range [][]string{
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://other.test"}, {"Origin", "null"},
		{"Host", "other.test:9555", "Origin", "http://other.test:9555"},
		{"Host", "other.test", "Authorization", "Bearer anything"},
	} {
		s.expect(http.StatusForbidden, "POST /api/queues", `{"name": "q"}`, headers...)
		s.expect(http.StatusForbidden, "GET /api/topics", "", headers...)
	}
	if _, err := s.connect("judge").Queue(s.ctx, "q"); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("the queue has been made: %v", err)
	}
	for _, headers := range [][]string{{"Sec-Fetch-Site", "same-origin"}, {"Host", "localhost:1"}, {"Host", "[::1]:1"}, {"Host", "broker.test."}} {
		s.expect(http.StatusOK, "GET /api/topics", "", headers...)
	}
	s.expect(http.StatusOK, "GET /metrics", "", "Host", "other.test")
	if policy := s.send("GET /", "").Header.Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") {
		t.Errorf("the page's policy is %q", policy)
	}
}
