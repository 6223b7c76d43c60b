package bridge

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
)

// ErrPending is a call that has not ended yet.
var ErrPending = errors.New("the call is still running")

// call is an operation that runs in the background.
type call struct {
	cancel context.CancelFunc
	// spinner is set for a request, whose caller may poll for the reply.
	spinner *spinner
	// done is closed once result and err are set.
	done   chan struct{}
	result Result
	err    error
}

// Start begins an operation, and returns the handle by which Finish gives its outcome and
// Close cancels it. Unless notify is zero, that notifier is told when the operation ends.
func Start(o Operation, timeout Seconds, notify Handle) (Handle, error) {
	if err := handles.checkRoom(); err != nil {
		return 0, err
	}
	var n *notifier
	if notify != 0 {
		var err error
		n, err = find[*notifier](notify)
		if err != nil {
			return 0, err
		}
	}
	ctx, cancel, err := timeout.context()
	if err != nil {
		return 0, err
	}
	c := &call{cancel: cancel, done: make(chan struct{})}
	if target, ok := handles.get(o.Target).(*connection); ok && o.Name == "request" && len(o.Messages) == 1 && n == nil {
		c.spinner = &target.spinner
		c.spinner.published(len(o.Messages[0].Payload))
	}
	h := handles.add(c)
	go func() {
		defer cancel()
		c.result, c.err = o.run(ctx)
		close(c.done)
		if n != nil {
			n.tell(h)
		}
	}()
	if c.spinner != nil {
		// The scheduler keeps the newest goroutine for this thread, which will not run it. An
		// empty one takes that place, so that another thread starts the request with no delay.
		go func() {}()
	}
	return h, nil
}

// Finish returns a call's outcome and frees its handle, or else returns ErrPending.
func Finish(h Handle, timeout Seconds) (Result, error) {
	c, err := find[*call](h)
	if err != nil {
		return Result{}, err
	}
	ctx, cancel, err := timeout.context()
	if err != nil {
		return Result{}, err
	}
	defer cancel()
	if c.spinner != nil && mayWait(ctx) {
		c.spinner.until(func() bool { return acquire(pollingContext, c.done) })
	}
	if !acquire(ctx, c.done) {
		return Result{}, ErrPending
	}
	if _, err := handles.remove(h); err != nil {
		return Result{}, err // Another thread has finished or closed the call.
	}
	return c.result, c.err
}

// acquire receives from a channel unless ctx ends first. A channel that is ready always wins.
func acquire(ctx context.Context, channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
	}
	select {
	case <-channel:
		return true
	case <-ctx.Done():
		return false
	}
}

// close waits whatever the context, since the operation may be reading the caller's memory.
func (c *call) close(context.Context) error {
	c.cancel()
	<-c.done
	c.result.Discard()
	return nil
}

// notifier tells an event loop which calls have ended, through a pipe.
type notifier struct{ read, write *os.File }

func openNotifier(context.Context, none) (Result, error) {
	if err := handles.checkRoom(); err != nil {
		return Result{}, err
	}
	read, write, err := os.Pipe()
	if err != nil {
		return Result{}, err
	}
	n := &notifier{read, write}
	result, err := valued(n.descriptor())
	result.Handle = handles.add(n)
	return result, err
}

// descriptor leaves the pipe non-blocking, which File.Fd would not.
func (n *notifier) descriptor() (descriptor uintptr, err error) {
	raw, err := n.read.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { descriptor = fd })
	}
	return descriptor, err
}

// tell waits while the pipe is full. A write of eight bytes is never split.
func (n *notifier) tell(h Handle) {
	_, _ = n.write.Write(binary.NativeEndian.AppendUint64(nil, uint64(h))) // It fails only once the notifier is closed.
}

func (n *notifier) close(context.Context) error {
	// Closing a pipe fails only the second time.
	_ = n.write.Close()
	_ = n.read.Close()
	return nil
}
