package bench

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// clockEvery keeps a flat-out source from spending its time on the clock.
	clockEvery = 32
	// mixedDoublings is how often a mixed load's size can be doubled.
	mixedDoublings = 7
)

func (w *worker) source() error {
	endpoints := make([]Endpoint, w.Publishers)
	for i := range endpoints {
		endpoint, err := w.open()
		if err != nil {
			return err
		}
		endpoints[i] = endpoint
	}
	if err := w.probe(endpoints...); err != nil {
		return err
	}
	var publishers sync.WaitGroup
	var sent atomic.Int64
	began := time.Now()
	for i, endpoint := range endpoints {
		publishers.Go(func() {
			count, err := w.publish(endpoint, i, began)
			sent.Add(int64(count))
			w.check(err)
		})
	}
	publishers.Wait()
	fmt.Fprintln(w.report, "done", sent.Load(), began.UnixNano(), 0, 0)
	// The end is repeated, for a system that drops when it is full.
	for range extraTime / w.signalInterval() {
		for i, endpoint := range endpoints {
			if err := w.signal(endpoint, i, endBytes); err != nil {
				return err
			}
		}
		time.Sleep(w.signalInterval())
	}
	return nil
}

// publish is one publisher's share of the load.
func (w *worker) publish(endpoint Endpoint, publisher int, began time.Time) (sent int, err error) {
	random, largest := rand.New(rand.NewPCG(uint64(publisher), 0)), w.Size
	if w.Mixed {
		largest <<= mixedDoublings
	}
	payload := make([]byte, largest)
	for ; err == nil && (w.Rate == 0 && sent%clockEvery != 0 || time.Since(began) < w.Duration); sent++ {
		number, topic := sent*w.Publishers+publisher, 0
		if w.Topics == NewTopics {
			topic = 1 + number
		} else if w.Topics > 1 {
			topic = random.IntN(w.Topics)
		}
		if w.Mixed {
			payload = payload[:w.Size<<min(bits.TrailingZeros32(random.Uint32()), mixedDoublings)]
		}
		if w.Rate > 0 {
			sleepUntil(began.Add(time.Duration(number) * time.Second / time.Duration(w.Rate)))
			stamp(payload)
		}
		err = endpoint.Send(topic, payload, w.Rate == 0)
	}
	return sent, err
}
