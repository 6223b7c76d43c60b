package queue

import (
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// The driver checks schemas, so a request that needs a check has to wait. It waits in its
// publisher's inbox, and so does whatever that publisher sends next. Nothing of a request
// takes effect until it leaves the inbox: it is as if the network had delayed it.

const (
	// maxHeldBytes bounds a session's waiting requests, apart from those that a window
	// bounds. More is a breach of the protocol.
	maxHeldBytes = 32 << 20
	// A publisher of plain messages is held back while maxOwnPlainBytes of them wait, and all
	// those on topics with schemas are while maxPlainBytes wait in all. Publishers that come
	// and go could still pile messages up, so at plainBytesCeiling the queues take no more.
	maxOwnPlainBytes  = 1 << 20
	maxPlainBytes     = 32 << 20
	plainBytesCeiling = 128 << 20
	// submissionBytes and publicationBytes stand for the memory that a waiting request and
	// a waiting message take beyond their content.
	submissionBytes, publicationBytes = 256, 128
)

// submission is a session's request, or a batch of plain messages.
type submission struct {
	// session and frame are nil for plain messages, and sender is set only for those.
	session *Session
	frame   wire.Frame
	sender  string
	// commitment is set if the frame is a Commit.
	commitment   *commitment
	publications []durable.Publication
	// verdicts is nil until a check is needed. It then has a place for each publication, or
	// one for the schema that the request creates.
	verdicts []*verdict
	// bytes is what it counts toward the limits above while it waits.
	bytes int
}

// inbox is one publisher's waiting submissions, oldest first. As long as it exists, it
// either has a check in progress or waits for its turn in one checkLane.
type inbox struct {
	publisher   message.PeerID
	submissions ordered.Ring[*submission]
	plainBytes  int
}

// concernsConsumers reports whether the submission starts a consumer or answers deliveries.
func (r *submission) concernsConsumers() bool {
	switch r.frame.(type) {
	case *durable.Consume, *durable.Report, *durable.Commit, *durable.Adjust:
		return true
	}
	return false
}

// submit carries out a request now, or once the checks ahead of it are done.
func (c *Session) submit(frame wire.Frame) error {
	s, r := c.service, &submission{session: c, frame: frame}
	if err := r.admit(); err != nil {
		return err
	}
	if !s.mustWait(c.user.ID, r) {
		return s.carryOut(r)
	}
	if request, ok := frame.(*durable.Manage); ok {
		request.Body = slices.Clone(request.Body) // It points into the link's buffer.
	}
	if len(r.publications) == 0 {
		r.bytes = submissionBytes + len(wire.Append(nil, frame))
	}
	if c.heldBytes+r.bytes > maxHeldBytes {
		return fmt.Errorf("%w: over %d bytes of requests wait for a schema check", message.ErrLimit, maxHeldBytes)
	}
	s.hold(c.user.ID, r)
	if report, ok := frame.(*durable.Report); ok {
		s.Cover("queue.report-behind-check")
		return c.report(&durable.Report{Consumer: report.Consumer}) // Its answers wait, but the consumer is alive.
	}
	return nil
}

// admit counts a request against its window, and returns the client's breach of the protocol.
func (r *submission) admit() error {
	switch frame := r.frame.(type) {
	case *durable.Publish:
		r.publications = frame.Messages
		for i := range frame.Messages {
			if err := r.session.admit(&frame.Messages[i]); err != nil {
				return err
			}
		}
	case *durable.Commit:
		r.publications, r.commitment = frame.Messages, &commitment{session: r.session, frame: frame}
		return r.commitment.admit()
	case *durable.Manage:
		if r.payloadCheck() != nil {
			for _, record := range frame.Payloads {
				r.publications = append(r.publications, durable.Publication{Record: record})
			}
		}
	}
	return nil
}

// submitPlain is submit for a batch of plain messages.
func (s *Service) submitPlain(stream *flow.Stream, publications []durable.Publication) {
	r := &submission{sender: stream.Sender, publications: publications}
	if !s.mustWait(stream.Publisher, r) {
		s.publishPlain(r)
		return
	}
	if s.checks.plainBytes >= plainBytesCeiling {
		s.counts.unstored += int64(len(publications))
		return
	}
	s.Cover("queue.plain-awaits-check")
	r.bytes = submissionBytes
	for i := range publications {
		r.bytes += publicationBytes + publications[i].Size()
		if s.witness != nil {
			s.witness.Held(&publications[i])
		}
	}
	s.hold(stream.Publisher, r)
}

// HoldsBack implements broker.Selective.
func (s *Service) HoldsBack(stream *flow.Stream) bool {
	if box := s.checks.inboxes.Get(stream.Publisher); box != nil && box.plainBytes >= s.Limit(maxOwnPlainBytes) {
		return true
	}
	return s.checks.plainBytes >= s.Limit(maxPlainBytes) && s.schemaOf(stream.Topic) != nil
}

// mustWait lets a consumer's requests pass its client's publishes, so that checks cost it no
// lease. They cannot pass a transaction, which may name the same deliveries.
func (s *Service) mustWait(publisher message.PeerID, r *submission) bool {
	if r.concernsConsumers() && len(r.publications) == 0 {
		return r.session.heldForConsumers > 0
	}
	box := s.checks.inboxes.Get(publisher)
	return box != nil && box.submissions.Len() > 0 || s.firstUnchecked(r) != nil
}

func (s *Service) hold(publisher message.PeerID, r *submission) {
	box := s.checks.inboxes.Get(publisher)
	if box == nil {
		box = &inbox{publisher: publisher}
		s.checks.inboxes.Put(publisher, box)
		s.checks.brief.waiting.Push(box)
	}
	box.submissions.Push(r)
	s.countHeld(box, r, 1)
	s.startChecks()
}

// countHeld counts a submission that enters an inbox, or with a sign of -1 one that leaves it.
func (s *Service) countHeld(box *inbox, r *submission, sign int) {
	c := r.session
	if c == nil {
		box.plainBytes += sign * r.bytes
		s.checks.plainBytes += sign * r.bytes
		return
	}
	c.unanswered += sign
	c.heldBytes += sign * r.bytes
	if r.concernsConsumers() {
		c.heldForConsumers += sign
	}
	if t := r.commitment; t != nil {
		c.committing.Messages += int64(sign) * t.amount.Messages
		c.committing.Bytes += int64(sign) * t.amount.Bytes
	}
}

// release carries out the oldest submissions, up to the first that needs a check. It returns
// the verdict which that one lacks, or deletes the inbox and returns nil.
func (s *Service) release(box *inbox) *verdict {
	for box.submissions.Len() > 0 {
		if missing := s.firstUnchecked(*box.submissions.At(0)); missing != nil {
			return missing
		}
		r := box.submissions.Pop()
		s.countHeld(box, r, -1)
		if r.session == nil {
			s.publishPlain(r)
			s.broker.Relieve()
		} else if err := s.carryOut(r); err != nil {
			r.session.end()
			r.session.handler.Answer(&durable.Suspended{Refusal: durable.Refuse(err)})
		}
	}
	s.checks.inboxes.Delete(box.publisher)
	return nil
}

// discardHeld follows the end of a session. Its client will resend the publishes, so their
// verdicts are kept.
func (c *Session) discardHeld() {
	s := c.service
	box := s.checks.inboxes.Get(c.user.ID)
	if box == nil {
		return
	}
	for range box.submissions.Len() {
		r := box.submissions.Pop()
		if r.session != c {
			box.submissions.Push(r)
			continue
		}
		s.countHeld(box, r, -1)
		s.keepVerdicts(r)
	}
}

// discardInboxes follows the end of a term. The checks in progress are left to end, since
// the driver must not be given more until they have.
func (s *Service) discardInboxes() {
	for _, box := range s.checks.inboxes.All() {
		for box.submissions.Len() > 0 {
			if r := box.submissions.Pop(); r.session == nil {
				s.counts.unstored += int64(len(r.publications))
			}
		}
	}
	s.checks.inboxes, s.checks.plainBytes = ordered.Map[message.PeerID, *inbox]{}, 0
	for _, lane := range s.checks.lanes() {
		lane.waiting, lane.inbox = ordered.Ring[*inbox]{}, nil
	}
}

// Checking reports whether any request or message waits for a schema check.
func (s *Service) Checking() bool { return s.checks.inboxes.Len() > 0 }
