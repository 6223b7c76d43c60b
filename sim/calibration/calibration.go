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
	Segment   time.Duration // each full packet's worth of a write
	PacketOut time.Duration // each packet sent, or batch of them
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
		Wake: 55 * time.Microsecond, Resume: 11 * time.Microsecond, Suspend: 11 * time.Microsecond, Upkeep: 2 * time.Microsecond,
		Read: 3500 * time.Nanosecond, Write: 3500 * time.Nanosecond, Segment: 1500 * time.Nanosecond,
		PacketOut: 3500 * time.Nanosecond, PacketIn: 6 * time.Microsecond,
		Message: 250 * time.Nanosecond, KiB: 60 * time.Nanosecond, Sync: 500 * time.Microsecond,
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
		{"segment", "each full packet of a write", &c.Segment},
		{"packet-out", "each packet or batch sent", &c.PacketOut},
		{"packet-in", "each packet received", &c.PacketIn},
		{"message", "each message published or delivered", &c.Message},
		{"kib", "each KiB read or written", &c.KiB},
		{"sync", "a confirmed write to the disk", &c.Sync},
		{"chill", "what housekeeping adds to a process's next run", &c.Chill},
		{"chill-every", "how often it does so", &c.ChillEvery},
	}
}
