package console_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/status"
)

func inEveryMode(t *testing.T, test func(site)) {
	t.Parallel()
	for mode := broker.Routing; mode.Valid(); mode++ {
		t.Run(mode.String(), func(t *testing.T) {
			t.Parallel()
			test(newSite(t, broker.Config{Mode: mode, MetricsFilters: []string{"prices/#"}, MetricsQueues: 1}))
		})
	}
}

func TestQueueIsManagedFromStartToEnd(t *testing.T) {
	t.Parallel()
	s, name := newSite(t, broker.Config{}), "?name="+url.QueryEscape("../a b&c")
	s.has("POST /api/queues", `{"name": "../a b&c", "bindings": [{"filter": "jobs/#"}], "keep_acked": true, "retention_seconds": null}`, `"retention_seconds":null`)
	s.expect(http.StatusConflict, "POST /api/queues", `{"name": "../a b&c"}`)
	s.has("POST /api/publish", `{"topic": "jobs/1", "payload": "one", "attributes": {"a": "b"}}`, `"confirmed":true`)
	s.has("POST /api/publish", `{"topic": "jobs/2", "payload_base64": "/w=="}`)
	s.has("GET /api/queue/messages"+name, "", `"payload":"one"`, `"attributes":{"a":"b"}`, `"payload_base64":"/w=="`)
	s.has("GET /api/queues?search=A+B&sort=backlog", "", `"messages":2`)
	s.has("POST /api/queue/seek"+name, `{"to": "end"}`, `"messages":0`)
	s.has("POST /api/queue/seek"+name, `{"to": "1h"}`, `"messages":2`)

	delivery, err := s.connect("worker").Take(s.ctx, "../a b&c")
	s.must(err)
	s.must(delivery.Reject(s.ctx))
	s.has("GET /api/queue/messages"+name+".dead", "", `"reason":"rejected"`)
	s.has("POST /api/queue/redrive"+name, "", `"messages":1`)
	s.has("POST /api/queue/purge"+name, "", `"messages":2`)
	s.has("DELETE /api/queue"+name, "", `"messages":0`)
	s.expect(http.StatusNotFound, "GET /api/queue"+name, "")
}

func TestExchangeIsManagedFromStartToEnd(t *testing.T) {
	t.Parallel()
	s, binding := newSite(t, broker.Config{}), `{"source": "events", "destination": "jobs", "routing_key": "a.#"}`
	s.has("POST /api/queues", `{"name": "jobs"}`)
	s.has("POST /api/exchanges", `{"name": "events", "type": "topic"}`)
	s.has("POST /api/bindings", binding)
	s.has("GET /api/exchanges", "", `"name":"events"`, `"routing_key":"a.#"`)
	s.has("DELETE /api/bindings", binding)
	s.has("DELETE /api/exchanges", `{"name": "events"}`)
	if listed := s.has("GET /api/exchanges?vhost=/", "", "amq.topic"); strings.Contains(listed, "events") {
		t.Errorf("the exchange is still listed: %s", listed)
	}
}

func TestBadRequestsAreRefusedByName(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Config{})
	for _, c := range [][3]string{
		{"GET /api/summary?limit=0", "", "from 1 to 10000"},
		{"GET /api/map?filter=a%23", "", "a#"},
		{"GET /api/tail?filter=a&dialect=sql", "", "sql"},
		{"GET /api/queues?sort=size", "", "name or backlog"},
		{"GET /api/queues?search=%zz", "", "query"},
		{"POST /api/queue/purge", "", "name="},
		{"POST /api/queue/seek?name=q", `{"to": "12"}`, "too small"},
		{"GET /api/queue/messages?name=q&limit=201", "", "at most 200"},
		{"POST /api/queues", `{"name": "q", "ack_deadline_seconds": 1e300}`, "ack_deadline"},
		{"POST /api/queues", `{"name": "q", "overflow": "spill"}`, "spill"},
		{"POST /api/queues", `{"name": "q", "exclusive": true}`, "exclusive"},
		{"POST /api/publish", `{"topik": "a"}`, "topik"},
		{"POST /api/publish", `{"topic": "a"} {}`, "follows"},
		{"POST /api/publish", `{"topic": "a/#"}`, "a/#"},
		{"POST /api/publish", `{"topic": "a", "payload": "x", "payload_base64": "eA=="}`, "both"},
	} {
		if answer := s.expect(http.StatusBadRequest, c[0], c[1]); !strings.Contains(answer, c[2]) {
			t.Errorf("%s %s is refused with %s, which lacks %q", c[0], c[1], answer, c[2])
		}
	}
}

func TestTreeComesALevelAndAPageAtATime(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Config{})
	s.must(s.connect("writer").Register(s.ctx, "a", "a/b", "a/c/d", "ab", `"quoted`))
	s.has("POST /api/publish", `{"topic": "a/c/kept", "payload": "value", "retain": true}`)
	s.has("GET /api/topics?prefix=a&limit=2", "", `{"name":"a","publishers":1},{"name":"a/","below":3,"retained":1}],"more":true`)
	s.has("GET /api/topics?prefix=a&after=a/", "", `[{"name":"ab","publishers":1}],"more":false`)
	s.has("GET /api/topics?prefix="+url.QueryEscape(`"\"q"`), "", "quoted")
	s.has("GET /api/retained?filter=a/%23", "", `"payload":"dmFsdWU="`)
	s.has("GET /api/why?filter=a/bb", "", `"reason":"spelling"`)
}

type tailLine struct {
	Messages []struct{ Topic, Payload string }
	Skipped  int
	Error    string
}

// tail returns a function that reads the next line, once the tail is in effect.
func (s site) tail(filter string) func() tailLine {
	s.Helper()
	lines := json.NewDecoder(bufio.NewReader(s.send("GET /api/tail?filter="+url.QueryEscape(filter), "").Body))
	next := func() (line tailLine) {
		s.Helper()
		s.must(lines.Decode(&line))
		return line
	}
	if first := next(); first.Error != "" {
		s.Fatal(first.Error)
	}
	return next
}

func TestTailThatNobodyReadsHoldsNobodyBackAndCountsWhatItSkips(t *testing.T) {
	inEveryMode(t, func(s site) {
		const count = 3000
		next, writer := s.tail("flood"), s.connect("writer")
		for i := range count {
			s.must(writer.Publish(s.ctx, "flood", fmt.Appendf(nil, "%d %4000s", i, "")))
		}
		s.must(writer.Flush(s.ctx))
		s.has("GET /api/clients?search=console", "", `"overflow":"drop"`)
		last := ""
		for seen := 0; seen != count; {
			line := next()
			seen += len(line.Messages) + line.Skipped
			if seen > count {
				s.Fatalf("%d messages are counted, of %d", seen, count)
			}
			if len(line.Messages) > 0 {
				last = line.Messages[len(line.Messages)-1].Payload
			}
		}
		if last == "" {
			s.Error("no message was shown")
		}
	})
}

func TestMapAndMetricsShowWhoHoldsWhomBack(t *testing.T) {
	inEveryMode(t, func(s site) {
		s.has("POST /api/queues", `{"name": "empty"}`)
		s.has("POST /api/queues", `{"name": "kept", "bindings": [{"filter": "prices/eur"}]}`)
		s.has("POST /api/publish", `{"topic": "prices/eur"}`)
		feed := s.connect("feed")
		for range 9 {
			s.must(feed.Publish(s.ctx, "prices/usd", make([]byte, 1000)))
		}
		s.must(feed.Close(s.ctx))
		s.holdBack("camera", "archiver", "frames")

		found := await(s, "GET /api/map", func(m status.Map) bool { return len(m.Flows) > 0 && m.Flows[0].State == status.Holding })
		if f := found.Flows[0]; found.Nodes[f.From].Name != "camera" || found.Nodes[f.To].Name != "archiver" || f.Prefix != "frames" {
			s.Errorf("the map is %+v", found)
		}
		s.comesToHave("GET /api/clients?search=archiver", `"holds_names":["camera"]`)
		s.comesToHave("GET /api/why?filter=frames", `(\"archiver\") of \"frames\" is slow`, `(\"camera\") back`)
		metrics := s.comesToHave("GET /metrics", "tandem_subscriptions_holding 1\n", `tandem_filter_messages_total{filter="prices/#"} 10`+"\n",
			`tandem_filter_bytes_total{filter="prices/#"} 9099`+"\n", `tandem_queue_backlog_messages{queue="kept"} 1`, "tandem_metrics_queues_omitted 1\n",
			"tandem_messages_confirmed_total 1\n", "tandem_queues_commit_seconds_count 1\n", `tandem_client_round_trip_seconds_bucket{le="+Inf"}`)
		if strings.Contains(metrics, "tandem_network_received_bytes_total 0\n") || strings.Contains(metrics, `queue="empty"`) {
			s.Errorf("the metrics are\n%s", metrics)
		}
	})
}

func TestDeadLinkIsOnTheMapAndInEventsByName(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Config{Mode: broker.Direct})
	events := make(chan client.Event, 16)
	s.must(s.connect("far-feed", client.WithAdvertise("ipc://"+filepath.Join(t.TempDir(), "x"))).Register(s.ctx, "far"))
	_, err := s.connect("desk").SubscribeFunc(s.ctx, "far/#", func(client.Message) {}, client.OnEvent(func(e client.Event) { events <- e }))
	s.must(err)
	if event := <-events; event.Name != "far-feed" || !strings.Contains(event.String(), `("far-feed")`) {
		t.Errorf("the subscriber is told %v", event)
	}
	await(s, "GET /api/map", func(m status.Map) bool {
		return slices.ContainsFunc(m.Flows, func(f status.Flow) bool { return f.State == status.Down && f.Cause != "" })
	})
	s.comesToHave("GET /api/clients?search=desk", `"publisher_name":"far-feed","subscriber_name":"desk","filters":["far/#"]`)
}

func TestBrokerWithNoQueuesPublishesPlainly(t *testing.T) {
	t.Parallel()
	b, err := broker.Start(t.Context(), broker.Config{Listen: "127.0.0.1:0", HTTP: "127.0.0.1:0", Mode: broker.Direct, Grace: -1, Lease: patience})
	if err != nil {
		t.Fatal(err)
	}
	s := siteOf(t, b)
	defer func() { s.must(b.Close(s.ctx)) }()
	sub, err := s.connect("reader").Subscribe(s.ctx, "news")
	s.must(err)
	s.has("POST /api/publish", `{"topic": "news", "payload": "hello"}`, `"confirmed":false`)
	if m, err := sub.Receive(s.ctx); err != nil || m.Text() != "hello" {
		t.Errorf("got %q, %v", m.Text(), err)
	}
	s.has("GET /api/session", "", `"has_queues":false`)
	s.expect(http.StatusServiceUnavailable, "GET /api/queues", "")
}
