package queue

import (
	"encoding/json"
	"fmt"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
)

// pushesInFlight is how many posts one queue has under way.
const pushesInFlight = 16

// post is an HTTP request in progress.
type post struct {
	consumer *consumer
	tag      uint64
}

// pushBody is Google Pub/Sub's push format, which spells two fields both ways.
// Topic is an addition, since a queue here can have many.
type pushBody struct {
	Message struct {
		Data             []byte            `json:"data"`
		Attributes       map[string]string `json:"attributes"`
		MessageID        string            `json:"messageId"`
		MessageIDAgain   string            `json:"message_id"`
		PublishTime      string            `json:"publishTime"`
		PublishTimeAgain string            `json:"publish_time"`
		OrderingKey      string            `json:"orderingKey,omitempty"`
	} `json:"message"`
	Subscription    string `json:"subscription"`
	DeliveryAttempt int    `json:"deliveryAttempt"`
	Topic           string `json:"topic"`
}

func pushedError(q *ledger.Queue) error {
	return fmt.Errorf("queue %q is %w: its messages are pushed to an endpoint", q.Config.Name, durable.ErrInUse)
}

// arrangePush gives a queue with an endpoint one consumer, which posts, and
// takes that away from a queue without. Posts under way are seen through.
func (b *backlog) arrangePush() {
	wanted, have := b.queue.Config.PushEndpoint != "", false
	for c := range b.consumers.All() {
		switch {
		case c.client == nil:
			c.detached, have = !wanted, true
			c.deadline = b.queue.Config.AckDeadline
			c.endIfIdle()
		case wanted && !c.detached:
			c.cancel(pushedError(b.queue))
		}
	}
	if wanted && !have {
		c := &consumer{backlog: b, Consume: durable.Consume{Prefetch: pushesInFlight}, deadline: b.queue.Config.AckDeadline}
		b.consumers.Put(c, c)
	}
	b.stir()
}

func (c *consumer) endIfIdle() {
	if c.detached && c.lent.Len() == 0 {
		c.leave()
	}
}

func (c *consumer) push(d delivery) {
	s, config := c.backlog.service, &c.backlog.queue.Config
	m := message.Message{Attributes: map[string]string{}}
	d.message.Record.Fill(&m)
	body := pushBody{Subscription: config.Name, DeliveryAttempt: d.attempt, Topic: d.message.Topic}
	inner := &body.Message
	inner.Data, inner.Attributes, inner.OrderingKey = append([]byte{}, m.Payload...), m.Attributes, m.OrderingKey
	inner.MessageID, inner.PublishTime = message.ID{Sequence: d.message.ID}.String(), m.Time.UTC().Format(time.RFC3339Nano)
	inner.MessageIDAgain, inner.PublishTimeAgain = inner.MessageID, inner.PublishTime
	data, err := json.Marshal(&body)
	if err != nil {
		panic(err) // It is made of strings and bytes.
	}
	s.lastPost++
	s.posts[s.lastPost] = post{c, d.tag}
	s.Emit(machine.Effect{Kind: machine.Post, Token: s.lastPost, Address: config.PushEndpoint, Data: data, Timeout: c.deadline})
}

func (s *Service) posted(token uint64, cause string) {
	if !s.Serving() {
		return
	}
	p, known := s.posts[token]
	delete(s.posts, token)
	if !known || !p.consumer.lent.Has(p.tag) {
		return
	}
	c, verdict := p.consumer, durable.Ack
	if cause != "" {
		verdict = durable.Nack
		s.counts.failedPushes++
		if !c.failing {
			s.Log(machine.Warn, "a push failed, and will be retried", "queue", c.backlog.queue.Config.Name, "cause", cause)
		}
	}
	c.failing = cause != ""
	c.backlog.judge(c.reclaim(p.tag), verdict)
	c.endIfIdle()
}
