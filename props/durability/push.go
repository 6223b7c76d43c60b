package durability

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/props/durability/reference"
	"example.com/tandem/sim/deploy"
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
	var pause, retryAfter time.Duration
	if !r.calm && r.Rand().IntN(100) < cmp.Or(int(r.plan.PushFailurePercent), 25) {
		status := choose(uint8(r.Rand().IntN(4)), "500", "500", "503", "429")
		d.verdict, event.Cause, event.Data, work = durable.Nack, status, []byte(status), choose(uint8(r.Rand().IntN(4)), work, work, work, post.Timeout)
		if status == "429" {
			retryAfter = r.UpTo(time.Second)
		}
		if status != "500" {
			pause = max(leastPushPause, retryAfter)
		}
	}
	postedAt, postedWall := r.trial.Now(), r.wallOf(broker)
	broker.After(r.UpTo(work), func() {
		if retryAfter > 0 {
			event.Wall = int64(postedWall + r.trial.Now() - postedAt + retryAfter)
		}
		d.pauseEnds = r.trial.Now() + pause*9/10 // The broker's clock may run fast.
		broker.Handle(event)
	})
}

// leastPushPause is how long a post keeps its turn when the endpoint says that it is overloaded.
const leastPushPause = 100 * time.Millisecond

// wallOf returns the wall-clock time of a broker's last input.
func (r *Workload) wallOf(broker *world.Process) time.Duration {
	at := slices.IndexFunc(r.Brokers, func(b *deploy.Broker) bool { return b.Process == broker })
	return time.Duration(r.Brokers[at].Server.Queues().Wall())
}

// judgePause checks that a broker slowed down for an overloaded endpoint. A change to the
// queue's settings ends the pause.
func (r *Workload) judgePause(handout *reference.Handout) {
	if d := r.taken[handout]; d != nil && handout.Verdict == durable.Nack && len(handout.To.Endpoints) == 1 && handout.AnsweredAt < d.pauseEnds {
		r.trial.Failf(reference.OnTime, handout.Broker, "the endpoint was too busy for message %s, and the broker goes on %v too soon", handout.Label, d.pauseEnds-handout.AnsweredAt)
	}
}
