package queue

import (
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/wire"
)

func (c *Session) report(frame *durable.Report) error {
	c.showRequest(frame)
	from := c.consumers.Get(frame.Consumer)
	if from == nil {
		c.service.Cover("queue.stale-report")
		return nil // The report crossed a Cancelled.
	}
	if err := from.check(frame); err != nil {
		return err
	}
	for _, answer := range frame.Answers {
		if !from.unacked.Has(answer.Tag) {
			from.cancel(errAnswer)
			return nil
		}
	}
	from.renewLease()
	for ; from.taken < frame.Taken; from.taken++ {
		if from.NoAck {
			from.takeBack(from.taken + 1)
		}
	}
	if len(frame.Answers) > 1 {
		p := c.service.gathering()
		p.steps = slices.Grow(p.steps, min(len(frame.Answers), maxSettleSteps))
	}
	for _, answer := range frame.Answers {
		if m := from.takeBack(answer.Tag); m != nil {
			from.backlog.applyVerdict(m, answer.Verdict)
			if answer.Verdict == durable.Nack || answer.Verdict == durable.Requeue {
				from.recallFollowers(m)
			}
		}
		if c.user.Pusher && answer.Verdict == durable.Nack {
			c.service.counts.failedPushes++
		}
	}
	from.endIfFinished()
	if frame.Leaving {
		from.leave()
	}
	if frame.Number != 0 {
		c.service.replyInTurn(c, &durable.Reported{Consumer: frame.Consumer, Number: frame.Number})
	}
	return nil
}

func (c *consumer) check(frame *durable.Report) error {
	if frame.Taken > c.lastTag {
		return fmt.Errorf("%w: a report of delivery %d, which was not made", wire.ErrMalformed, frame.Taken)
	}
	for _, answer := range frame.Answers {
		if c.NoAck || answer.Verdict < durable.Ack || answer.Verdict > durable.Requeue {
			return fmt.Errorf("%w: verdict %d is not one that this consumer can give", wire.ErrMalformed, answer.Verdict)
		}
	}
	return nil
}

// followers returns the tags under which the consumer holds later messages with m's key, in order.
func (c *consumer) followers(m *cachedMessage) (tags []uint64) {
	if m.chain == nil || m.chain.out == 0 {
		return nil
	}
	for tag, held := range c.unacked.All() {
		if held.chain == m.chain && held.Place > m.Place {
			tags = append(tags, tag)
		}
	}
	slices.Sort(tags)
	return tags
}

// recallFollowers takes back what was sent ahead of a message that has failed. The client
// forgets the same deliveries by itself.
func (c *consumer) recallFollowers(failed *cachedMessage) {
	tags := c.followers(failed)
	for _, tag := range tags {
		m := c.takeBack(tag)
		m.returned = m.returned || tag <= c.taken
		c.recalled++
		c.relist()
		c.backlog.putBack(m)
	}
	if len(tags) > 0 {
		c.backlog.service.Cover("queue.batch-recalled")
		c.session.recall(c)
	}
}
