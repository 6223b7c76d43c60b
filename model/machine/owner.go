package machine

import "iter"

// A machine of many parts finds the one that an event is for in a table: each
// connection has one Owner, and each request to the driver has one Waiter.

// Owner is the part of a machine that a connection belongs to.
type Owner interface {
	// Handle takes the connection's Connected, Received and Closed events.
	Handle(event Event)
	// PollSend fills an empty out with the connection's next write.
	PollSend(out *Outgoing)
	// Close ends the connection, and calls RemoveOwner.
	Close(cause error)
}

// SetOwner gives a connection to its owner.
func (e *Env) SetOwner(conn ConnID, owner Owner) { e.owners.Put(conn, owner) }

// RemoveOwner undoes SetOwner.
func (e *Env) RemoveOwner(conn ConnID) { e.owners.Delete(conn) }

// Owner returns a connection's owner, or nil if it has been closed.
func (e *Env) Owner(conn ConnID) Owner { return e.owners.Get(conn) }

// Owners visits the owner of every connection.
func (e *Env) Owners() iter.Seq2[ConnID, Owner] { return e.owners.All() }

// Waiter is the part of a machine that awaits the result of a Disk, a Post or a Check.
type Waiter interface {
	// Done takes the DiskDone, Posted or Checked event.
	Done(event Event)
}

// NewToken returns a number that is new to this machine.
func (e *Env) NewToken() uint64 {
	e.lastToken++
	return e.lastToken
}

// Request queues a Disk, Post or Check effect under a new token, which it returns. The
// waiter may be nil.
func (e *Env) Request(effect Effect, waiter Waiter) (token uint64) {
	token = e.NewToken()
	if effect.Kind == Disk {
		effect.Disk.Token = token
	} else {
		effect.Token = token
	}
	if waiter != nil {
		e.waiters[token] = waiter
	}
	e.Emit(effect)
	return token
}

// AskDisk is Request for a Disk effect.
func (e *Env) AskDisk(request *DiskRequest, waiter Waiter) (token uint64) {
	return e.Request(Effect{Kind: Disk, Disk: request}, waiter)
}

// Complete passes the result of a request to its waiter.
func (e *Env) Complete(token uint64, event Event) {
	if waiter := e.waiters[token]; waiter != nil {
		delete(e.waiters, token)
		waiter.Done(event)
	}
}
