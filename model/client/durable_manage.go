package client

import (
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

type managing struct {
	request durable.Manage
	sent    bool
}

// Manage starts a call about queues, topics or schemas.
func (d *Durable) Manage(now machine.Time, request durable.Manage) CallID {
	request.Call = d.newCall(now)
	if err := d.checkRequest(&request); err != nil {
		d.finish(DurableResult{Call: request.Call, Err: err})
		return request.Call
	}
	d.managing.Put(request.Call, &managing{request: request})
	d.unsent.Push(request.Call)
	d.advance()
	return request.Call
}

// maxManaging bounds the Manage calls in progress, so that they and their
// answers fit a link's control queue.
const maxManaging = 32

// checkRequest catches what could not even be put in a frame.
func (d *Durable) checkRequest(request *durable.Manage) error {
	names := d.client.terms.Names()
	switch {
	case d.client.closing.stage != open:
		return message.ErrClosed
	case d.managing.Len() >= maxCalls:
		return fmt.Errorf("%w: %d calls are in progress", message.ErrLimit, maxCalls)
	case max(len(request.Name), len(request.Topic.Name), len(request.Topic.Schema)) > max(names.TopicBytes, 2*durable.MaxNameBytes):
		return fmt.Errorf("%w: the name is too long", message.ErrLimit)
	case request.Operation == durable.CreateSchema:
		return durable.CheckSchema(&request.Schema)
	case request.Operation == durable.CreateQueue || request.Operation == durable.UpdateQueue:
		request.Queue = durable.WithDefaults(request.Queue)
		return durable.CheckQueue(&request.Queue, names)
	}
	return nil
}

// sendManages sends as many of the waiting Manage calls as may be in progress.
func (d *Durable) sendManages() {
	for d.link != nil && d.unsent.Len() > 0 && d.unanswered < maxManaging {
		if m := d.managing.Get(d.unsent.Pop()); m != nil {
			m.sent = true
			d.unanswered++
			d.link.Send(&m.request)
		}
	}
}

func (d *Durable) managed(answer *durable.Managed) error {
	d.unanswered--
	if d.managing.Has(answer.Call) {
		d.managing.Delete(answer.Call)
		d.finish(DurableResult{Call: answer.Call, Err: durable.Err(answer.Refusal), Managed: answer})
	}
	return nil
}
