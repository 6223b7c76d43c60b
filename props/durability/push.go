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
	var posted *reference.Loan
	for _, loan := range slices.Backward(r.referee.Loans) {
		if loan.Broker == broker.Name() && loan.To.Queue == body.Subscription && (message.ID{Sequence: loan.ID}).String() == in.MessageID &&
			loan.Attempt == body.DeliveryAttempt && loan.Label == m.label() && slices.Contains(loan.To.Endpoints, post.Address) && r.taken[loan] == nil &&
			(posted == nil || posted.To == loan.To) {
			posted = loan // One consumer's loans are posted oldest first.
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
