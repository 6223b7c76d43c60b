package stomp

import (
	"errors"
	"fmt"
	"strings"

	"example.com/tandem/model/gateway/rabbit"
	"example.com/tandem/model/gateway/stomp/frame"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

const supportedVersions = "1.0,1.1,1.2"

// problem is what an ERROR frame says. Programs match RabbitMQ's texts, down to the last line end.
type problem struct {
	summary, detail string
	// fatal ends the connection. The standard has every error do so, but RabbitMQ goes on after
	// a frame that it can read and that asks for nothing it could do.
	fatal bool
	// kind decides whether the log has the end of the connection as a warning.
	kind error
}

func (p *problem) Error() string { return p.summary + ": " + strings.TrimSpace(p.detail) }
func (p *problem) Unwrap() error { return p.kind }

// refusef returns an error that costs the client only its present frame.
func refusef(summary, format string, args ...any) error {
	return &problem{summary: summary, detail: fmt.Sprintf(format, args...)}
}

// fatalf returns an error that costs the client its connection.
func fatalf(summary, format string, args ...any) error {
	return &problem{summary, fmt.Sprintf(format, args...), true, wire.ErrMalformed}
}

func asProblem(err error) *problem {
	if own, ok := errors.AsType[*problem](err); ok {
		return own
	}
	switch {
	case errors.Is(err, frame.ErrMalformed):
		return &problem{"Malformed frame", err.Error() + "\n", true, wire.ErrMalformed}
	case errors.Is(err, frame.ErrTooLarge):
		return &problem{"Frame too large", err.Error() + "\n", true, message.ErrLimit}
	}
	refusal := rabbit.AsError(err)
	return &problem{strings.ToLower(refusal.Code.String()), refusal.Error(), true, err}
}

func (p *problem) frame(extra ...frame.Header) *frame.Frame {
	return &frame.Frame{Command: "ERROR", Body: []byte(p.detail), Headers: append([]frame.Header{
		{Name: "message", Value: p.summary}, {Name: "content-type", Value: "text/plain"}, {Name: "version", Value: supportedVersions},
	}, extra...)}
}

// report tells the client what was wrong with the present frame, unless err is nil.
func (c *client) report(err error) {
	switch {
	case err == nil || c.state == ended:
	case asProblem(err).fatal && c.receipts.waiting.Len() > 0:
		// The earlier frames did nothing wrong, so they get their receipts first.
		c.sync(func() { c.fail(err, c.receiptHeader()) })
	default:
		c.fail(err, c.receiptHeader())
	}
}

// fail sends an ERROR at once, and ends the connection if the error is fatal.
func (c *client) fail(err error, headers []frame.Header) {
	if c.state == ended {
		return
	}
	p := asProblem(err)
	c.gateway.errors++
	c.write(p.frame(headers...))
	if p.fatal {
		c.close(p)
	}
}
