// Package checker carries out Check effects in worker processes.
//
// The schema libraries cannot be interrupted, and Go can neither stop a goroutine nor
// survive a stack overflow or a lack of memory. A process can be ended. So a worker is the
// running program's own executable, started again with one argument, which this package's
// init function acts on before the program's main can run.
//
// There are two workers at most, one for brief requests and one for the others. Each is
// started when it is first needed, and again after it has ended.
package checker

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"example.com/tandem/model/machine"
)

// Limits is what checking one payload may cost. A larger payload is allowed more.
type Limits struct {
	// Time is processor time, so a busy machine refuses no more than an idle one.
	Time   time.Duration
	Memory int
}

// The default limits.
const (
	DefaultTime   = time.Second
	DefaultMemory = 128 << 20
)

const (
	// A payload gets the time again for every timeScale bytes, and the memory for every memoryScale.
	timeScale, memoryScale = 2 << 20, 4 << 20
	// compileFactor is how many times a payload's time a compilation may take.
	compileFactor = 5
	// briefTime is the processor time after which a brief check is deferred.
	briefTime = 100 * time.Millisecond
	// turnTime is the time after which a request's remaining payloads are left undone.
	turnTime = 20 * time.Millisecond
	// A worker keeps to its limits by itself. One that has stopped altogether is killed after
	// patience, plus patienceFactor times what it was allowed.
	patience       = 30 * time.Second
	patienceFactor = 10
)

func (l Limits) forPayload(size int) Limits {
	return Limits{time.Duration(float64(l.Time) * (1 + float64(size)/timeScale)), int(float64(l.Memory) * (1 + float64(size)/memoryScale))}
}

func (l Limits) forCompilation() Limits { return Limits{compileFactor * l.Time, l.Memory} }

// Checker has the workers of one broker.
type Checker struct {
	limits   Limits
	lifetime context.Context
	end      context.CancelFunc
	requests sync.WaitGroup

	brief, full lane
}

// lane is the place of one worker.
type lane struct {
	mutex  sync.Mutex // held for the length of a request
	worker *worker
}

// New starts no process yet. A limit of zero has its default.
func New(limits Limits) *Checker {
	c := &Checker{limits: Limits{cmp.Or(limits.Time, DefaultTime), cmp.Or(limits.Memory, DefaultMemory)}}
	c.lifetime, c.end = context.WithCancel(context.Background())
	return c
}

// Start returns at once, and calls done with the result from another goroutine.
func (c *Checker) Start(request *machine.CheckRequest, done func(*machine.CheckResult)) {
	c.requests.Go(func() { done(&machine.CheckResult{Verdicts: c.answer(request)}) })
}

func (c *Checker) answer(request *machine.CheckRequest) []machine.Verdict {
	l := &c.full
	if request.Brief {
		l = &c.brief
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	verdicts, err := c.try(l, request)
	if err != nil {
		// The worker may have been killed while it was idle.
		verdicts, err = c.try(l, request)
	}
	switch {
	case err == nil:
		return verdicts
	case request.Brief:
		// Any of the payloads may be to blame, and the full lane takes them one at a time.
		return []machine.Verdict{{Outcome: machine.Deferred}}
	default:
		return []machine.Verdict{{Outcome: machine.Failed, Cause: fmt.Sprintf("the process that checks schemas failed: %v", err)}}
	}
}

func (c *Checker) try(l *lane, request *machine.CheckRequest) (verdicts []machine.Verdict, err error) {
	if l.worker == nil {
		l.worker, err = startWorker(c.lifetime)
		if err != nil {
			return nil, err
		}
	}
	answer, err := l.worker.ask(request, c.limits)
	if err != nil || answer.Last {
		ending := l.worker.stop()
		l.worker = nil
		if err != nil {
			return nil, fmt.Errorf("%w (%s)", err, ending)
		}
	}
	return answer.Verdicts, nil
}

// Close ends the workers, and returns once they and the requests in progress have ended.
func (c *Checker) Close() {
	c.end()
	c.requests.Wait()
	for _, l := range []*lane{&c.brief, &c.full} {
		if l.worker != nil {
			l.worker.stop()
			l.worker = nil
		}
	}
}
