package durability

import (
	"encoding/json"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/props/durability/reference"
	"example.com/tandem/sim/world"
)

// takePush stands for the HTTP endpoint of a push queue.
func (r *Workload) takePush(broker *world.Process, post machine.Effect) {
	var body struct {
		Message struct {
			Data                   []byte
			Attributes             map[string]string
			MessageID, OrderingKey string
			PublishTime            time.Time
		}
		Subscription, Topic string
		DeliveryAttempt     int
	}
	if err := json.Unmarshal(post.Data, &body); err != nil {
		r.trial.Failf(reference.StoredOnce, broker.Name(), "a push is malformed: %v", err)
	}
	in := &body.Message
	m := r.judgeContent(broker.Name(), &message.Message{Topic: body.Topic, Payload: in.Data, Attributes: in.Attributes, OrderingKey: in.OrderingKey, Time: in.PublishTime})
	// A queue may hold a message twice, once as a dead letter, and a post does not say which it is.
	var posted *reference.Handout
	for _, handout := range slices.Backward(r.referee.Handouts) {
		if handout.Broker == broker.Name() && handout.To.Queue == body.Subscription && (message.ID{Sequence: handout.ID}).String() == in.MessageID &&
			handout.Attempt == body.DeliveryAttempt && handout.Label == m.label() && slices.Contains(handout.To.Endpoints, post.Address) && r.taken[handout] == nil &&
			(posted == nil || posted.To == handout.To) {
			posted = handout // One consumer's handouts are posted oldest first.
		}
	}
	if posted == nil {
		r.trial.Failf(reference.ExactlyOnce, broker.Name(), "%v is posted to %s, and was not lent for that", m, post.Address)
	}
	d := r.take("endpoint", posted)
	event, work := machine.Event{Kind: machine.Posted, Token: post.Token}, 10*time.Millisecond
	d.verdict = durable.Ack
	if !r.calm && r.Rand().IntN(4) == 0 {
		d.verdict, event.Cause, work = durable.Nack, "503", choose(uint8(r.Rand().IntN(4)), work, work, work, post.Timeout)
	}
	broker.After(r.UpTo(work), func() { broker.Handle(event) })
}
