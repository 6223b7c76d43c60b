package queue

import "example.com/tandem/model/queue/ledger"

// finder reads the oldest unacknowledged message of a queue at or after a place, while the
// queue goes on. A message that is removed meanwhile may or may not be found.
type finder struct {
	backlog *backlog
	from    uint64
	then    findReader

	// These are as of the reads of the lanes, of which awaited are in progress.
	revision, foldedFrom, cursor, end uint64
	awaited                           int
	oldest                            ledger.Item
}

// findReader is something that waits for a finder. At the end of the queue, the item has no
// message, and the place that the next to arrive would have.
type findReader interface {
	found(item ledger.Item) error
}

func (b *backlog) find(from uint64, then findReader) error {
	q := b.queue
	f := &finder{
		backlog: b, from: max(from, q.Floor), then: then,
		revision: q.Revision, foldedFrom: q.FoldedFrom(), cursor: q.Journal.Cursor, end: q.Next,
	}
	for priority := range uint8(ledger.Priorities) {
		if q.Lanes&(1<<priority) != 0 && f.from < f.foldedFrom {
			f.awaited++
			b.service.read(q.LaneSpan(priority, f.from, f.foldedFrom), progressAndMessage, minPageBytes, f)
		}
	}
	return f.chooseIfDone()
}

func (f *finder) take(page *ledger.Page, _ bool) error {
	item, err := page.Next()
	if err != nil {
		return err
	}
	if item.Message != nil && (f.oldest.Message == nil || item.Place < f.oldest.Place) {
		f.oldest = item
	}
	f.awaited--
	return f.chooseIfDone()
}

func (f *finder) chooseIfDone() error {
	b, item := f.backlog, f.oldest
	switch {
	case f.awaited > 0:
	case item.Pointer:
		key := item.Message.Key
		b.service.read(b.queue.ChainSpan(key, item.Place, item.Place+1), progressAndMessage, minPageBytes+len(key), (*chainFinder)(f))
	case item.Message != nil:
		return f.finish(item)
	case max(f.from, f.foldedFrom) < f.end:
		f.from = max(f.from, f.foldedFrom)
		b.service.readLabels(b.queue, f.position(), 1, f)
	default:
		return f.finish(ledger.Item{Place: f.end})
	}
	return nil
}

func (f *finder) position() uint64 { return f.cursor + (f.from - f.foldedFrom) }

// chainFinder is a finder that is following a pointer.
type chainFinder finder

func (f *chainFinder) take(page *ledger.Page, _ bool) error {
	item, err := page.Next()
	switch {
	case err != nil:
		return err
	case item.Message == nil:
		return f.backlog.find(f.oldest.Place+1, f.then)
	default:
		return (*finder)(f).finish(item)
	}
}

func (f *finder) takeLabels(found stretch) error {
	q := f.backlog.queue
	switch labels := found.from(f.position()); {
	case len(labels) > 0:
		return f.finish(ledger.Item{Place: f.from, Message: labels[0]})
	case f.revision == q.Revision && f.from >= q.FoldedFrom():
		return missingLabel(q, f.position())
	default:
		return f.backlog.find(f.from, f.then) // The message has left the journal, for an entry or for good.
	}
}

func (f *finder) finish(item ledger.Item) error {
	switch q := f.backlog.queue; {
	case f.revision != q.Revision:
		return f.backlog.find(f.from, f.then)
	case item.Message != nil && (item.Place < q.Floor || q.Lost(item.Place, &item.Message.Summary)):
		return f.backlog.find(item.Place+1, f.then)
	default:
		return f.then.found(item)
	}
}
