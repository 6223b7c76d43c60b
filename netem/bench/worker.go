// Package bench measures a messaging system's rate and latency between separate
// processes. `tandem bench` points it at a broker, and ci/bench at Tandem's peers
// too, so that all are measured by the same loops.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package bench

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Role is a worker's part in a measurement.
type Role string

// The roles. A worker prints "ready" once a probe has shown that messages get
// through, waits for a line on its standard input if it is the one that starts,
// and ends by printing "done" and its numbers.
const (
	// Source sends for the duration, then prints how many and when it began.
	Source Role = "source"
	// Sink prints how many arrived, when the last did, and two quantiles of
	// latency if the source was paced.
	Sink Role = "sink"
	// Ping makes round trips for the duration, and prints as a sink does.
	Ping Role = "ping"
	// Pong returns whatever it gets.
	Pong Role = "pong"
)

// Messages shorter than any that is measured control the measurement.
const (
	probeBytes = 1
	endBytes   = 2
	// MinSize is the smallest payload, which has room for a time.
	MinSize = 8

	probeInterval = 5 * time.Millisecond
	// clockEvery keeps a flat-out source from spending its time on the clock.
	clockEvery = 32
)

// Job is a worker's instructions.
type Job struct {
	Role Role
	// Out is where it sends and In where it receives, as its Endpoint reads them.
	Out, In  string
	Size     int
	Duration time.Duration
	// Rate is messages a second. Zero is flat out.
	Rate int
}

// Args returns the job as a command's arguments.
func (j Job) Args() []string {
	return []string{string(j.Role), j.Out, j.In, fmt.Sprint(j.Size), fmt.Sprint(int64(j.Duration)), fmt.Sprint(j.Rate)}
}

// ParseJob reverses Args.
func ParseJob(args []string) (Job, error) {
	if len(args) != len(Job{}.Args()) {
		return Job{}, fmt.Errorf("a job is ROLE OUT IN SIZE NANOSECONDS RATE, not %q", args)
	}
	job := Job{Role: Role(args[0]), Out: args[1], In: args[2]}
	_, err := fmt.Sscan(args[3]+" "+args[4]+" "+args[5], &job.Size, &job.Duration, &job.Rate)
	return job, err
}

// Endpoint is one system's client, connected as a Job says.
type Endpoint interface {
	// Send publishes payload. More says that another follows at once, for a
	// transport that leaves batching to its caller.
	Send(payload []byte, more bool) error
	// Listen has handler called with each message, one at a time.
	Listen(handler func(payload []byte)) error
}

// Work does a job, and returns when orders ends.
func Work(job Job, endpoint Endpoint, orders io.Reader, report io.Writer) error {
	w := &worker{Job: job, endpoint: endpoint, report: report, start: make(chan struct{}), failed: make(chan error, 1)}
	over := make(chan struct{})
	go func() {
		defer close(over)
		begin := sync.OnceFunc(func() { close(w.start) })
		for lines := bufio.NewScanner(orders); lines.Scan(); {
			begin()
		}
	}()
	go func() { w.check(w.runRole()) }()
	select {
	case err := <-w.failed:
		return err
	case <-over:
		return nil
	}
}

type worker struct {
	Job
	endpoint Endpoint
	report   io.Writer
	start    chan struct{}
	failed   chan error

	ready     atomic.Bool
	count     int64
	latencies []int64
}

func (w *worker) check(err error) {
	if err != nil {
		select {
		case w.failed <- err:
		default:
		}
	}
}

func (w *worker) runRole() error {
	switch w.Role {
	case Source:
		return w.source()
	case Sink:
		return w.endpoint.Listen(w.sink)
	case Ping:
		return w.ping()
	case Pong:
		return w.endpoint.Listen(func(payload []byte) { w.check(w.endpoint.Send(payload, false)) })
	default:
		return fmt.Errorf("there is no role %q", w.Role)
	}
}

// probe sends until told to start, since not every system says when its
// subscribers have joined.
func (w *worker) probe() error {
	for {
		if err := w.endpoint.Send(make([]byte, probeBytes), false); err != nil {
			return err
		}
		select {
		case <-w.start:
			return nil
		case <-time.After(probeInterval):
		}
	}
}

func (w *worker) probed() {
	if !w.ready.Swap(true) {
		fmt.Fprintln(w.report, "ready")
	}
}

func (w *worker) source() error {
	if err := w.probe(); err != nil {
		return err
	}
	payload, began, sent := make([]byte, w.Size), time.Now(), 0
	for ; w.Rate == 0 && sent%clockEvery != 0 || time.Since(began) < w.Duration; sent++ {
		if w.Rate > 0 {
			sleepUntil(began.Add(time.Duration(sent) * time.Second / time.Duration(w.Rate)))
			stamp(payload)
		}
		if err := w.endpoint.Send(payload, w.Rate == 0); err != nil {
			return err
		}
	}
	fmt.Fprintln(w.report, "done", sent, began.UnixNano(), 0, 0)
	// The end is repeated, for a system that drops when it is full.
	for range time.Minute / probeInterval {
		if err := w.endpoint.Send(make([]byte, endBytes), false); err != nil {
			return err
		}
		time.Sleep(probeInterval)
	}
	return nil
}

func stamp(payload []byte) { binary.LittleEndian.PutUint64(payload, uint64(time.Now().UnixNano())) }

func (w *worker) measure(payload []byte) {
	w.latencies = append(w.latencies, time.Now().UnixNano()-int64(binary.LittleEndian.Uint64(payload)))
}

func (w *worker) sink(payload []byte) {
	switch {
	case len(payload) == w.Size:
		w.count++
		if w.Rate > 0 {
			w.measure(payload)
		}
	case len(payload) == probeBytes:
		w.probed()
	case len(payload) == endBytes && w.count >= 0:
		w.finish()
	}
}

func (w *worker) ping() error {
	payload := make([]byte, w.Size)
	var deadline atomic.Int64
	err := w.endpoint.Listen(func(answer []byte) {
		if len(answer) != w.Size {
			w.probed()
			return
		}
		w.measure(answer)
		w.count++
		if time.Now().UnixNano() > deadline.Load() {
			w.finish()
			return
		}
		stamp(payload)
		w.check(w.endpoint.Send(payload, false))
	})
	if err != nil {
		return err
	}
	if err := w.probe(); err != nil {
		return err
	}
	deadline.Store(time.Now().Add(w.Duration).UnixNano())
	first := make([]byte, w.Size)
	stamp(first)
	return w.endpoint.Send(first, false)
}

func (w *worker) finish() {
	ended := time.Now().UnixNano()
	var p50, p99 int64
	if n := len(w.latencies); n > 0 {
		slices.Sort(w.latencies)
		p50, p99 = w.latencies[n/2], w.latencies[n*99/100]
	}
	fmt.Fprintln(w.report, "done", w.count, ended, p50, p99)
	w.count = -1
}
