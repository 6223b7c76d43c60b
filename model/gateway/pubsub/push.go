package pubsub

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/gateway/push"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
)

// pushesInFlight is how many posts one subscription has under way.
const pushesInFlight = 16

// ackStatuses are the only ones by which an endpoint acknowledges a message.
var ackStatuses = [...]string{"102", "200", "201", "202", "204"}

// transportHeaders would change how a post travels, so no attribute becomes one of them.
var transportHeaders = [...]string{
	"connection", "content-length", "expect", "host", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade",
}

// pusher posts a subscription's messages. It implements client.
type pusher struct {
	reader   *reader
	endpoint string
	pacer    push.Pacer
}

// updatePusher leaves a queue that has an endpoint of its own to the native gateway for push.
func (s *subscription) updatePusher() {
	grant := s.gateway.host.Policy().User(s.pushedFor)
	wanted := s.Push.Endpoint != "" && s.queue.Config.PushEndpoint == "" && s.checkAttached() == nil
	var denied error
	if wanted {
		denied = s.check(grant, mayRead)
	}
	if p := s.pusher; p != nil && (!wanted || denied != nil || p.endpoint != s.Push.Endpoint) {
		p.end(denied)
	}
	switch {
	case !wanted || denied != nil:
	case s.pusher != nil:
		s.pusher.reader.grant = grant
	default:
		s.pusher = &pusher{endpoint: s.Push.Endpoint}
		s.pusher.reader = s.newReader(s.pusher, grant, 0, durable.Consume{Prefetch: pushesInFlight})
		s.pusher.reader.follow()
	}
}

// end lets the posts that are under way finish.
func (p *pusher) end(err error) {
	r := p.reader
	if refusal(err).Code == api.PermissionDenied {
		r.env.Log(machine.Warn, "a subscription is no longer pushed", "subscription", r.subscription.Name, "cause", err.Error())
	}
	r.subscription.pusher = nil
	r.leave()
}

func (p *pusher) wake() {
	r := p.reader
	s := r.subscription
	for l, m := r.next(); l != nil; l, m = r.next() {
		effect := machine.Effect{Kind: machine.Post, Address: p.endpoint, Timeout: s.AckDeadline}
		if s.Push.Unwrapped {
			effect.Data, effect.Attrs = m.Data, unwrappedHeaders(&s.Subscription, &m)
		} else {
			effect.Data = wrap(s.Name, &m)
		}
		s.gateway.env.Request(effect, &post{pusher: p, lease: l})
	}
}

// post is an HTTP request that is in progress, or has failed and is pausing.
type post struct {
	pusher    *pusher
	lease     *lease
	env       *machine.Env
	pauseEnds machine.Time
}

// Done implements machine.Waiter.
func (p *post) Done(event machine.Event) {
	r, pacer := p.lease.reader, &p.pusher.pacer
	switch {
	case !p.lease.held() || r.subscription.gateway.host.Ended():
	case slices.Contains(ackStatuses[:], string(event.Data)):
		pacer.Reset()
		p.lease.ack()
		r.flush()
	default:
		r.subscription.gateway.counts.failedPushes++
		if !pacer.Failing() {
			r.env.Log(machine.Warn, "a push failed, and will be retried", "subscription", r.subscription.Name, "status", string(event.Data), "cause", event.Cause)
		}
		p.env, p.pauseEnds = r.env.NewPart(p), r.env.Now.Add(pacer.Fail(event, p.lease.attempt, r.env.Wall()))
		p.Tick()
	}
}

// Tick implements machine.Part. With no retry policy, the queue's own back-off is that of Google's pushes.
func (p *post) Tick() {
	if p.lease.held() && p.env.Due(p.pauseEnds) {
		p.lease.giveBack(durable.Nack)
		p.lease.reader.flush()
	}
}

func timeText(unixNanos int64) string { return time.Unix(0, unixNanos).UTC().Format(time.RFC3339Nano) }

// wrap returns Google's body for a push, which spells two fields both ways.
func wrap(subscription string, m *api.Message) []byte {
	var body struct {
		Message struct {
			Data             []byte            `json:"data,omitempty"`
			Attributes       map[string]string `json:"attributes,omitempty"`
			MessageID        string            `json:"messageId"`
			MessageIDAgain   string            `json:"message_id"`
			PublishTime      string            `json:"publishTime"`
			PublishTimeAgain string            `json:"publish_time"`
			OrderingKey      string            `json:"orderingKey,omitempty"`
		} `json:"message"`
		Subscription    string `json:"subscription"`
		DeliveryAttempt int64  `json:"deliveryAttempt,omitempty"`
	}
	inner := &body.Message
	inner.Data, inner.Attributes, inner.OrderingKey = m.Data, m.Attributes, m.OrderingKey
	inner.MessageID, inner.PublishTime = strconv.FormatUint(m.ID, 10), timeText(m.PublishedUnixNanos)
	inner.MessageIDAgain, inner.PublishTimeAgain = inner.MessageID, inner.PublishTime
	body.Subscription, body.DeliveryAttempt = subscription, m.Attempt
	data, _ := json.Marshal(&body) // Strings, bytes and numbers cannot fail.
	return data
}

// unwrappedHeaders returns names and values in turn, and never nil, which would mean JSON. It
// leaves out what HTTP cannot carry.
func unwrappedHeaders(s *api.Subscription, m *api.Message) []string {
	headers := []string{}
	if !s.Push.Metadata {
		return headers
	}
	add := func(name, value string) {
		if !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
			headers = append(headers, name, value)
		}
	}
	add("x-goog-pubsub-subscription-name", s.Name)
	add("x-goog-pubsub-message-id", strconv.FormatUint(m.ID, 10))
	add("x-goog-pubsub-publish-time", timeText(m.PublishedUnixNanos))
	if m.OrderingKey != "" {
		add("x-goog-pubsub-ordering-key", m.OrderingKey)
	}
	for _, key := range ordered.SortedKeys(m.Attributes) {
		lower := strings.ToLower(key)
		if key != "" && madeOf(key, "!#$%&'*+-.^_`|~") && !slices.Contains(transportHeaders[:], lower) && !strings.HasPrefix(lower, "x-goog-pubsub-") {
			add(key, m.Attributes[key])
		}
	}
	return headers
}
