// Package driver is what impl/client needs of the world that it runs in. Real
// sockets are one such world, and sim.Test is the other. All of the client's API
// is written above this, so it is the same code in both.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package driver

import (
	"fmt"
	"sync"
	"sync/atomic"

	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
)

// Driver runs one machine, and the goroutines that call it. Those must start with
// Go and block in Wait, so that a simulator can choose the order in which they run.
type Driver interface {
	// Lock takes the lock and returns the time. The caller may then call the machine.
	Lock() machine.Time
	// LockStale is Lock for calls that can do with the time that was last read.
	LockStale() machine.Time
	// Now reads the clock, for a holder of the lock.
	Now() machine.Time
	// Wall returns the Unix time in nanoseconds at t, for a holder of the lock.
	Wall(t machine.Time) int64
	// Unlock carries out the machine's effects and releases the lock.
	Unlock()
	// Go runs work on a new goroutine.
	Go(work func())
	// Wait receives from whichever channel is ready first. Either may be nil. The
	// caller does not hold the lock.
	Wait(ready, stop <-chan struct{})
	// Close ends the machine's connections. The other methods go on working.
	Close()
}

// Simulator stands in for the network and the clock.
type Simulator interface {
	// Configure sets a new client's seed and addresses.
	Configure(config *client.Config)
	// Start drives m. It gives notify the token of each Notify effect, under the lock.
	Start(m machine.Machine, notify func(token uint64)) Driver
}

var (
	simulators sync.Map // by address
	registered atomic.Uint64
)

// Register returns a new address, at which clients find s until remove is called.
// No socket has such an address, so a client that comes too late dials nothing.
func Register(s Simulator) (address string, remove func()) {
	address = fmt.Sprint("sim://", registered.Add(1))
	simulators.Store(address, s)
	return address, func() { simulators.Delete(address) }
}

// Find returns the simulator at an address, or nil.
func Find(address string) Simulator {
	found, _ := simulators.Load(address)
	s, _ := found.(Simulator)
	return s
}
