package logqueue

import (
	"log/slog"
	"time"
)

// The limits on lines of one kind. Debug lines have a higher one, since an operator
// turns them on in order to see each connection.
const (
	periodLength        = 5 * time.Second
	linesPerPeriod      = 10
	debugLinesPerPeriod = 1000
)

// kind is the lines that differ only in their attributes.
type kind struct {
	level slog.Level
	text  string
}

func (k kind) limit() int {
	if k.level < slog.LevelInfo {
		return debugLinesPerPeriod
	}
	return linesPerPeriod
}

// period counts the lines since its first. The zero value has not begun.
type period struct {
	lines map[kind]int
	timer *time.Timer
}

// admit counts a line, and reports whether it is within its limit. It is called under the lock.
func (q *Queue) admit(k kind) bool {
	if q.period.lines == nil {
		q.period = period{lines: map[kind]int{}, timer: time.AfterFunc(periodLength, q.endPeriod)}
	}
	q.period.lines[k]++
	if q.period.lines[k] > k.limit() {
		q.counts.Suppressed++
		return false
	}
	return true
}

func (q *Queue) endPeriod() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.period.lines == nil {
		return
	}
	for k, count := range q.period.lines {
		if count > k.limit() {
			q.report(k.level, "similar log lines were suppressed", "line", k.text, "suppressed", count-k.limit())
		}
	}
	q.period.timer.Stop()
	q.period = period{}
}
