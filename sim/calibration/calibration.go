// Package calibration holds the constants of a machine that a prediction
// needs, and the file in which `tandem lab calibrate` stores them.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package calibration

import (
	"runtime"
	"time"
)

// Calibration is how long a machine takes over things.
type Calibration struct {
	// Source is the file that it came from, or "" for the defaults.
	Source string
	// Cores is how many the machine has.
	Cores int
	// VariationPercent is how much the times below vary from moment to moment.
	VariationPercent int

	Tick      time.Duration // the period of the kernel's timer interrupt
	Wake      time.Duration // until a sleeping thread can run
	Resume    time.Duration // a process's way from sleep to its first read
	Suspend   time.Duration // and from its last piece of work back to sleep
	Upkeep    time.Duration // what its runtime does afterwards, on another thread
	Read      time.Duration // each read of a socket
	Write     time.Duration // each write, until its first packet leaves
	PacketOut time.Duration // each packet sent
	PacketIn  time.Duration // each packet received
	Message   time.Duration // each message published or delivered
	KiB       time.Duration // each 1,024 bytes read or written
	Sync      time.Duration // each write to the disk that waits for it

	// Every ChillEvery, housekeeping makes each process's next run Chill longer.
	Chill, ChillEvery time.Duration
}

// Default returns the constants of a recent server under a hypervisor, with
// as many cores as this machine.
func Default() Calibration {
	return Calibration{
		Cores: runtime.NumCPU(), VariationPercent: 20, Tick: 4 * time.Millisecond,
		Wake: 70 * time.Microsecond, Resume: 14 * time.Microsecond, Suspend: 14 * time.Microsecond, Upkeep: 2 * time.Microsecond,
		Read: 4 * time.Microsecond, Write: 4 * time.Microsecond, PacketOut: 4 * time.Microsecond, PacketIn: 8 * time.Microsecond,
		Message: 300 * time.Nanosecond, KiB: 90 * time.Nanosecond, Sync: time.Millisecond,
		Chill: 250 * time.Microsecond, ChillEvery: 400 * time.Millisecond,
	}
}

// Constant is one of a calibration's times, with its key in the file.
type Constant struct {
	Key, Meaning string
	Value        *time.Duration
}

// Constants lists the times.
func (c *Calibration) Constants() []Constant {
	return []Constant{
		{"tick", "the kernel's timer period", &c.Tick},
		{"wake", "waking a sleeping thread", &c.Wake},
		{"resume", "a process's way out of sleep", &c.Resume},
		{"suspend", "its way back", &c.Suspend},
		{"upkeep", "what its runtime does afterwards", &c.Upkeep},
		{"read", "each read", &c.Read},
		{"write", "each write", &c.Write},
		{"packet-out", "each packet sent", &c.PacketOut},
		{"packet-in", "each packet received", &c.PacketIn},
		{"message", "each message published or delivered", &c.Message},
		{"kib", "each KiB read or written", &c.KiB},
		{"sync", "a confirmed write to the disk", &c.Sync},
		{"chill", "what housekeeping adds to a process's next run", &c.Chill},
		{"chill-every", "how often it does so", &c.ChillEvery},
	}
}
