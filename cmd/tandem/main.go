// Tandem is a publish/subscribe system that speaks ZeroMQ's wire protocol.
// This command runs its broker, its clients and the tools that check them.
//
// Data goes to stdout and everything else to stderr. The exit status is 0 for
// success, 1 if the job or the check failed, 2 for bad usage or input, and 3
// for an inconclusive result.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	os.Exit(execute(untilSignal(), newRootCommand()))
}

// untilSignal returns a context that ends at the first SIGINT or SIGTERM, which
// asks for a clean shutdown. A second signal ends the process at once.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		<-signals
		// Nothing is printed, since a blocked stderr may be what is wrong.
		os.Exit(statusFailed)
	}()
	return ctx
}

const (
	statusFailed       = 1
	statusBadInput     = 2
	statusInconclusive = 3
)

// exitError gives an error an exit status. Any other error that a command's
// RunE returns has statusFailed.
type exitError struct {
	status int
	cause  error // Nil if the command has said all there is to say.
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

// badInput marks err as a mistake in a flag, an argument or an input file.
func badInput(err error) error { return &exitError{status: statusBadInput, cause: err} }

func badInputf(format string, args ...any) error { return badInput(fmt.Errorf(format, args...)) }

// exitWith ends a command with a status and no further message.
func exitWith(status int) error { return &exitError{status: status} }

func exitStatus(err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.status
	}
	return statusFailed
}

// verdictStatus ends a command that has printed its verdict.
func verdictStatus(failed, inconclusive bool) error {
	switch {
	case failed:
		return exitWith(statusFailed)
	case inconclusive:
		return exitWith(statusInconclusive)
	default:
		return nil
	}
}
