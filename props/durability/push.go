package durability

import (
	"encoding/json"
	"fmt"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/world"
)

// takePush stands for the HTTP endpoint of a push queue. The endpoint never
// learns whether its answer was recorded.
func (r *Workload) takePush(broker *world.Process, post machine.Effect) {
	var body struct {
		Message struct {
			Data      []byte
			MessageID string
		}
		Subscription    string
		DeliveryAttempt int
	}
	d := &Delivery{Consumer: "endpoint", Verdict: durable.Ack}
	err := json.Unmarshal(post.Data, &body)
	if err == nil {
		_, err = fmt.Sscanf(body.Message.MessageID, "broker-%d", &d.ID)
	}
	if err != nil {
		r.trial.Failf(StoredOnce, broker.Name(), "a push is malformed: %v", err)
	}
	d.Attempt = body.DeliveryAttempt
	r.delivered(d, body.Subscription, body.Message.Data)
	d.Answer = history.Span{Begin: d.At, End: history.Never}
	event := machine.Event{Kind: machine.Posted, Token: post.Token}
	if !r.calm && r.Rand().IntN(4) == 0 {
		d.Verdict, event.Cause = durable.Nack, "503"
	}
	broker.After(r.UpTo(10*time.Millisecond), func() { broker.Handle(event) })
}
