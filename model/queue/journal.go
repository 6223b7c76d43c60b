package queue

import (
	"fmt"
	"math"
	"slices"

	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// labelRead reads consecutive labels from a queue's journal: first the extents, and then
// the labels that those refer to.
type labelRead struct {
	service *Service
	then    labelReader
	from    uint64
	count   int

	// stretch is what has been found, and awaited counts the reads in progress.
	stretch stretch
	awaited int
}

// stretch is consecutive messages of a journal. If it is empty or starts late, the journal
// has been trimmed or has ended.
type stretch struct {
	start  uint64
	labels []*ledger.Message
	// after is the journal's lasting messages up to the stretch's end.
	after ledger.Amount
}

// labelReader is something that waits for a stretch.
type labelReader interface {
	takeLabels(found stretch) error
}

// readLabels reads the whole extents that have up to count messages, from a position on. The
// first may begin before that position.
func (s *Service) readLabels(q *ledger.Queue, from uint64, count int, then labelReader) {
	s.read(q.JournalSpan(from), count, pageBytes, &labelRead{service: s, then: then, from: from, count: count})
}

func (r *labelRead) take(page *ledger.Page, _ bool) error {
	extents, err := page.Extents()
	if err != nil {
		return err
	}
	if len(extents) == 0 {
		return r.then.takeLabels(stretch{start: r.from})
	}
	found := &r.stretch
	found.start = extents[0].Start()
	for i := range extents {
		e, at := &extents[i], len(found.labels)
		if i > 0 && (e.Start() >= max(r.from, found.start)+uint64(r.count) || e.Before.Bytes-extents[0].Before.Bytes >= busyReadAhead.Bytes) {
			break
		}
		found.labels, found.after = append(found.labels, make([]*ledger.Message, e.Count)...), e.After
		if e.Label != nil {
			found.labels[at] = e.Label
			continue
		}
		r.awaited++
		r.service.read(ledger.LabelSpan(e.Body, e.Body+e.Count), int(e.Count), math.MaxInt, &extentRead{r, at, e.Body})
	}
	return r.finishIfDone()
}

// extentRead is the read of one extent's labels, which belong at an index of the stretch.
type extentRead struct {
	*labelRead
	at   int
	body uint64
}

func (r *extentRead) take(page *ledger.Page, _ bool) error {
	labels, err := page.Labels()
	if err != nil {
		return err
	}
	for _, label := range labels {
		r.stretch.labels[r.at+int(label.Body-r.body)] = label
	}
	r.awaited--
	return r.finishIfDone()
}

func (r *labelRead) finishIfDone() error {
	if r.awaited > 0 {
		return nil
	}
	return r.then.takeLabels(r.stretch)
}

// from returns the labels from a position to the end of the stretch. There are none if any
// of those is missing, because its extent has been trimmed.
func (found stretch) from(position uint64) []*ledger.Message {
	if position < found.start || position-found.start >= uint64(len(found.labels)) {
		return nil
	}
	if labels := found.labels[position-found.start:]; !slices.Contains(labels, nil) {
		return labels
	}
	return nil
}

func missingLabel(q *ledger.Queue, position uint64) error {
	return fmt.Errorf("%w: position %d of the journal of queue %q is missing", wire.ErrMalformed, position, q.Config.Name)
}

// expansion gives entries to the first of a queue's folded messages.
type expansion struct {
	backlog *backlog
	// position and place are those of the first folded message, and end is the journal's.
	position, place, end uint64
	count                int
	// then follows once that is safe, if it is not nil.
	then continuation
}

func (b *backlog) expand(count int, then continuation) {
	q := b.queue
	b.expansions++
	b.service.preparing++
	b.service.readLabels(q, q.Journal.Cursor, count, &expansion{b, q.Journal.Cursor, q.FoldedFrom(), q.Journal.End, count, then})
}

// takeLabels proposes the command even if it has no labels, because its outcome tells the
// window how far the ledger has got.
func (e *expansion) takeLabels(found stretch) error {
	q, labels := e.backlog.queue, found.from(e.position)
	if len(labels) == 0 && e.position < e.end && e.place == q.FoldedFrom() {
		return missingLabel(q, e.position)
	}
	e.backlog.service.Cover("queue.expanded")
	command := &ledger.Command{Kind: ledger.Expand, Queue: q.ID, Place: e.place, Labels: labels[:min(len(labels), e.count)]}
	e.backlog.service.propose(&proposal{then: e}, command)
	return nil
}

func (e *expansion) safe(outcome *ledger.Outcome) {
	b := e.backlog
	b.expansions--
	b.service.preparing--
	if b.window != nil {
		b.window.expanded(outcome)
		b.markDirty()
	}
	if e.then != nil {
		e.then.safe(outcome)
	}
}
