package console_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
	"example.com/tandem/impl/client"
)

// patience bounds every wait, on a machine that may be busy.
const patience = 2 * time.Minute

// The tokens of the users in rules.
const (
	rootToken   = "root-0123456789abcdef"
	keeperToken = "keeper-0123456789abcdef"
	readerToken = "reader-0123456789abcdef"
)

// rules has a user who may do everything, one who may do everything under open/, and one who may read there.
func rules() *broker.Access {
	all, open := broker.AllTopics(), broker.Topics{Allow: []broker.Filter{{Pattern: "open/#"}}}
	return &broker.Access{Users: []broker.User{
		{Name: "root", Tokens: []string{rootToken}, Permissions: broker.Permissions{Publish: all, Subscribe: all, Admin: all}},
		{Name: "keeper", Tokens: []string{keeperToken}, Permissions: broker.Permissions{Publish: open, Subscribe: open, Admin: open}},
		{Name: "reader", Tokens: []string{readerToken}, Permissions: broker.Permissions{Subscribe: open}},
	}}
}

// site is a broker with a console, as one user calls it.
type site struct {
	testing.TB
	ctx    context.Context
	broker *broker.Broker
	// native is the address for clients.
	native, url string
	token       string
	http        *http.Client
}

func newSite(t testing.TB, config broker.Config) site {
	if config.HTTP == "" {
		config.HTTP = "127.0.0.1:0"
	}
	config.Lease = patience
	return siteOf(t, brokertest.Start(t, config))
}

func siteOf(t testing.TB, b *broker.Broker) site {
	s := siteAt(t, b.Address(), strings.Replace(b.HTTPAddress(), "tcp://", "http://", 1))
	s.broker = b
	return s
}

func siteAt(t testing.TB, native, url string) site {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	transport := &http.Transport{DisableKeepAlives: true}
	t.Cleanup(cancel)
	return site{TB: t, ctx: ctx, native: native, url: url, http: &http.Client{Transport: transport}}
}

func (s site) as(token string) site {
	s.token = token
	return s
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) connect(name string, options ...client.Option) *client.Client {
	s.Helper()
	options = append(options, client.WithName(name), client.WithToken(s.token), client.WithLogger(slog.New(slog.DiscardHandler)))
	c, err := client.Connect(s.ctx, s.native, options...)
	s.must(err)
	s.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
		defer cancel()
		_ = c.Close(ctx) // Some tests leave a publisher held back.
	})
	return c
}

// reply is a response whose body is closed when the test ends.
type reply struct {
	StatusCode int
	Header     http.Header
	Body       io.Reader
}

// send makes a request such as "GET /api/queues". The headers are pairs of a name and a value.
func (s site) send(route, body string, headers ...string) reply {
	s.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(s.ctx, method, s.url+path, strings.NewReader(body))
	s.must(err)
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := s.http.Do(request)
	s.must(err)
	s.Cleanup(func() { _ = response.Body.Close() })
	return reply{response.StatusCode, response.Header, response.Body}
}

// expect returns the answer to a request, which must have the given status.
func (s site) expect(status int, route, body string, headers ...string) string {
	s.Helper()
	response := s.send(route, body, headers...)
	answer, err := io.ReadAll(response.Body)
	s.must(err)
	if response.StatusCode != status {
		s.Fatalf("%s %s: %d, want %d: %s", route, headers, response.StatusCode, status, answer)
	}
	return string(answer)
}

// has requires a request to succeed, with each of some texts in its answer.
func (s site) has(route, body string, texts ...string) string {
	s.Helper()
	answer := s.expect(http.StatusOK, route, body)
	for _, text := range texts {
		if !strings.Contains(answer, text) {
			s.Errorf("%s lacks %s: %.2000s", route, text, answer)
		}
	}
	return answer
}

// until asks again and again until the answer satisfies a condition. On a busy machine a client
// can miss a survey, and a cluster can be slow to elect.
func (s site) until(route string, done func(answer string) bool) string {
	s.Helper()
	for {
		response := s.send(route, "")
		answer, err := io.ReadAll(response.Body)
		s.must(err)
		if response.StatusCode == http.StatusOK && done(string(answer)) {
			return string(answer)
		}
		if deadline, _ := s.ctx.Deadline(); time.Until(deadline) < patience/10 {
			s.Fatalf("%s still gives %s", route, answer)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// comesToHave is until for an answer with each of some texts in it.
func (s site) comesToHave(route string, texts ...string) string {
	s.Helper()
	return s.until(route, func(answer string) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(answer, text) })
	})
}

// await is until for an answer in JSON.
func await[T any](s site, route string, done func(T) bool) (answer T) {
	s.Helper()
	s.until(route, func(text string) bool {
		var next T
		s.must(json.Unmarshal([]byte(text), &next))
		answer = next
		return done(answer)
	})
	return answer
}

// holdBack has a publisher flood a subscriber that never reads, until the test ends.
func (s site) holdBack(publisher, subscriber, topic string) {
	s.Helper()
	_, err := s.connect(subscriber).Subscribe(s.ctx, topic, client.WithQueueBytes(1000), client.WithStall(patience))
	s.must(err)
	writer := s.connect(publisher)
	go func() {
		payload := make([]byte, 20<<10)
		for err := error(nil); err == nil; {
			err = writer.Publish(s.ctx, topic, payload)
		}
	}()
}
