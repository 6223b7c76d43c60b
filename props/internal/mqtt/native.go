package mqtt

import (
	"strconv"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

// nativeClient publishes to the devices, and reads what they publish.
type nativeClient struct {
	*deploy.Client
	run *run
	had map[*write]bool
	// open counts the calls that have yet to return.
	open int
}

func (r *run) startNative() {
	n := &nativeClient{Client: r.NewClient(r.Config.Client), run: r, had: map[*write]bool{}}
	r.native, n.Program.Identity, n.Wall = n, root, func() history.Time { return deploy.Epoch + r.Now() }
	// The client is farther away than the devices, so a SUBACK that did not wait for it would come first.
	n.Start(&deploy.Node{Host: r.AddHost("native", world.Link{Delay: 4 * time.Millisecond})})
	number := durable.Schema{Name: "number", Type: durable.JSONSchema, Definition: `{"type": "integer"}`}
	n.mustManage(&durable.Manage{Operation: durable.CreateSchema, Schema: number})
	n.mustManage(&durable.Manage{Operation: durable.CreateTopic, Topic: durable.TopicConfig{Name: checkedTopic, Schema: number.Name}})
	n.open++
	n.Do(func() {
		n.Subscribe(client.Call{Filters: []topic.Filter{{Pattern: "t/#"}}}, func(client.Result) { n.open-- }, n.judge)
	})
}

func (n *nativeClient) mustManage(request *durable.Manage) {
	succeeded := false
	n.Do(func() {
		n.Call(client.Call{Op: client.OpManage, Manage: request}, func(result client.Result) { succeeded = result.Err == nil })
	})
	n.run.await("a native call has not succeeded", func() bool { return succeeded })
}

func (n *nativeClient) publish(w *write) {
	n.open++
	n.Do(func() {
		n.run.begin(w)
		w.qos = min(w.qos, 1)
		m := &message.Message{Topic: w.topic, Payload: w.payload()}
		if w.properties {
			m.ContentType, m.ReplyTo, m.CorrelationID = "text/plain", "answers", "\xff"
			m.Attributes = map[string]string{serialName: strconv.Itoa(w.serial), "not text": "\xff"}
		}
		if w.expires {
			m.Expiry = messageExpiry
		}
		done := func(err error) {
			n.open--
			w.End, w.confirmed = n.run.trial.Now(), err == nil
		}
		if w.qos > 0 {
			n.PublishConfirmed(m, n.Wall(), durable.PublishOptions{}, func(result client.Result) { done(result.Err) })
		} else {
			n.Publish(m, func(_ uint64, err error) { done(err) })
		}
	})
}

func (n *nativeClient) judge(d *client.Delivery) {
	if d.Event.Kind != 0 {
		return
	}
	r, m := n.run, &d.Message
	w := r.writeOf(m.Topic, m.Payload, "native")
	crossed := m.ContentType == "text/plain" && m.ReplyTo == "answers" && m.CorrelationID == "\xff" && m.Attributes[serialName] == strconv.Itoa(w.serial)
	if crossed != w.properties || (m.Expiry == messageExpiry) != w.expires {
		r.trial.Failf(conforms, "native", "message %d comes with other headers than its properties", w.serial)
	}
	if n.had[w] && w.from != nil && r.isSingle(w) {
		r.trial.Failf(exactlyOnce, "native", "message %d comes twice", w.serial)
	}
	n.had[w] = true
}

func (n *nativeClient) judgeEnd() {
	r := n.run
	for _, w := range r.writes {
		if len(r.faults) == 0 && w.from != nil && w.topic[0] == 't' && r.reachedBroker(w) && !n.had[w] {
			r.trial.Failf(guarantee.NoSilentLoss, "native", "a device's message %d has not come", w.serial)
		}
	}
}
