package store

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// maxReclaims bounds the spans that wait to be compacted. Pebble gets to those beyond it in
// its own time.
const maxReclaims = 4096

// span is Pebble's keys from one up to, but not including, another.
type span struct{ from, to string }

// reclaimer compacts spans in which keys have been deleted. Left alone, Pebble would do so
// only when new writes push it to, and a drained queue brings none.
type reclaimer struct {
	mu sync.Mutex
	// waiting is in order of arrival, and no two of its spans touch.
	waiting []span

	arrived chan struct{}
}

func newReclaimer() *reclaimer { return &reclaimer{arrived: make(chan struct{}, 1)} }

// run leaves a span that could not be compacted to Pebble or, if the disk gets low, to the vacuum.
func (r *reclaimer) run(ctx context.Context, db *pebble.DB, log *slog.Logger) {
	for next, ok := r.take(ctx); ok; next, ok = r.take(ctx) {
		if err := db.Compact(ctx, []byte(next.from), []byte(next.to), false); err != nil && ctx.Err() == nil {
			log.Debug("disk space was not reclaimed yet", "cause", err)
		}
	}
}

// add joins a span with the waiting ones that it touches, so that a machine which asks
// faster than Pebble can compact does not build up work. The result keeps the earliest turn.
func (r *reclaimer) add(added span) {
	if added.from >= added.to {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	touches := func(other span) bool { return other.from <= added.to && added.from <= other.to }
	turn, joined := len(r.waiting), added
	for i, other := range r.waiting {
		if touches(other) {
			turn, joined = min(turn, i), span{min(joined.from, other.from), max(joined.to, other.to)}
		}
	}
	if turn < maxReclaims {
		r.waiting = slices.Insert(slices.DeleteFunc(r.waiting, touches), turn, joined)
	}
	select {
	case r.arrived <- struct{}{}:
	default:
	}
}

// take waits for a span. It returns false once ctx has ended.
func (r *reclaimer) take(ctx context.Context) (span, bool) {
	for ctx.Err() == nil {
		r.mu.Lock()
		if len(r.waiting) > 0 {
			next := r.waiting[0]
			r.waiting = r.waiting[1:]
			r.mu.Unlock()
			return next, true
		}
		r.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-r.arrived:
		}
	}
	return span{}, false
}
