package mqtt

import (
	"fmt"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

const sharePrefix = "$share/"

// share is a shared subscription: one hidden queue, of which each connected member is a consumer.
// It lasts as long as any session subscribes to it.
type share struct {
	gateway *Gateway
	pattern string
	queue   string
	members int
	// waiting is the requests that wait for the queue to be made, and failure is why it could not be.
	waiting []func()
	failure error
}

func isShared(pattern string) bool { return strings.HasPrefix(pattern, sharePrefix) }

// filterOf returns a pattern's filter, whose syntax it does not check.
func filterOf(pattern string) (topic.Filter, error) {
	if !isShared(pattern) {
		return topic.Filter{Pattern: pattern}, nil
	}
	name, rest, _ := strings.Cut(pattern[len(sharePrefix):], "/")
	if name == "" || rest == "" || strings.ContainsAny(name, "+#") {
		return topic.Filter{}, fmt.Errorf("%w: %.80q is not $share/NAME/FILTER, with no wildcard in the name", message.ErrInvalid, pattern)
	}
	return topic.Filter{Pattern: rest}, nil
}

// joinShare makes a new subscription a member, and has the request wait until the share's queue exists.
func (r *request) joinShare(sub *subscription) {
	g := r.connection.gateway
	sub.share = g.shares.Get(sub.pattern)
	if sub.share == nil {
		number := g.newNumber()
		sub.share = &share{gateway: g, pattern: sub.pattern, queue: queueName(number), waiting: []func(){r.await()}}
		g.shares.Put(sub.pattern, sub.share)
		request := g.declaration(durable.CreateQueue, sub.share.queue, []topic.Filter{sub.filter}, true)
		request.Changes = []durable.Change{sub.share.change(number)}
		r.connection.link.Manage(request, sub.share.created)
	} else if len(sub.share.waiting) > 0 {
		sub.share.waiting = append(sub.share.waiting, r.await())
	}
	sub.share.members++
}

func (s *share) created(_ *durable.Managed, err error) {
	waiting := s.waiting
	s.waiting, s.failure = nil, err
	if err != nil {
		s.gateway.shares.Delete(s.pattern)
	}
	for _, done := range waiting {
		done()
	}
}

// failed returns why the share's queue could not be made. A nil share has not failed.
func (s *share) failed() error {
	if s == nil {
		return nil
	}
	return s.failure
}

func (s *share) leave() {
	s.members--
	if s.members == 0 && s.failure == nil {
		s.gateway.shares.Delete(s.pattern)
		s.remove()
	}
}

// remove deletes the share's queue. If that fails, the next gateway finds it unused, and deletes it.
func (s *share) remove() {
	s.gateway.deleteQueue(s.queue, func(err error) {
		if err != nil {
			s.gateway.env.Log(machine.Warn, "an MQTT share that has no members could not be deleted", "cause", err.Error())
		}
	})
}

func (c *connection) consumeShare(sub *subscription) {
	if c.consumerOf(sub) == 0 && c.conn.Peer.Grant.CheckRead(sub.filter) == nil {
		c.sources.Put(c.link.Consume(&durable.Consume{Queue: sub.share.queue, Prefetch: c.window}), sub.serial)
	}
}

// stopConsumingShare gives the other members whatever the client has not acknowledged.
func (c *connection) stopConsumingShare(sub *subscription) {
	if consumer := c.consumerOf(sub); consumer != 0 {
		c.stopConsuming(consumer)
	}
}

// consumerOf returns the consumer of a shared subscription, or zero.
func (c *connection) consumerOf(sub *subscription) uint64 {
	for consumer, serial := range c.sources.All() {
		if serial == sub.serial {
			return consumer
		}
	}
	return 0
}

// Regrant implements gateway.Handler. Subscriptions stay, and bring only what the client may now read.
func (c *connection) Regrant() {
	c.matched.forget()
	if c.phase != serving {
		return
	}
	for _, sub := range c.session.subscriptions.all() {
		switch {
		case sub.share == nil:
		case c.conn.Peer.Grant.CheckRead(sub.filter) == nil:
			c.consumeShare(sub)
		default:
			c.stopConsumingShare(sub)
		}
	}
}
