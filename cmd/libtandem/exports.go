//go:build cgo && unix

// Libtandem is Tandem's client as a C library, with the interface in tandem.h:
//
//	CGO_ENABLED=1 go build -buildmode=c-shared -o libtandem.so ./cmd/libtandem
//
// This is the project's only use of cgo, and it does no more than convert between C's
// memory and Go's. The handles and the operations are in internal/bridge.
package main

// #include "tandem.h"
import "C"

import (
	"fmt"

	"example.com/tandem/cmd/libtandem/internal/bridge"
	"example.com/tandem/impl/client"
)

func main() {}

func null(what string) error { return fmt.Errorf("%w: %s is NULL", client.ErrInvalid, what) }

// tandemGoOpen carries out an operation that makes a handle, and whose argument key is given apart from the others.
//
//export tandemGoOpen
func tandemGoOpen(target C.tandem_handle, name, key, value, options *C.char, timeout C.double, made *C.tandem_handle, failure *C.tandem_error) C.tandem_status {
	if made == nil {
		return report(null("the place for the handle"), failure)
	}
	*made = 0
	if value == nil {
		return report(null("the "+C.GoString(key)), failure)
	}
	arguments, err := bridge.WithArgument(C.GoString(options), C.GoString(key), C.GoString(value))
	if err != nil {
		return report(err, failure)
	}
	result, err := bridge.Do(bridge.Operation{Target: bridge.Handle(target), Name: C.GoString(name), Arguments: arguments}, bridge.Seconds(timeout))
	*made = C.tandem_handle(result.Handle)
	return report(err, failure)
}

//export tandemGoPublish
func tandemGoPublish(target C.tandem_handle, messages *C.tandem_message, count C.size_t, timeout C.double, failure *C.tandem_error) C.tandem_status {
	if count == 1 && messages != nil && timeout == 0 { // This is the common call, and it needs no slice.
		var m client.Message
		err := readMessage(messages, &m)
		if err == nil {
			err = bridge.TryPublish(bridge.Handle(target), &m)
		}
		return report(err, failure)
	}
	batch := batches.Get().(*[]client.Message)
	defer recycle(batch)
	err := readMessages(messages, count, batch)
	if err == nil {
		err = bridge.Publish(bridge.Handle(target), *batch, bridge.Seconds(timeout))
	}
	return report(err, failure)
}

//export tandemGoReceive
func tandemGoReceive(source C.tandem_handle, limit C.size_t, timeout C.double, into *C.tandem_result, failure *C.tandem_error) C.tandem_status {
	if into == nil {
		return report(null("the result"), failure)
	}
	empty(into)
	turn, err := bridge.Receive(bridge.Handle(source), uint64(limit), bridge.Seconds(timeout))
	if err != nil {
		return report(err, failure)
	}
	w := writer{lends: turn.Lends}
	w.write(&turn.Result, into)
	if w.pinned == nil {
		turn.End()
	} else {
		into.borrowed = C.tandem_handle(turn.Extend(w.pinned.Unpin))
	}
	return C.TANDEM_OK
}

//export tandemGoAnswer
func tandemGoAnswer(delivery C.tandem_handle, verdict *C.char, timeout C.double, failure *C.tandem_error) C.tandem_status {
	return report(bridge.Answer(bridge.Handle(delivery), C.GoString(verdict), bridge.Seconds(timeout)), failure)
}

//export tandemGoClose
func tandemGoClose(handle C.tandem_handle, timeout C.double, failure *C.tandem_error) C.tandem_status {
	return report(bridge.Close(bridge.Handle(handle), bridge.Seconds(timeout)), failure)
}

//export tandemGoCall
func tandemGoCall(from *C.tandem_operation, timeout C.double, into *C.tandem_result, failure *C.tandem_error) C.tandem_status {
	var result bridge.Result
	operation, err := readOperation(from)
	if err == nil {
		result, err = bridge.Do(operation, bridge.Seconds(timeout))
	}
	handOver(&result, into)
	return report(err, failure)
}

//export tandemGoStart
func tandemGoStart(from *C.tandem_operation, timeout C.double, notifier C.tandem_handle, call *C.tandem_handle, failure *C.tandem_error) C.tandem_status {
	if call == nil {
		return report(null("the place for the handle"), failure)
	}
	var started bridge.Handle
	operation, err := readOperation(from)
	if err == nil {
		started, err = bridge.Start(operation, bridge.Seconds(timeout), bridge.Handle(notifier))
	}
	*call = C.tandem_handle(started)
	return report(err, failure)
}

//export tandemGoFinish
func tandemGoFinish(call C.tandem_handle, timeout C.double, into *C.tandem_result, failure *C.tandem_error) C.tandem_status {
	result, err := bridge.Finish(bridge.Handle(call), bridge.Seconds(timeout))
	handOver(&result, into)
	return report(err, failure)
}
