package predict

import (
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/sim/explain"
	"example.com/tandem/sim/scenario"
)

// subscription is the code that reads one of an application's subscriptions.
type subscription struct {
	*application
	*scenario.Subscriber
	id       client.CallID
	state    readerState
	delivery client.Delivery
	// journey is how the request in delivery came, if the tracer follows it.
	journey *explain.Journey
}

type readerState uint8

const (
	subscribing readerState = iota
	reading
	working
	replying // The client has yet to take the reply.
)

func (a *application) subscribe(described *scenario.Subscriber) {
	s := &subscription{application: a, Subscriber: described}
	s.id = a.join(client.Call{
		Op: client.OpSubscribe, Filters: slices.Clone(s.Filters), Overflow: s.Overflow,
		QueueBytes: s.QueueBytes, Stall: s.Stall, Group: s.Share, NoRetained: true,
	}, func() { s.state = reading })
	a.subscriptions = append(a.subscriptions, s)
}

// consume takes deliveries until there are none, or one makes it wait.
func (s *subscription) consume() {
	r := s.run
	for now := r.Now(); ; {
		if s.state == replying {
			now += s.reply(now)
		}
		if s.state != reading || !s.proceed(s.Model.Next(s.Now(), s.id, &s.delivery)) {
			return
		}
		if event := s.delivery.Event; event.Kind != 0 {
			r.tally.Notice(event)
			r.tracer.Worked(s.Process, s.Subscriber, event.Count)
			if r.tally.Counts(event.Topic) {
				r.noteProgress(r.tally.Topic(event.Topic))
			}
			continue
		}
		now += r.options.Calibration.Message
		s.Spend(r.options.Calibration.Message)
		s.handle(&s.delivery.Message, now)
	}
}

// handle records a message, and begins the work on it.
func (s *subscription) handle(m *message.Message, now time.Duration) {
	r, next := s.run, reading
	s.journey = r.tracer.Taken(s.Process, m, now)
	if r.tally.Counts(m.Topic) {
		s.deliver(r.messages.find(m), now, s.journey)
	} else if s.Replies && m.ReplyTo != "" {
		next = replying
	}
	s.state = next
	if s.Work > 0 {
		s.state = working
		r.tracer.Worked(s.Process, s.Subscriber, 1)
		s.After(s.Work, func() {
			s.state = next
			s.consume()
		})
	}
}

// reply answers the request in hand if the client has room, and returns what that cost.
func (s *subscription) reply(now time.Duration) time.Duration {
	r, request := s.run, &s.delivery.Message
	stamp := r.messages.stamp(now)
	m := message.Message{Topic: request.ReplyTo, CorrelationID: request.CorrelationID, Payload: r.messages.payload(s.ReplyBytes, stamp)}
	if _, _, err := s.Model.Publish(s.Now(), &m, stamp); !s.proceed(err) {
		return 0
	}
	r.tracer.Replied(s.Process, m.Payload, stamp, s.journey, s.Work)
	s.state = reading
	s.Spend(s.costOf(m.Payload))
	return s.costOf(m.Payload)
}
