package sim

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/tandem/model/message"
)

// The types that handlers see. They are the client package's own, so a handler
// written for a real client runs here unchanged.
type (
	// Message is what publishers send and subscribers receive.
	Message = message.Message
	// Event is a gap, or a change in contact with a peer.
	Event = message.Event
	// Mode is how messages travel.
	Mode = message.Mode
)

// The modes, for HuntOptions.Modes. They are the same values as a client's.
const (
	Routing = message.Routing
	Direct  = message.Direct
	Overlay = message.Overlay
)

// The kinds of Event that a Handler gets. They are the same values as a client's.
const (
	// Gap is a known loss: Count messages that Peer published on Topic.
	Gap = message.Gap
	// Interrupted opens a span out of contact with Peer, in which messages may be missed.
	Interrupted = message.Interrupted
	// Resumed ends that span.
	Resumed = message.Resumed
)

// HuntOptions say what a user's code is put through. The zero value is ready.
type HuntOptions struct {
	// Modes are those that the broker may have. The default is all of them.
	Modes []Mode
	// Seeds is how many runs to make, from seed 1: 200.
	Seeds int
	// Trouble is the time within which faults begin: 10 s. Each lasts up to 8 s,
	// and the run goes on for 30 s after the last can have ended.
	Trouble time.Duration
	// CrashClients lets faults kill and restart clients, and not only the broker.
	CrashClients bool
}

// Failure is a run in which the user's code failed.
type Failure struct {
	Seed uint64
	Mode Mode
	// Err is what a check returned, what was given to Fail, or a panic.
	Err error
	// Faults says what the run did, a line for each fault, with its time.
	Faults []string
}

// Error implements error.
func (f *Failure) Error() string {
	return fmt.Sprintf("seed %d, in %s mode: %v\n%s", f.Seed, f.Mode, f.Err, strings.Join(f.Faults, "\n"))
}

// Unwrap returns Err.
func (f *Failure) Unwrap() error { return f.Err }

// Hunt calls setup for one seed after another, and runs each system under the
// faults that its seed draws. It returns the first failure, or nil.
//
// Each run, setup included, is a bubble of testing/synctest, in which package time keeps
// the simulated clock. For a seed to repeat, the code must take its random numbers from
// the System, and only programs that [System.Run] has started may start goroutines.
func Hunt(options HuntOptions, setup func(*System)) *Failure { return hunt(noTest(), options, setup) }

// noTest stands in for the test that synctest wants to report to. A run reports by its Failure.
func noTest() *testing.T { return new(testing.T) }

func hunt(t *testing.T, options HuntOptions, setup func(*System)) *Failure {
	const defaultSeeds = 200
	for seed := range uint64(cmp.Or(max(options.Seeds, 0), defaultSeeds)) {
		if failure := newSystem(seed+1, options).replay(t, setup); failure != nil {
			return failure
		}
	}
	return nil
}

// Replay makes the one run of Hunt that has the given seed.
func Replay(seed uint64, options HuntOptions, setup func(*System)) *Failure {
	return newSystem(seed, options).replay(noTest(), setup)
}

// SeedVariable is the environment variable that makes Test run one seed.
const SeedVariable = "TANDEM_SIM_SEED"

// Test is Hunt for a Go test, whose *testing.T it takes. A failure says how to
// repeat it.
func Test(t interface {
	Helper()
	Fatalf(format string, args ...any)
}, options HuntOptions, setup func(*System),
) {
	t.Helper()
	test, ok := t.(*testing.T)
	if !ok {
		test = noTest()
	}
	var failure *Failure
	if text := os.Getenv(SeedVariable); text == "" {
		failure = hunt(test, options, setup)
	} else if seed, err := strconv.ParseUint(text, 10, 64); err != nil {
		t.Fatalf("%s is %q, which is not a seed", SeedVariable, text)
	} else {
		failure = newSystem(seed, options).replay(test, setup)
	}
	if failure != nil {
		t.Fatalf("%v\nTo repeat this run alone, set %s=%d", failure, SeedVariable, failure.Seed)
	}
}
