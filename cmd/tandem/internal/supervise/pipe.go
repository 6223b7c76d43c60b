package supervise

import (
	"context"
	"io"
	"time"
)

// UntilEndOfInputFlag makes a node leave when its stdin ends, so that it cannot
// outlive the process that started it.
const UntilEndOfInputFlag = "until-end-of-input"

// UntilEndOfInput returns a context that also ends when input ends or fails.
func UntilEndOfInput(parent context.Context, input io.Reader) context.Context {
	ctx, cancel := context.WithCancel(parent)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, input)
	}()
	return ctx
}

// Abandonable runs work that may block on stdin or stdout, which no context can
// interrupt. Once ctx has ended it waits for grace, and then leaves the work running.
func Abandonable(ctx context.Context, grace time.Duration, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(grace):
		return ctx.Err()
	}
}
