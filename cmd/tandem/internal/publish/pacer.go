package publish

import (
	"context"
	"time"
)

// catchUp is how far behind its schedule a pacer may fall and still make it up.
// It absorbs late wake-ups, yet lets no long pause turn into a burst.
const catchUp = 50 * time.Millisecond

// Pacer spaces sends evenly. The first is due at once.
type Pacer struct {
	interval time.Duration
	due      time.Time
}

// NewPacer returns a pacer, which never waits if perSecond is zero.
func NewPacer(perSecond float64) *Pacer {
	if perSecond == 0 {
		return &Pacer{}
	}
	const century = 100 * 365 * 24 * time.Hour
	return &Pacer{interval: time.Duration(min(float64(time.Second)/perSecond, float64(century)))}
}

// Wait returns when the next send is due, or ctx ends.
func (p *Pacer) Wait(ctx context.Context) {
	if p.interval == 0 {
		return
	}
	if early := time.Until(p.due); early > 0 {
		select {
		case <-time.After(early):
		case <-ctx.Done():
		}
	} else if early < -catchUp {
		p.due = time.Now()
	}
	p.due = p.due.Add(p.interval)
}
