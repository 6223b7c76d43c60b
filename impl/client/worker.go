package client

import (
	"bytes"
	"runtime"
	"time"
)

// handlerGrace is how long Unsubscribe and Close wait for a handler to return.
// What they promise is that no call starts afterwards, and one that has been
// under way for so long has started. Waiting for ever would deadlock with a
// handler that waits for its caller, on a channel or a mutex.
const handlerGrace = 250 * time.Millisecond

// worker is a goroutine that calls the user's handlers.
type worker struct {
	goroutine string
	done      chan struct{}
}

func startWorker(work func()) *worker {
	w := &worker{done: make(chan struct{})}
	named := make(chan struct{})
	go func() {
		defer close(w.done)
		w.goroutine = currentGoroutine()
		close(named)
		work()
	}()
	<-named
	return w
}

// awaitWorkers waits for workers that have been told to stop, other than the
// one that is calling. Nil workers are skipped.
func awaitWorkers(workers ...*worker) {
	self := currentGoroutine()
	grace := time.NewTimer(handlerGrace)
	defer grace.Stop()
	for _, w := range workers {
		if w == nil || w.goroutine == self {
			continue
		}
		select {
		case <-w.done:
		case <-grace.C:
			return
		}
	}
}

// currentGoroutine returns "goroutine N", from the head of a stack trace. It
// only spares a handler the grace of waiting for itself.
func currentGoroutine() string {
	var trace [40]byte
	name, _, _ := bytes.Cut(trace[:runtime.Stack(trace[:], false)], []byte(" ["))
	return string(name)
}
