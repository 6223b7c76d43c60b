package main

import (
	"errors"
	"fmt"
)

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
