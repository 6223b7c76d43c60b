package pubsub

import (
	"cmp"
	"strconv"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

const (
	// forwardMessages and forwardBytes bound one transaction of a forwarder.
	forwardMessages = 32
	forwardBytes    = 1 << 20
	// forwardRetry is the wait after a failure, such as a dead-letter topic that has been deleted.
	forwardRetry = 2 * time.Second
)

// forwarder takes a subscription's dead letters from their hidden queue to their topic. Each is
// acknowledged and published in one transaction, so none is lost or doubled.
type forwarder struct {
	subscription *subscription
	env          *machine.Env
	// session is nil during the wait after a failure.
	session *gateway.Session
	busy    bool
	// failing has messages go one at a time, and keeps the log to one line.
	failing bool
}

func (s *subscription) updateForwarder() {
	switch f := s.forwarder; {
	case f == nil && s.deadQueue != "":
		s.forwarder = &forwarder{subscription: s}
		s.forwarder.env = s.gateway.env.NewPart(s.forwarder)
		s.forwarder.Tick()
	case f != nil && s.deadQueue == "":
		s.forwarder = nil
		f.env.Retire()
		f.detach()
	}
}

// Tick implements machine.Part.
func (f *forwarder) Tick() {
	f.session = f.subscription.gateway.host.OpenOwn(f)
	f.session.Consume(&durable.Consume{Queue: f.subscription.deadQueue, Prefetch: forwardMessages})
}

func (f *forwarder) detach() {
	if f.session != nil {
		f.session.Close()
	}
	f.session, f.busy = nil, false
}

func (f *forwarder) fail(cause error) {
	if !f.failing {
		f.env.Log(machine.Warn, "dead letters cannot be forwarded, and will be kept", "subscription", f.subscription.Name, "cause", cause.Error())
	}
	f.env.Cover("pubsub.dead-letters-wait")
	f.failing = true
	f.detach()
	f.env.WakeAt(f.env.Now.Add(forwardRetry))
}

// Answer implements gateway.Listener.
func (f *forwarder) Answer(frame wire.Frame) {
	switch frame := frame.(type) {
	case *edge.Ended:
		f.fail(durable.Err(frame.Reason))
	case *durable.Cancelled:
		f.fail(durable.Err(frame.Reason))
	}
}

// Wake implements gateway.Listener.
func (f *forwarder) Wake() {
	s, session := f.subscription, f.session
	var commit durable.Commit
	for size := 0; !f.busy && size < forwardBytes && (!f.failing || len(commit.Messages) == 0); {
		d := session.NextDelivery()
		if d == nil {
			break
		}
		p := durable.Publication{Topic: nativeTopic(s.deadTopic), Record: f.deadLetter(d), Directions: durable.Directions{Checked: true}}
		commit.Deliveries, commit.Messages = append(commit.Deliveries, durable.AckID{Consumer: d.Consumer, Tag: d.Tag}), append(commit.Messages, p)
		size += p.Size()
	}
	if len(commit.Messages) == 0 {
		return
	}
	grant := s.gateway.host.Policy().User(s.forwardedFor)
	_, refused := s.gateway.topic(s.deadTopic, grant, mayPublish)
	if err := cmp.Or(refused, s.check(grant, mayRead)); err != nil {
		f.fail(err)
		return
	}
	f.busy = true
	session.Commit(&commit, func(_ uint64, err error) {
		switch {
		case f.session != session:
		case err != nil:
			f.fail(err)
		default:
			f.env.Cover("pubsub.dead-letter")
			s.gateway.counts.deadLetters += int64(len(commit.Messages))
			f.busy, f.failing = false, false
			f.Wake()
		}
	})
}

// deadLetter adds Google's attributes, unless another protocol's message has left no room for them.
func (f *forwarder) deadLetter(d *durable.Deliver) wire.Record {
	m, name := storedAgain(&d.Record), f.subscription.Name
	bare := wire.Record{UnixNanos: f.env.Wall(), Headers: wire.AppendHeaders(nil, m), Payload: d.Record.Payload}
	if m.Attributes == nil {
		m.Attributes = map[string]string{}
	}
	m.Attributes["CloudPubSubDeadLetterSourceDeliveryCount"] = strconv.Itoa(d.Dead.Attempts)
	m.Attributes["CloudPubSubDeadLetterSourceSubscription"] = lastPart(name)
	m.Attributes["CloudPubSubDeadLetterSourceSubscriptionProject"] = lastPart(projectOf(name))
	m.Attributes["CloudPubSubDeadLetterSourceTopicPublishTime"] = m.Time.UTC().Format("2006-01-02T15:04:05.000-07:00")
	marked := bare
	marked.Headers = wire.AppendHeaders(nil, m)
	if marked.Fits(f.subscription.gateway.host.Terms.PayloadBytes) {
		return marked
	}
	return bare
}
