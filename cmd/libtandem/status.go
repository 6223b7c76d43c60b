//go:build cgo && unix

package main

// #include "tandem.h"
import "C"

import (
	"context"
	"errors"
	"unsafe"

	"example.com/tandem/cmd/libtandem/internal/bridge"
	"example.com/tandem/impl/client"
)

// statuses is searched in order. Doubt comes first, because whatever caused it, the
// caller must not take the call to have had no effect.
var statuses = []struct {
	err    error
	status C.tandem_status
}{
	{client.ErrInDoubt, C.TANDEM_IN_DOUBT},
	{context.DeadlineExceeded, C.TANDEM_TIMEOUT},
	{client.ErrWouldBlock, C.TANDEM_WOULD_BLOCK},
	{bridge.ErrPending, C.TANDEM_PENDING},
	{bridge.ErrBadHandle, C.TANDEM_BAD_HANDLE},
	{client.ErrSchema, C.TANDEM_SCHEMA},
	{client.ErrInvalid, C.TANDEM_INVALID},
	{client.ErrLimit, C.TANDEM_LIMIT},
	{client.ErrDenied, C.TANDEM_DENIED},
	{client.ErrVersion, C.TANDEM_VERSION},
	{client.ErrClosed, C.TANDEM_CLOSED},
	{client.ErrNoResponder, C.TANDEM_NO_RESPONDER},
	{client.ErrNotFound, C.TANDEM_NOT_FOUND},
	{client.ErrExists, C.TANDEM_EXISTS},
	{client.ErrInUse, C.TANDEM_IN_USE},
	{client.ErrUnroutable, C.TANDEM_UNROUTABLE},
	{client.ErrNoConsumer, C.TANDEM_NO_CONSUMER},
	{client.ErrQueueFull, C.TANDEM_QUEUE_FULL},
	{client.ErrDiskFull, C.TANDEM_DISK_FULL},
	{client.ErrStaleAck, C.TANDEM_STALE_ACK},
	{client.ErrUnavailable, C.TANDEM_UNAVAILABLE},
	{client.ErrEmpty, C.TANDEM_EMPTY},
}

// report returns the status for err and, unless err is nil, describes it in failure.
func report(err error, failure *C.tandem_error) C.tandem_status {
	if err == nil {
		return C.TANDEM_OK
	}
	text := unsafe.Slice((*byte)(unsafe.Pointer(&failure.text)), len(failure.text))
	text[copy(text[:len(text)-1], err.Error())] = 0
	failure.timed_out = C.bool(errors.Is(err, context.DeadlineExceeded))
	failure.unconfirmed, failure.published = 0, 0
	if partial, ok := errors.AsType[*bridge.PartialError](err); ok {
		failure.published = C.uint64_t(partial.Published)
	}
	if unconfirmed, ok := errors.AsType[*client.UnconfirmedError](err); ok {
		failure.unconfirmed = C.uint64_t(unconfirmed.Count)
		return C.TANDEM_UNCONFIRMED
	}
	for _, known := range statuses {
		if errors.Is(err, known.err) {
			return known.status
		}
	}
	return C.TANDEM_FAILED
}
