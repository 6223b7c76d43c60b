package queue

import (
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// A queue that has a push endpoint takes no ordinary consumers. The session of
// the push gateway is given one on it, without asking. That consumer needs no
// lease while its session lasts, because each of its posts has a time limit.

// pushesInFlight is how many posts one queue has under way.
const pushesInFlight = 16

var errNotPushed = fmt.Errorf("%w: the queue has no push endpoint", durable.ErrNotFound)

func pushedError(q *ledger.Queue) error {
	return fmt.Errorf("queue %q is %w: its messages are pushed to an endpoint", q.Config.Name, durable.ErrInUse)
}

func (s *Service) setPusher(pusher *Session) {
	s.pusher = pusher
	for _, b := range s.backlogs.All() {
		b.updatePusher()
	}
}

// updatePusher brings the queue's consumers into line with its endpoint. Posts
// that are under way when the endpoint is removed are seen through.
func (b *backlog) updatePusher() {
	s, config := b.service, &b.queue.Config
	pushed := config.PushEndpoint != ""
	wanted := pushed && b.mayPush()
	var pushing *consumer
	for c := range b.consumers.All() {
		switch {
		case c.state == detached:
		case c.session == s.pusher:
			pushing = c
		case pushed:
			c.dismiss(pushedError(b.queue))
		}
	}
	if wanted && pushing == nil && s.pusher != nil && !s.pusher.closed {
		s.lastPushConsumer++
		pushing = s.pusher.attach(b, &durable.Consume{Consumer: s.lastPushConsumer, Queue: config.Name, Prefetch: pushesInFlight})
	}
	switch {
	case pushing == nil:
	case wanted:
		pushing.state, pushing.deadline = attached, config.AckDeadline
		pushing.relist()
		s.pusher.tell(&durable.Pushing{Consumer: pushing.Consumer, Queue: config.Name, Endpoint: config.PushEndpoint, Timeout: config.AckDeadline})
	default:
		pushing.state = finishing
		pushing.relist()
		pushing.endIfFinished()
	}
	b.markDirty()
}

func (c *consumer) endIfFinished() {
	if c.state == finishing && c.unacked.Len() == 0 && !c.steady() {
		c.cancel(errNotPushed)
	}
}
