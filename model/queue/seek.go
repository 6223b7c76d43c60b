package queue

import (
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
)

// maxSearches bounds the requests that are reading the disk. Later requests wait.
const maxSearches = 8

// search is a request that reads the disk before it can be proposed or answered.
type search struct {
	backlog  *backlog
	session  *Session
	request  *durable.Manage
	revision uint64
}

// startSearch takes a seek, a peek or a request for a snapshot, on a queue that exists.
func (c *Session) startSearch(request *durable.Manage) error {
	s := c.service
	q := s.ledger.Queue(request.Name)
	b, target := s.backlogs.Get(q.ID), &request.Target
	var first uint64
	switch named := request.Operation == durable.CreateSnapshot || request.Operation == durable.SeekQueue && target.Kind == durable.AtSnapshot; {
	case b == nil:
		return ledger.NotFound("queue", request.Name)
	case named && !q.Config.KeepAcked:
		return fmt.Errorf("%w: queue %q does not keep acknowledged messages, so it has no use for snapshots", message.ErrInvalid, request.Name)
	case request.Operation != durable.SeekQueue:
	case b.window == nil:
		return busyError(q)
	case named:
		var err error
		first, err = q.SnapshotPosition(target.Snapshot)
		if err != nil {
			return err
		}
	case !q.Config.KeepAcked && target.Kind != durable.End:
		b.startScan(&scan{session: c, request: request})
		return nil
	}
	s.searches++
	c.unanswered++
	return search{b, c, request, q.Revision}.begin(first)
}

func (r search) begin(first uint64) error {
	b, q := r.backlog, r.backlog.queue
	switch {
	case r.request.Operation == durable.PeekQueue:
		return b.find(r.request.From, &peek{search: r})
	case r.request.Operation == durable.CreateSnapshot:
		return b.find(0, snapshotSearch{r})
	case r.request.Target.Kind == durable.End:
		r.propose(ledger.AtEnd, ledger.Amount{})
		return nil
	}
	j := &q.Journal
	seek := &seek{search: r, first: first, low: max(first, j.Kept), high: j.End, end: j.End, total: j.Total()}
	seek.goal = goalOf(&r.request.Target)
	seek.goal.queued = max(seek.goal.queued, b.service.wallNow()-ledger.WallTime(q.Config.Retention)+1)
	seek.narrow()
	return nil
}

func (r search) end() {
	r.backlog.service.searches--
	r.session.unanswered--
}

func (r search) answer(answer *durable.Managed) {
	r.end()
	answer.Call = r.request.Call
	r.backlog.service.replyInTurn(r.session, answer)
}

func (r search) refuse(reason error) { r.answer(&durable.Managed{Refusal: durable.Refuse(reason)}) }

func (r search) propose(position uint64, before ledger.Amount) {
	r.backlog.service.searches--
	command := &ledger.Command{Kind: ledger.Locate, Queue: r.backlog.queue.ID, Revision: r.revision, Position: position, Before: before, Request: *r.request}
	r.backlog.service.propose(&proposal{mustSync: true, session: r.session, request: r.request}, command)
}

// snapshotSearch finds the position of a queue's oldest unacknowledged message.
type snapshotSearch struct{ search }

func (r snapshotSearch) found(item ledger.Item) error {
	q := r.backlog.queue
	r.propose(q.Journal.End-(q.Next-max(item.Place, q.KeptFrom())), ledger.Amount{})
	return nil
}

// goal is the least time and ID of the message at which a seek stops.
type goal struct {
	queued ledger.WallTime
	id     uint64
}

func goalOf(target *durable.Target) goal {
	switch target.Kind {
	case durable.AtTime:
		return goal{queued: ledger.WallTime(target.UnixNanos)}
	case durable.AtID:
		return goal{id: target.ID}
	default:
		return goal{}
	}
}

func (g goal) reachedBy(queued ledger.WallTime, id uint64) bool {
	return queued >= g.queued && id >= g.id
}

// seek finds the first message in a journal that reaches a goal: by bisection among the
// extents, and then among the labels.
type seek struct {
	search
	goal goal
	// first is a snapshot's position, or zero.
	first uint64
	// The message is at low or later, and its extent begins no later than high.
	low, high uint64
	// end and total are the journal's when the seek began.
	end   uint64
	total ledger.Amount
	// before is the journal's lasting messages before low, once that is the result.
	before ledger.Amount
}

func (r *seek) middle() uint64 { return r.low + (r.high-r.low)/2 }

func (r *seek) narrow() {
	s, q := r.backlog.service, r.backlog.queue
	if r.low < r.high {
		s.read(q.JournalSpan(r.middle()), 1, pageBytes, r)
	} else {
		s.readLabels(q, r.low, s.Limit(pagePairs), r)
	}
}

func (r *seek) take(page *ledger.Page, _ bool) error {
	extents, err := page.Extents()
	switch {
	case err != nil:
		return err
	case len(extents) == 0 || r.goal.reachedBy(extents[0].Latest, extents[0].HighestID):
		r.high = r.middle()
	default:
		r.low = min(extents[0].End, r.end)
	}
	r.narrow()
	return nil
}

func (r *seek) takeLabels(found stretch) error {
	q, began := r.backlog.queue, r.low
	labels := found.from(r.low)
	for i, label := range labels {
		if r.low < r.end && r.goal.reachedBy(label.Queued, label.ID) {
			r.before = found.after
			for _, later := range labels[i:] {
				if !later.Transient {
					r.before.Add(-1, later.Size)
				}
			}
			return r.checkEarlier(0)
		}
		r.low++
	}
	r.low = max(r.low, q.Journal.Kept)
	switch {
	case r.low >= r.end || r.revision != q.Revision:
		r.low, r.before = r.end, r.total
		return r.checkEarlier(0)
	case r.low == began:
		return missingLabel(q, r.low)
	}
	r.narrow()
	return nil
}

// checkEarlier looks among the messages from before the queue kept any, from a place on. The
// seek would acknowledge them all, and so must not reach back to one.
func (r *seek) checkEarlier(from uint64) error {
	q := r.backlog.queue
	if r.low > q.Journal.Kept || r.first > q.Journal.Kept || max(from, q.Floor) >= q.KeptFrom() || r.revision != q.Revision {
		r.backlog.service.Cover("queue.sought")
		r.propose(r.low, r.before)
		return nil
	}
	return r.backlog.find(from, r)
}

func (r *seek) found(item ledger.Item) error {
	q, m := r.backlog.queue, item.Message
	if m == nil || item.Place >= q.KeptFrom() {
		return r.checkEarlier(q.Next)
	}
	if !r.goal.reachedBy(m.Queued, m.ID) {
		return r.checkEarlier(item.Place + 1)
	}
	r.refuse(fmt.Errorf("queue %q is %w: the seek reaches unacknowledged messages from before it kept any; consume them first, or seek past them",
		q.Config.Name, durable.ErrInUse))
	return nil
}
