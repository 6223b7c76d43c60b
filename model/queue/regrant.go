package queue

import (
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
)

// SetGrant gives the session its user's new rights and limits, and ends the consumers that
// it may no longer have. Their messages go back to their queues.
func (c *Session) SetGrant(grant access.Grant) {
	same := grant.SameRights(c.user.Grant)
	c.user.Grant = grant
	if c.closed || same {
		return
	}
	if c.ownsQueues && c.hasLostAdmin() {
		c.Close() // That deletes its exclusive queues.
		c.handler.Answer(&durable.Suspended{})
		return
	}
	for _, k := range c.consumers.All() {
		if err := k.checkRights(); err != nil {
			c.service.Cover("queue.consumer-revoked")
			k.dismiss(err)
		}
	}
	c.service.Advance()
}

// checkRights also looks at the messages that the consumer holds, some of which may not have left yet.
func (c *consumer) checkRights() error {
	q := c.backlog.queue
	for _, m := range c.unacked.All() {
		if err := c.session.maySeeMessage(q, m.Message); err != nil {
			return err
		}
	}
	return c.session.mayTake(q)
}

// RecheckPushes follows a reload. It pauses or resumes the posts whose right has changed.
func (s *Service) RecheckPushes() {
	if !s.Serving() {
		return
	}
	for _, b := range s.backlogs.All() {
		if b.queue.PushedFor.Known {
			b.updatePusher()
		}
	}
}

// mayPush reports whether the user who declared the endpoint may still read the queue, and logs
// it if not. What feeds a queue with no bindings is up to other queues, so any right to read will do.
func (b *backlog) mayPush() bool {
	s, q := b.service, b.queue
	if !q.PushedFor.Known {
		return true
	}
	readable := s.policy().User(q.PushedFor.Name).Subscribe
	forbidden := func(filter topic.Filter) bool { return !readable.Covers(filter) }
	if !readable.IsEmpty() && !slices.ContainsFunc(filtersOf(&q.Config), forbidden) {
		return true
	}
	s.Cover("queue.push-paused")
	s.Log(machine.Warn, "push is paused, since the user who set the endpoint may not read the queue; update the queue as one who may",
		"queue", q.Config.Name, "user", q.PushedFor.Name)
	return false
}
