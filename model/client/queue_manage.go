package client

import (
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// maxManaging bounds the OpManage calls that the broker has yet to answer, so that
// they and their answers fit a link's control queue.
const maxManaging = 32

func (q *queueClient) manage(call *openCall) error {
	call.Manage.Call, call.Manage.Extended = call.id, true
	if err := checkManage(call.Manage, q.terms.Names()); err != nil {
		return err
	}
	q.managing.Put(call.id, call)
	q.unsent.Push(call.id)
	return nil
}

// checkManage fills in a queue's defaults, and catches what would not fit a frame.
func checkManage(request *durable.Manage, names topic.Limits) error {
	switch {
	case max(len(request.Name), len(request.Topic.Name), len(request.Topic.Schema)) > max(names.TopicBytes, 2*durable.MaxNameBytes):
		return fmt.Errorf("%w: the name is too long", message.ErrLimit)
	case len(request.Body) > durable.MaxBodyBytes:
		return fmt.Errorf("%w: the request has %d bytes; the limit is %d", message.ErrLimit, len(request.Body), durable.MaxBodyBytes)
	case request.Operation == durable.SeekQueue:
		return durable.CheckTarget(&request.Target)
	case request.Operation == durable.CreateSnapshot:
		return durable.CheckSnapshotName(request.Target.Snapshot)
	case request.Operation == durable.DeleteSnapshot:
		return durable.CheckName("snapshot", request.Target.Snapshot)
	case request.Operation == durable.CreateSchema:
		return durable.CheckSchema(&request.Schema)
	case request.Operation == durable.CreateQueue || request.Operation == durable.UpdateQueue:
		request.Queue = durable.WithDefaults(request.Queue)
		return durable.CheckQueue(&request.Queue, names)
	}
	return nil
}

func (q *queueClient) sendManages() {
	for q.unsent.Len() > 0 && q.unanswered < maxManaging {
		call := q.managing.Get(q.unsent.Pop())
		if call == nil {
			continue
		}
		if err := q.checkManageVersion(call.Manage); err != nil {
			q.abort(call, err)
			continue
		}
		call.sentOn = q.session.conn.ID
		q.unanswered++
		q.session.conn.Send(call.Manage)
	}
}

func (q *queueClient) checkManageVersion(request *durable.Manage) error {
	switch {
	case !request.NeedsVersion2():
		return nil
	case request.Operation == durable.CallGateway || request.Queue.Where != "":
		return q.needVersion2("other protocols and conditions on attributes")
	case durable.HasExtension(&request.Queue):
		return q.needVersion2("keep-acked, key-batches, auto-delete and delete-unused")
	default:
		return q.needVersion2("seeks, snapshots and peeks")
	}
}

func (q *queueClient) handleManaged(answer *durable.Managed) {
	q.unanswered--
	if call := q.managing.Get(answer.Call); call != nil {
		q.managing.Delete(call.id)
		for i := range answer.Peeked {
			record := &answer.Peeked[i].Record // It points into the link's buffer.
			record.Headers, record.Payload = slices.Clone(record.Headers), slices.Clone(record.Payload)
		}
		answer.Body = slices.Clone(answer.Body)
		call.result.Managed = answer
		q.calls.finish(call, durable.Err(answer.Refusal))
	}
}
