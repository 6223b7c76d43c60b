// Package logqueue stands between a process and its log. Logging never waits for
// whoever reads the log, and no kind of line can flood it.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package logqueue

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// maxWaiting bounds the lines that wait for the log. Further ones are dropped.
	maxWaiting = 1024
	// flushTime is the longest that Flush waits.
	flushTime = time.Second
)

// Counts is the lines that never reached the log.
type Counts struct {
	// Dropped found the queue full, and Suppressed were over the limit on their kind.
	Dropped, Suppressed uint64
}

// Queue passes lines to a logger, in order, from a goroutine that runs only while there are some.
type Queue struct {
	target slog.Handler

	mutex   sync.Mutex
	waiting []line
	// drained is nil unless the goroutine runs, and is closed when it ends.
	drained chan struct{}
	// writeBegan is when the goroutine took its current line.
	writeBegan time.Time
	counts     Counts
	// unreported is the dropped lines of which the log has not been told.
	unreported uint64
	period     period
}

type line struct {
	handler slog.Handler
	record  slog.Record
}

// For returns a new queue in front of logger or, if logger came from a queue, that one.
func For(logger *slog.Logger) *Queue {
	if queued, ok := logger.Handler().(handler); ok {
		return queued.queue
	}
	return &Queue{target: logger.Handler()}
}

// Counts returns the totals so far.
func (q *Queue) Counts() Counts {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.counts
}

// Flush reports the suppressed lines, and waits up to a second for the log to take all that is queued.
func (q *Queue) Flush() {
	q.endPeriod()
	q.wait()
}

// wait does not wait again for a log that has already been stuck for flushTime.
func (q *Queue) wait() {
	q.mutex.Lock()
	drained, left := q.drained, flushTime-time.Since(q.writeBegan)
	q.mutex.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-time.After(left):
		}
	}
}

// push is called under the lock.
func (q *Queue) push(l line) {
	if len(q.waiting) >= maxWaiting {
		q.counts.Dropped++
		q.unreported++
		return
	}
	q.waiting = append(q.waiting, l)
	if q.drained == nil {
		q.drained, q.writeBegan = make(chan struct{}), time.Now()
		go q.drain()
	}
}

func (q *Queue) drain() {
	for l, ok := q.pop(); ok; l, ok = q.pop() {
		if l.handler.Handle(context.Background(), l.record) != nil {
			// A log that fails cannot be told so.
			q.mutex.Lock()
			q.counts.Dropped++
			q.mutex.Unlock()
		}
	}
}

func (q *Queue) pop() (next line, ok bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if len(q.waiting) == 0 {
		close(q.drained)
		q.waiting, q.drained = nil, nil
		return next, false
	}
	next, q.waiting[0] = q.waiting[0], line{}
	q.waiting, q.writeBegan = q.waiting[1:], time.Now()
	if q.unreported > 0 && len(q.waiting) < maxWaiting/2 {
		q.report(slog.LevelWarn, "log lines were dropped, because the log was not being read", "dropped", q.unreported)
		q.unreported = 0
	}
	return next, true
}

// report queues a line of the queue's own, under the lock.
func (q *Queue) report(level slog.Level, text string, args ...any) {
	record := slog.NewRecord(time.Now(), level, text, 0)
	record.Add(args...)
	q.push(line{q.target, record})
}
