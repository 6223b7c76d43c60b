package gateway

import (
	"cmp"
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// maxAnswering bounds a session's calls, other than publishes, that the queues have yet to answer.
const maxAnswering = 1024

// calls is those of a session that have yet to be answered.
type calls struct {
	// waiting has not reached the queues. The gateway bounds it, by reading no more while the session is Full.
	waiting ordered.Ring[call]
	// batch is the publishes that are to share a frame. They count as unconfirmed already.
	batch       []durable.Publication
	unconfirmed ordered.Ring[unconfirmed]
	// answering is by the number of the call. barriers has those of the Barriers, whose answers have none.
	answering map[uint64]call
	barriers  ordered.Ring[uint64]
	// publishing and committing are how much of each window is in use.
	publishing, committing ledger.Amount
	lastSequence, lastCall uint64
	// lastBatch is the length of the last batch that was sent.
	lastBatch int
}

// call is a publish, unless it has one of the fields after confirmed.
type call struct {
	publication *durable.Publication
	// confirmed takes the result of a publish or a commit.
	confirmed func(id uint64, err error)
	commit    *durable.Commit
	manage    *durable.Manage
	// managed is set without manage for a Barrier.
	managed func(*durable.Managed, error)
}

type unconfirmed struct {
	size      int
	confirmed func(id uint64, err error)
	// refusal is set if the message was not sent at all. Its result still waits for its turn.
	refusal error
}

func isFull(window ledger.Amount) bool {
	return window.Messages >= durable.WindowMessages || window.Bytes >= durable.WindowBytes
}

// Full reports whether the gateway should stop reading from its client until a Wake. Calls are taken all the same.
func (s *Session) Full() bool {
	return s.waiting.Len() > 0 || isFull(s.publishing) || len(s.answering) >= maxAnswering
}

func (s *Session) idle() bool { return s.waiting.Len()+s.unconfirmed.Len()+len(s.answering) == 0 }

// Publish sends a message that is confirmed once it is safe, and keeps its memory. A session's
// publishes get their results in order. The session sets the Sequence.
func (s *Session) Publish(p durable.Publication, confirmed func(id uint64, err error)) {
	if s.Full() || s.failure != nil {
		s.waiting.Push(call{publication: new(p), confirmed: confirmed})
	} else {
		s.addToBatch(&p, confirmed)
	}
	s.schedule()
}

func (s *Session) addToBatch(p *durable.Publication, confirmed func(uint64, error)) {
	if refusal := s.checkSize(p); refusal != nil {
		s.unconfirmed.Push(unconfirmed{confirmed: confirmed, refusal: refusal})
		s.schedule()
		return
	}
	s.lastSequence++
	p.Sequence = s.lastSequence
	if s.batch == nil {
		s.batch = make([]durable.Publication, 0, s.lastBatch) // A busy publisher's batches are alike in size.
	}
	s.batch = append(s.batch, *p)
	s.publishing.Add(1, int64(p.Size()))
	s.unconfirmed.Push(unconfirmed{size: p.Size(), confirmed: confirmed})
}

// checkSize spares the session an error that the queues would take for a breach of the protocol.
func (s *Session) checkSize(p *durable.Publication) error {
	if limit := s.host.Terms.PayloadBytes; !p.Record.Fits(limit) {
		return fmt.Errorf("%w: a message may have %d bytes of payload and %d of headers", message.ErrLimit, limit, wire.MaxHeaderBytes)
	}
	return nil
}

// Commit answers deliveries, publishes messages and changes records, all or none. The session sets
// the Call, the messages' Sequences, the deliveries' Client, and the Verdict if that is zero. The
// function is given the first message's ID.
func (s *Session) Commit(request *durable.Commit, committed func(firstID uint64, err error)) {
	request.Verdict = cmp.Or(request.Verdict, durable.Ack)
	for i := range request.Messages {
		request.Messages[i].Sequence = uint64(i + 1)
	}
	for i := range request.Deliveries {
		request.Deliveries[i].Client = cmp.Or(request.Deliveries[i].Client, s.Live.ID())
	}
	c := call{commit: request, confirmed: committed}
	if len(request.Messages) > 0 || s.failure != nil {
		s.enqueue(c)
	} else {
		s.sendWaiting()
		s.send(c)
	}
}

// Write changes records, and calls written once that is safe. Like a Commit that has no
// messages, it goes ahead of the calls that wait for a window.
func (s *Session) Write(changes []durable.Change, written func(err error)) {
	var committed func(uint64, error)
	if written != nil {
		committed = func(_ uint64, err error) { written(err) }
	}
	s.Commit(&durable.Commit{Changes: changes}, committed)
}

// Manage makes a request about queues, topics or schemas. The answer is never nil. The session
// sets the Call and Extended.
func (s *Session) Manage(request *durable.Manage, managed func(answer *durable.Managed, err error)) {
	request.Extended = true
	s.enqueue(call{manage: request, managed: managed})
}

// Barrier calls a function once all that the session has published or answered before is safe,
// and so shows in the catalog. It does not wait for a message that waits for a schema's check.
func (s *Session) Barrier(passed func(err error)) {
	s.enqueue(call{managed: func(_ *durable.Managed, err error) { passed(err) }})
}

func (s *Session) enqueue(c call) {
	s.waiting.Push(c)
	if s.failure != nil {
		s.schedule()
	}
	s.sendWaiting()
}

// sendWaiting passes on the batch, and the waiting calls for which there is room.
func (s *Session) sendWaiting() {
	if s.failure != nil {
		return
	}
	for s.waiting.Len() > 0 && s.hasRoomFor(s.waiting.At(0)) {
		if c := s.waiting.Pop(); c.publication != nil {
			s.addToBatch(c.publication, c.confirmed)
		} else {
			s.sendBatch()
			s.send(c)
		}
	}
	s.sendBatch()
}

func (s *Session) hasRoomFor(c *call) bool {
	if c.publication != nil {
		return !isFull(s.publishing)
	}
	return len(s.answering) < maxAnswering && (c.commit == nil || !isFull(s.committing))
}

func (s *Session) sendBatch() {
	if batch := s.batch; len(batch) > 0 {
		s.batch, s.lastBatch = nil, len(batch)
		s.Live.Count(len(batch), 0)
		s.queues().PublishConfirmed(&durable.Publish{Messages: batch})
	}
}

func (s *Session) send(c call) {
	if s.answering == nil {
		s.answering = map[uint64]call{}
	}
	s.lastCall++
	s.answering[s.lastCall] = c
	switch {
	case c.commit != nil:
		s.sendCommit(c.commit)
	case c.manage != nil:
		c.manage.Call = s.lastCall
		s.queues().Manage(c.manage)
	default:
		s.barriers.Push(s.lastCall)
		s.queues().Barrier()
	}
}

func (s *Session) sendCommit(request *durable.Commit) {
	request.Call = s.lastCall
	refusal := durable.CheckCommit(request)
	for i := range request.Messages {
		refusal = cmp.Or(refusal, s.checkSize(&request.Messages[i]))
		s.committing.Add(1, int64(request.Messages[i].Size()))
	}
	if refusal != nil {
		(*sessionHandler)(s).Answer(&durable.Committed{Call: request.Call, Refusal: durable.Refuse(refusal)})
		return
	}
	s.Live.Count(len(request.Messages), 0)
	s.queues().Commit(request)
}

// finish takes the answer to a call.
func (s *Session) finish(frame wire.Frame) {
	switch frame := frame.(type) {
	case *durable.Confirm:
		for _, receipt := range frame.Receipts {
			err := durable.Err(receipt.Refusal)
			for i := range receipt.Count {
				s.finishRefused()
				s.finishPublish(receipt.ID+i, err)
			}
		}
	case *durable.Committed:
		c := s.takeCall(frame.Call)
		for i := range c.commit.Messages {
			s.committing.Add(-1, int64(c.commit.Messages[i].Size()))
		}
		c.finish(frame.FirstID, nil, durable.Err(frame.Refusal))
	case *durable.Managed:
		number := frame.Call
		if number == 0 {
			number = s.barriers.Pop()
		}
		s.takeCall(number).finish(0, frame, durable.Err(frame.Refusal))
	}
}

func (s *Session) takeCall(number uint64) call {
	c := s.answering[number]
	delete(s.answering, number)
	if len(s.answering) == 0 {
		s.answering = nil // An idle session keeps no table.
	}
	return c
}

func (c call) finish(id uint64, answer *durable.Managed, err error) {
	switch {
	case c.confirmed != nil:
		c.confirmed(id, err)
	case c.managed != nil:
		c.managed(answer, err)
	}
}

func (s *Session) finishPublish(id uint64, err error) {
	u := s.unconfirmed.Pop()
	if u.refusal == nil {
		s.publishing.Add(-1, int64(u.size))
	}
	if u.confirmed != nil {
		u.confirmed(id, cmp.Or(u.refusal, err))
	}
}

func (s *Session) finishRefused() {
	for s.unconfirmed.Len() > 0 && s.unconfirmed.At(0).refusal != nil {
		s.finishPublish(0, nil)
	}
}

// failCalls follows the failure of a session. Whatever had reached the queues may yet take effect.
func (s *Session) failCalls() {
	inDoubt := fmt.Errorf("%w: %s", durable.ErrInDoubt, s.failure.Error())
	if !s.served {
		inDoubt = s.failure
	}
	s.batch = nil
	for s.unconfirmed.Len() > 0 {
		s.finishPublish(0, inDoubt)
	}
	for _, number := range ordered.SortedKeys(s.answering) {
		s.takeCall(number).finish(0, &durable.Managed{}, inDoubt)
	}
	for range s.waiting.Len() {
		s.waiting.Pop().finish(0, &durable.Managed{}, s.failure)
	}
}
