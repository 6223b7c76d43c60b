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

// Messages shorter than any that is measured control the measurement. The first byte of
// each is its publisher's number.
const (
	probeBytes = 1
	endBytes   = 2

	probeInterval = 5 * time.Millisecond
)

// Endpoint is one client of some system, connected as a Job says. Topics are known by number.
type Endpoint interface {
	// Send publishes payload. More says that another follows at once, for a
	// transport that leaves batching to its caller.
	Send(topic int, payload []byte, more bool) error
	// Listen has handler called with each message on a topic or on AllTopics, one at a time.
	// It may return at once, or only with an error.
	Listen(topic int, handler func(payload []byte)) error
}

// Work does a job, with as many clients from open as that takes, and returns when orders ends.
func Work(job Job, open func() (Endpoint, error), orders io.Reader, report io.Writer) error {
	w := &worker{Job: job, open: open, report: report, start: make(chan struct{}), failed: make(chan error, 1)}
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
	open   func() (Endpoint, error)
	report io.Writer
	start  chan struct{}
	failed chan error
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
		return w.sink()
	case Ping, Pong:
		endpoint, err := w.open()
		if err != nil {
			return err
		}
		if w.Role == Ping {
			return w.ping(endpoint)
		}
		return endpoint.Listen(AllTopics, func(payload []byte) { w.check(endpoint.Send(0, payload, false)) })
	default:
		return fmt.Errorf("there is no role %q", w.Role)
	}
}

func (w *worker) listen(endpoint Endpoint, topic int, handler func([]byte)) {
	go func() { w.check(endpoint.Listen(topic, handler)) }()
}

// listeners returns how many clients a sink has.
func (w *worker) listeners() int {
	if w.Split {
		return max(w.Topics, 1)
	}
	return 1
}

// signal sends a publisher's control message to each of a sink's clients.
func (w *worker) signal(endpoint Endpoint, publisher, size int) error {
	payload := make([]byte, size)
	payload[0] = byte(publisher)
	for topic := range w.listeners() {
		if err := endpoint.Send(topic, payload, false); err != nil {
			return err
		}
	}
	return nil
}

// signalInterval keeps control messages from loading the system.
func (w *worker) signalInterval() time.Duration {
	const eachSignal = 100 * time.Microsecond
	return max(probeInterval, time.Duration(w.listeners()*w.Publishers)*eachSignal)
}

// probe sends until told to start, since not every system says when its
// subscribers have joined.
func (w *worker) probe(endpoints ...Endpoint) error {
	for {
		for i, endpoint := range endpoints {
			if err := w.signal(endpoint, i, probeBytes); err != nil {
				return err
			}
		}
		select {
		case <-w.start:
			return nil
		case <-time.After(w.signalInterval()):
		}
	}
}

// tally is what one client has received.
type tally struct {
	count     int64
	latencies []int64
}

func stamp(payload []byte) { binary.LittleEndian.PutUint64(payload, uint64(time.Now().UnixNano())) }

func (t *tally) measure(payload []byte) {
	t.latencies = append(t.latencies, time.Now().UnixNano()-int64(binary.LittleEndian.Uint64(payload)))
}

func (w *worker) finish(tallies ...tally) {
	ended := time.Now().UnixNano()
	var all tally
	for _, t := range tallies {
		all.count, all.latencies = all.count+t.count, append(all.latencies, t.latencies...)
	}
	var p50, p99 int64
	if n := len(all.latencies); n > 0 {
		slices.Sort(all.latencies)
		p50, p99 = all.latencies[n/2], all.latencies[n*99/100]
	}
	fmt.Fprintln(w.report, "done", all.count, ended, p50, p99)
}

// sink is ready once each of its clients has had a probe from each publisher, and done
// once each has had their ends.
func (w *worker) sink() error {
	tallies := make([]tally, w.listeners())
	var heard [endBytes + 1]atomic.Int64
	for i := range tallies {
		endpoint, err := w.open()
		if err != nil {
			return err
		}
		t, topic := &tallies[i], AllTopics
		if w.Split {
			topic = i
		}
		var seen [endBytes + 1][MaxPublishers]bool
		w.listen(endpoint, topic, func(payload []byte) {
			switch size := len(payload); {
			case size >= MinSize:
				t.count++
				if w.Rate > 0 {
					t.measure(payload)
				}
			case size == 0 || size > endBytes || seen[size][payload[0]]:
			default:
				seen[size][payload[0]] = true
				if heard[size].Add(1) < int64(len(tallies)*w.Publishers) {
					return
				}
				if size == probeBytes {
					fmt.Fprintln(w.report, "ready")
				} else {
					w.finish(tallies...)
				}
			}
		})
	}
	return nil
}

func (w *worker) ping(endpoint Endpoint) error {
	var t tally
	var deadline atomic.Int64
	payload, ready := make([]byte, w.Size), sync.OnceFunc(func() { fmt.Fprintln(w.report, "ready") })
	w.listen(endpoint, AllTopics, func(answer []byte) {
		if len(answer) != w.Size {
			ready()
			return
		}
		t.measure(answer)
		t.count++
		if time.Now().UnixNano() > deadline.Load() {
			w.finish(t)
			return
		}
		stamp(payload)
		w.check(endpoint.Send(0, payload, false))
	})
	if err := w.probe(endpoint); err != nil {
		return err
	}
	deadline.Store(time.Now().Add(w.Duration).UnixNano())
	first := make([]byte, w.Size)
	stamp(first)
	return endpoint.Send(0, first, false)
}
