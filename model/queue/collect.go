package queue

import (
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/queue/ledger"
)

// maxNoteBytes bounds one read of notes.
const maxNoteBytes = 64 << 10

// collector gives back the space of bodies. It trims journals, sweeps abandoned areas, and
// adds up the notes that those and all other commands leave. It takes one page at a time,
// so it never holds up the queues for long.
type collector struct {
	service *Service
	busy    bool
	// reads counts those in progress, for which no message waits.
	reads int
	// notesEnd is how far the notes are to be collected before anything else is done.
	notesEnd uint64
	// untrimmed is the queues whose journals were due when they were last looked at.
	untrimmed ordered.Ring[*ledger.Queue]
}

// collectGarbage is called every garbageInterval.
func (s *Service) collectGarbage() {
	s.bodies.trim(0)
	if s.ledger.HasGarbage(s.wallNow()) {
		s.propose(&proposal{}, &ledger.Command{Kind: ledger.CollectGarbage})
	}
	c := &s.collector
	if c.untrimmed.Len() == 0 {
		for _, q := range s.ledger.Queues() {
			if _, due := q.TrimSpan(s.wallNow()); due {
				c.untrimmed.Push(q)
			}
		}
	}
	if !c.busy {
		_, c.notesEnd = s.ledger.Notes()
		c.next()
	}
}

func (c *collector) read(span ledger.Span, bytes int, r reader) {
	c.busy = true
	c.reads++
	c.service.read(span, c.service.Limit(pagePairs)+1, bytes, r) // An entry with progress takes two pairs.
}

// next starts the next piece of work, if there is any.
func (c *collector) next() {
	s := c.service
	if first, _ := s.ledger.Notes(); first < c.notesEnd {
		c.read(ledger.NoteSpan(first, c.notesEnd), maxNoteBytes, &noteRead{collector: c})
		return
	}
	for c.untrimmed.Len() > 0 {
		q := c.untrimmed.Pop()
		if span, due := q.TrimSpan(s.wallNow()); due && s.ledger.Queue(q.Config.Name) == q {
			c.read(span, pageBytes, &trimRead{c, q})
			return
		}
	}
	area, found := s.ledger.Abandoned()
	c.busy = found
	if found {
		c.read(area.Span(), pageBytes, &sweepRead{c, area})
	}
}

func (c *collector) propose(command *ledger.Command) { c.service.propose(&proposal{then: c}, command) }

func (c *collector) safe(outcome *ledger.Outcome) {
	if outcome.Kind != ledger.Collect {
		_, c.notesEnd = c.service.ledger.Notes()
	}
	c.next()
}

// noteRead is a read of notes, and then of the counts that they change.
type noteRead struct {
	*collector
	tabulation *ledger.Tabulation
}

func (r *noteRead) take(page *ledger.Page, _ bool) (err error) {
	r.reads--
	if r.tabulation == nil {
		var spans []ledger.Span
		r.tabulation, spans, err = ledger.Tabulate(page)
		for _, span := range spans {
			r.read(span, pageBytes, r)
		}
	} else {
		err = r.tabulation.AddCounts(page)
	}
	if err != nil || r.reads > 0 {
		return err
	}
	collection, err := r.tabulation.Collection()
	if err == nil {
		r.propose(&ledger.Command{Kind: ledger.Collect, Collection: collection})
	}
	return err
}

type trimRead struct {
	*collector
	queue *ledger.Queue
}

func (r *trimRead) take(page *ledger.Page, more bool) error {
	r.reads--
	extents, err := page.Extents()
	if err != nil {
		return err
	}
	for i := range extents {
		extents[i].Label = nil
		if !r.queue.Outlived(&extents[i], r.service.wallNow()) {
			extents, more = extents[:i+1], false // The ledger learns from this one when the next trim is due.
			break
		}
	}
	if more {
		r.untrimmed.Push(r.queue)
	}
	r.service.Cover("queue.trimmed")
	r.propose(&ledger.Command{Kind: ledger.Trim, Queue: r.queue.ID, Extents: extents})
	return nil
}

type sweepRead struct {
	*collector
	area ledger.Area
}

func (r *sweepRead) take(page *ledger.Page, more bool) error {
	r.reads--
	swept, err := r.service.ledger.ReadSwept(r.area, page, more)
	if err == nil {
		r.service.Cover("queue.swept")
		r.propose(&ledger.Command{Kind: ledger.Sweep, Swept: swept})
	}
	return err
}
