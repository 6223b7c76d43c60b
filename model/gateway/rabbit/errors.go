package rabbit

import (
	"errors"
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/message"
)

// Error is a refusal as RabbitMQ words it. Clients match its code, and some match its text.
type Error struct {
	Code codec.Code
	Text string
}

func (e *Error) Error() string { return e.Code.String() + " - " + e.Text }

// Errorf returns an *Error.
func Errorf(code codec.Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

// AsError gives an error of the broker's the nearest of RabbitMQ's codes.
func AsError(err error) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	code := codec.PreconditionFailed
	switch {
	case errors.Is(err, message.ErrDenied):
		code = codec.AccessRefused
	case errors.Is(err, durable.ErrNotFound):
		code = codec.NotFound
	case errors.Is(err, durable.ErrInUse):
		code = codec.ResourceLocked
	case errors.Is(err, durable.ErrUnavailable), errors.Is(err, durable.ErrInDoubt):
		code = codec.ConnectionForced
	case errors.Is(err, codec.ErrSyntax), errors.Is(err, codec.ErrFrame):
		code = codec.FrameError
	}
	return &Error{code, err.Error()}
}

// translate is AsError for an error that may be nil.
func translate(err error) error {
	if err == nil {
		return nil
	}
	return AsError(err)
}

// resource is a queue or an exchange, as errors name it.
type resource struct{ kind, name, vhost string }

func (r resource) String() string {
	return fmt.Sprintf("%s '%s' in vhost '%s'", r.kind, r.name, r.vhost)
}

func (r resource) notFound() error { return Errorf(codec.NotFound, "no %v", r) }

func (r resource) reserved() error {
	return Errorf(codec.AccessRefused, "%s name '%s' contains reserved prefix 'amq.*'", r.kind, r.name)
}

func (r resource) locked() error {
	return Errorf(codec.ResourceLocked, "cannot obtain exclusive access to locked %v. It could be originally declared on another "+
		"connection or the exclusive property value does not match that of the original declaration.", r)
}

func (r resource) invalidArgument(name, reason string) error {
	return Errorf(codec.PreconditionFailed, "invalid arg '%s' for %v: %s", name, r, reason)
}

// compare refuses a declaration in which a flag or a type differs from what exists.
func (r resource) compare(name string, received, current any) error {
	if received == current {
		return nil
	}
	return r.inequivalent(name, fmt.Sprintf("'%v'", received), fmt.Sprintf("'%v'", current))
}

func (r resource) inequivalent(name, received, current string) error {
	return Errorf(codec.PreconditionFailed, "inequivalent arg '%s' for %v: received %s but current is %s", name, r, received, current)
}

var errDefaultExchange = Errorf(codec.AccessRefused, "operation not permitted on the default exchange")

// within returns the error with some words before its text.
func (e *Error) within(context string) error { return &Error{e.Code, context + ": " + e.Text} }
