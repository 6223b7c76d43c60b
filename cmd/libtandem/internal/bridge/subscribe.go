package bridge

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"example.com/tandem/impl/client"
)

// filter is a client.Filter in JSON.
type filter struct {
	Pattern string         `json:"filter"`
	Dialect client.Dialect `json:"dialect"`
}

func (f filter) native() client.Filter { return client.Filter{Pattern: f.Pattern, Dialect: f.Dialect} }

type filtersArguments struct {
	Filters []filter `json:"filters"`
}

func (a filtersArguments) native() []client.Filter {
	filters := make([]client.Filter, len(a.Filters))
	for i, f := range a.Filters {
		filters[i] = f.native()
	}
	return filters
}

type subscribeArguments struct {
	filter
	filtersArguments
	Group      string          `json:"group"`
	Overflow   client.Overflow `json:"overflow"`
	QueueBytes int             `json:"queue_bytes"`
	Stall      Seconds         `json:"stall"`
	NoRetained bool            `json:"no_retained"`
	Events     bool            `json:"events"`
	Borrow     bool            `json:"borrow"`
}

// subscription always borrows its payloads from the client, since they are copied to the caller
// within the turn.
type subscription struct {
	*reader
	subscription *client.Subscription

	// The turn guards these. interrupt ends the wait in progress, if there is one.
	batch     []client.Message
	interrupt context.CancelFunc
	// heldSince is when the messages that are held had their Remaining, if any has a deadline.
	heldSince time.Time
	report    func(client.Event)

	// filters has every filter that may be in effect. narrowed says that some have been removed.
	filtersMutex sync.Mutex
	filters      map[client.Filter]bool
	narrowed     bool
}

func (c *connection) subscribe(ctx context.Context, a subscribeArguments) (Result, error) {
	if err := handles.checkRoom(); err != nil {
		return Result{}, err
	}
	more := a.filtersArguments.native()
	s := &subscription{filters: map[client.Filter]bool{a.filter.native(): true}, report: logLoss}
	s.noteFilters(more, true)
	s.reader = newReader(s, c)
	s.turn.Lends = a.Borrow
	options := []client.SubscribeOption{
		client.WithBorrowedPayloads(), client.WithDialect(a.Dialect), client.WithFilters(more...), client.WithGroup(a.Group),
		client.WithOverflow(a.Overflow), client.WithQueueBytes(a.QueueBytes), client.WithStall(a.Stall.Duration()),
	}
	if a.NoRetained {
		options = append(options, client.WithoutRetained())
	}
	if a.Events {
		s.report = s.holdEvent
		options = append(options, client.OnEvent(s.holdEvent))
	}
	var err error
	s.subscription, err = c.client.Subscribe(ctx, a.Pattern, options...)
	if err != nil {
		return Result{}, err
	}
	return Result{Handle: handles.add(s)}, nil
}

func logLoss(gap client.Event) {
	slog.Warn("tandem: gap", "peer", gap.Peer, "topic", gap.Topic, "count", gap.Count)
}

// holdEvent is called from within fill, which must then return without waiting for a message.
func (s *subscription) holdEvent(event client.Event) {
	s.heldEvents = append(s.heldEvents, event)
	if s.interrupt != nil {
		s.interrupt()
	}
}

func (s *subscription) fill(ctx context.Context, limit int) error {
	s.interrupt = nil
	if mayWait(ctx) {
		ctx, s.interrupt = context.WithCancel(ctx)
		defer s.interrupt()
	}
	s.batch = slices.Grow(s.batch[:0], limit)[:limit]
	count, err := s.subscription.ReceiveBatch(ctx, s.batch)
	s.heldMessages = s.batch[:count]
	for i := range s.heldMessages {
		if s.heldMessages[i].Remaining > 0 {
			s.heldSince = time.Now()
			break
		}
	}
	if s.holds() {
		return nil // An error that lasts is met again once the events have been taken.
	}
	return err
}

// review keeps the client's promises for messages that it has already handed over: none
// is given out after its deadline, or after its filter has been removed.
func (s *subscription) review() {
	s.filtersMutex.Lock()
	defer s.filtersMutex.Unlock()
	now, kept := time.Now(), s.heldMessages[:0]
	for _, m := range s.heldMessages {
		if s.narrowed && !s.matches(m.Topic) {
			continue
		}
		if m.Remaining > 0 {
			m.Remaining -= now.Sub(s.heldSince)
			if m.Remaining <= 0 {
				s.report(client.Event{Kind: client.Gap, Peer: m.ID.Publisher, Topic: m.Topic, Count: 1})
				continue
			}
		}
		kept = append(kept, m)
	}
	s.heldMessages, s.heldSince = kept, now
}

func (s *subscription) matches(topic string) bool {
	for f := range s.filters {
		if f.Matches(topic) {
			return true
		}
	}
	return false
}

func (s *subscription) noteFilters(filters []client.Filter, wanted bool) {
	s.filtersMutex.Lock()
	defer s.filtersMutex.Unlock()
	for _, f := range filters {
		if wanted {
			s.filters[f] = true
		} else {
			delete(s.filters, f)
			s.narrowed = true
		}
	}
}

func (s *subscription) addFilters(ctx context.Context, a filtersArguments) (Result, error) {
	s.noteFilters(a.native(), true) // Their messages may come before the call returns.
	return Result{}, s.subscription.AddFilters(ctx, a.native()...)
}

func (s *subscription) removeFilters(ctx context.Context, a filtersArguments) (Result, error) {
	err := s.subscription.RemoveFilters(ctx, a.native()...)
	if err == nil {
		s.noteFilters(a.native(), false)
	}
	return Result{}, err
}

func (s *subscription) close(ctx context.Context) error {
	s.ended.Store(true)
	return s.subscription.Unsubscribe(ctx)
}
