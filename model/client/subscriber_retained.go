package client

import (
	"fmt"
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// Retained values come from the broker a page at a time, beside the subscription's queue, so
// no overflow discards one. They meet the live stream in one of two ways.
//
// A new filter's values go first: a live message that only new filters match stays at the front
// of the queue until the last page has come. That also orders them with direct publishers' messages.
//
// Live messages must not wait for a broker that has gone, so the loss of the broker ends that
// wait. The next broker sends every value again. Those that are news are late values: each follows
// what was queued when it came, and is dropped if anything newer has come on its topic.

// retainedValues is a subscription's part in this.
type retainedValues struct {
	// settled is the filters whose live messages wait for no value, and stated is those of the
	// last Subscribe. While unsettled is false, all that a source may be serving are settled.
	settled, stated []topic.Filter
	unsettled       bool
	// announced and completed are the last versions in Retaining and Values on this connection.
	announced, completed uint64
	// owesMore says that the last page has yet to be answered.
	owesMore bool

	first, late ordered.Ring[*wire.Value]
	// ahead is how many queued messages of urgency 0 go before the late values.
	ahead  uint64
	topics ordered.Recent[string, *topicState]
}

// topicState is the newest that has come on one topic.
type topicState struct {
	name string
	// update is the last retained message to come, live or as a value, and value the last as a value.
	update, value message.ID
	// handed is the last value that the caller was given.
	handed message.ID
	// plainNanos is the time stamp of the last batch of other messages, if hasPlain is set.
	plainNanos int64
	hasPlain   bool
}

// covers reports whether a retained message is the same as another, or a later one.
func covers(id, other message.ID) bool {
	return id.Publisher == other.Publisher && id.Sequence >= other.Sequence
}

func (sub *subscription) wantsValues() bool { return !sub.spec.NoRetained && !sub.isMember() }

// topicState returns nil for a subscription that wants no values. A new topic's state is put at room, unless that is nil.
func (sub *subscription) topicState(name string, room *topicState) *topicState {
	if !sub.wantsValues() {
		return nil
	}
	state := sub.topics.Get(name)
	if state == nil {
		state = room
		if state == nil {
			state = new(topicState)
		}
		state.name = name
		sub.topics.Add(name, state)
	}
	return state
}

// note follows the arrival of live messages.
func (t *topicState) note(batch *flow.Batch) {
	var record wire.Record
	record.Read(batch.Body)
	if len(record.Headers) == 0 || !record.Retains() {
		t.plainNanos, t.hasPlain = record.UnixNanos, true
	} else if id := (message.ID{Publisher: batch.Stream.Publisher, Sequence: batch.Order}); !covers(t.update, id) {
		t.update = id
	}
}

// awaitValues follows the sending of a Subscribe.
func (sub *subscription) awaitValues() {
	if sub.wantsValues() && sub.subscriber.features.Retained() {
		sub.stated, sub.unsettled = sub.spec.Filters, !slices.Equal(sub.settled, sub.spec.Filters)
		sub.askForValues()
	}
}

// settle lets go of the live messages of the filters that the broker has accepted, if their values have come.
func (sub *subscription) settle() {
	if sub.unsettled && sub.confirmed > 0 && sub.completed >= sub.announced {
		sub.settled = sub.stillWanted(sub.accepted)
		sub.unsettled = sub.confirmed < sub.spec.Version
		sub.wakeIfReadable()
	}
}

func (sub *subscription) stillWanted(filters []topic.Filter) []topic.Filter {
	if slices.Equal(filters, sub.spec.Filters) {
		return filters
	}
	return without(filters, without(filters, sub.spec.Filters))
}

// stopAwaitingValues follows the loss of the broker. A subscription that has never been in
// effect has no reader yet, and goes on waiting.
func (sub *subscription) stopAwaitingValues() {
	sub.announced, sub.completed, sub.owesMore = 0, 0, false
	if sub.unsettled && !sub.subscriber.calls.open.Has(sub.id()) {
		sub.settled, sub.unsettled = sub.stillWanted(sub.stated), false
		sub.wakeIfReadable()
	}
}

// forgetValues follows the removal of filters. If one is added again, its values are news again.
func (sub *subscription) forgetValues() {
	sub.settled = sub.stillWanted(sub.settled)
	for state := range sub.topics.Values() {
		if !sub.spec.Matches(state.name) {
			*state = topicState{name: state.name, handed: state.handed}
		}
	}
	for _, values := range [...]*ordered.Ring[*wire.Value]{&sub.first, &sub.late} {
		for range values.Len() {
			if value := values.Pop(); sub.spec.Matches(value.Topic) {
				values.Push(value)
			}
		}
	}
	sub.askForValues()
	sub.wakeIfReadable()
}

func (sub *subscription) wakeIfReadable() {
	if sub.readable() {
		sub.wakeReader()
	}
}

func (s *subscriber) handleRetaining(frame *wire.Retaining) {
	if sub := s.subscriptions.Get(frame.Subscription); sub != nil {
		sub.announced = frame.Version
	}
}

// handleValues keeps the page's memory.
func (s *subscriber) handleValues(page *wire.Values) error {
	sub := s.subscriptions.Get(page.Subscription)
	if sub == nil {
		return nil
	}
	if sub.owesMore || !sub.wantsValues() {
		return fmt.Errorf("%w: retained values that were not asked for", wire.ErrMalformed)
	}
	late := sub.late.Len()
	for i := range page.Values {
		if err := page.Values[i].Record.Check(s.terms.PayloadBytes); err != nil {
			return err
		}
		sub.takeValue(&page.Values[i])
	}
	if sub.late.Len() > late {
		sub.ahead = sub.backlogs[0].Messages()
	}
	sub.owesMore, sub.completed = true, max(sub.completed, page.Completes)
	sub.settle()
	sub.askForValues()
	sub.wakeIfReadable()
	return nil
}

func (sub *subscription) takeValue(value *wire.Value) {
	if !sub.spec.Matches(value.Topic) {
		return
	}
	state := sub.topicState(value.Topic, nil)
	switch isFirst := sub.awaitsValueOn(value.Topic); {
	case state.value == value.ID, !isFirst && covers(state.update, value.ID):
		return
	case isFirst:
		sub.first.Push(value)
	default:
		sub.subscriber.Cover("subscriber.late-value")
		sub.late.Push(value)
	}
	state.value = value.ID
	if !covers(state.update, value.ID) {
		state.update = value.ID
	}
	sub.subscriber.hasDeadlines = sub.subscriber.hasDeadlines || value.Ends != 0
}

// askForValues answers a page once its values have been taken, or if none can be until more come.
func (sub *subscription) askForValues() {
	if sub.owesMore && sub.first.Len() == 0 && (sub.late.Len() == 0 || sub.unsettled) {
		sub.owesMore = false
		sub.subscriber.session.conn.Send(&wire.MoreValues{Subscription: sub.id()})
	}
}

func (sub *subscription) awaitsValueOn(name string) bool {
	return sub.unsettled && !topic.AnyMatches(sub.settled, name)
}

// nextBacklog is mostUrgent, but passes over a backlog whose next message waits for values.
func (sub *subscription) nextBacklog() *flow.Backlog {
	if !sub.unsettled {
		return sub.mostUrgent()
	}
	for i := len(sub.backlogs) - 1; i >= 0; i-- {
		if backlog := &sub.backlogs[i]; !backlog.Empty() && !sub.awaitsValueOn(backlog.NextTopic()) {
			return backlog
		}
	}
	return nil
}

// dueValues returns the values that go before the next live message, or nil.
func (sub *subscription) dueValues() *ordered.Ring[*wire.Value] {
	if sub.first.Len() > 0 {
		return &sub.first
	}
	if sub.late.Len() == 0 {
		return nil
	}
	if sub.backlogs[0].Empty() {
		sub.ahead = 0
	}
	if backlog := sub.nextBacklog(); sub.ahead > 0 || backlog != nil && backlog != &sub.backlogs[0] {
		return nil
	}
	return &sub.late
}

func (sub *subscription) readable() bool {
	return sub.notices.Len() > 0 || sub.dueValues() != nil || sub.nextBacklog() != nil
}

// nextValue reports whether it has handed over a value.
func (sub *subscription) nextValue(into *Delivery) bool {
	s := sub.subscriber
	for values := sub.dueValues(); values != nil; values = sub.dueValues() {
		value := values.Pop()
		sub.askForValues()
		sub.consumed(0, nil)
		state, ends := sub.topicState(value.Topic, nil), machine.Time(value.Ends)
		outdated := state.update != value.ID || state.hasPlain && state.plainNanos > value.Record.UnixNanos
		if ends != 0 && s.Now >= ends || values == &sub.late && outdated {
			continue
		}
		*into = Delivery{Message: message.Message{Topic: value.Topic, Sender: value.Sender, ID: value.ID, Retained: true}}
		value.Record.Fill(&into.Message)
		if ends != 0 {
			into.Message.Remaining = ends.Sub(s.Now)
		}
		state.handed = value.ID
		sub.delivered++
		s.delivered++
		return true
	}
	return false
}

// precedesValue reports whether a live message is no newer than a value that the caller has
// had. A source may still hold such messages when a filter that was removed is added again.
func (sub *subscription) precedesValue(m *message.Message) bool {
	return m.Retain && sub.wantsValues() && covers(sub.topicState(m.Topic, nil).handed, m.ID)
}
