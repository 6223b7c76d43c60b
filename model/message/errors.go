package message

import (
	"errors"

	"example.com/tandem/model/topic"
)

// The errors that calls wrap, for use with errors.Is.
var (
	// ErrInvalid is a malformed topic, filter or setting.
	ErrInvalid = topic.ErrInvalid
	// ErrLimit is a request beyond a named limit, such as the payload size.
	ErrLimit = topic.ErrLimit
	// ErrDenied is a request that the broker does not permit.
	ErrDenied = errors.New("permission denied")
	// ErrVersion is a peer that speaks another version of the protocol.
	ErrVersion = errors.New("incompatible protocol version")
	// ErrClosed is a call on a closed client or an ended subscription.
	ErrClosed = errors.New("closed")
	// ErrNoResponder is a request that no subscription matched.
	ErrNoResponder = errors.New("no responder")
	// ErrWouldBlock is a message that was not published, because that would have meant waiting.
	ErrWouldBlock = errors.New("publishing would have to wait")
)
