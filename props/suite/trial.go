package suite

import (
	"fmt"
	"runtime"
	"strings"
	"time"

	"example.com/tandem/props/diagram"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/consensus"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

// NoPanic is what a run violates when the model panics or breaks its contract.
const NoPanic = "no-panic"

// Trial is one run of one plan.
type Trial struct {
	// Tally is where the checkers count the exemptions that they use.
	guarantee.Tally

	world   *world.World
	picture *diagram.Diagram
	hash    string
	latest  time.Duration
	steps   int
	// abandon, if set, ends the run when it is closed. A broken model can make one
	// run take minutes.
	abandon <-chan struct{}
}

// Outcome is what a run came to.
type Outcome struct {
	Violation *guarantee.Violation
	TraceHash string
	Events    uint64
	// Covered counts the named rare branches that the run took.
	Covered  map[string]int
	Exempted guarantee.Tally
}

// Deploy starts the trial's deployment, which a replay watches. Its machines are audited
// throughout, and a cluster is held to Raft's duties. Call it once.
func (t *Trial) Deploy(config deploy.Config) *deploy.Deployment {
	if t.picture != nil {
		config.World.Observe = both(t.picture.Observer(), config.World.Observe)
	}
	config.World.AfterStep = both(t.audit, config.World.AfterStep)
	if t.abandon != nil {
		config.World.AfterStep = both(t.checkWanted, config.World.AfterStep)
	}
	duties := consensus.New(t.Failf)
	if config.Members > 0 {
		config.World.Observe, config.World.AfterStep = both(config.World.Observe, duties.Observe), both(duties.AfterStep, config.World.AfterStep)
	}
	d := deploy.Start(config)
	if config.Members > 0 {
		duties.Watch(d.Brokers)
	}
	t.world = d.World
	return d
}

// both returns a function that calls first and then second, one of which may be nil.
func both[T any](first, second func(T)) func(T) {
	if first == nil {
		return second
	}
	return func(value T) {
		first(value)
		if second != nil {
			second(value)
		}
	}
}

// Now returns the true time for a history. It never returns the same time twice,
// so that the history keeps the order of things that happen in one instant.
func (t *Trial) Now() time.Duration {
	t.latest = max(t.latest+1, t.world.Now())
	return t.latest
}

// Latest returns the last result of Now.
func (t *Trial) Latest() time.Duration { return t.latest }

func (t *Trial) checkWanted(*world.Process) {
	select {
	case <-t.abandon:
		panic(&guarantee.Violation{Text: "the run was abandoned", Inconclusive: true})
	default:
	}
}

// Picture returns the diagram that the run is drawn on, or nil if it is not.
func (t *Trial) Picture() *diagram.Diagram { return t.picture }

// SetTraceHash is for a run that has no world to keep one.
func (t *Trial) SetTraceHash(hash string) { t.hash = hash }

// Notef shows in a replay's diagram something that a process did or saw.
func (t *Trial) Notef(process, format string, args ...any) {
	if t.picture != nil {
		t.picture.Note(t.worldTime(), process, fmt.Sprintf(format, args...))
	}
}

// Failf ends the run at once with a violation. It is for invariants.
func (t *Trial) Failf(name, process, format string, args ...any) {
	panic(guarantee.Violated(name, t.worldTime(), process, format, args...))
}

func (t *Trial) worldTime() time.Duration {
	if t.world == nil {
		return 0
	}
	return t.world.Now()
}

func (t *Trial) protect(run func() *guarantee.Violation) (violation *guarantee.Violation) {
	defer func() {
		if cause := recover(); cause != nil {
			violation = Recovered(cause, t.worldTime())
		}
	}()
	return run()
}

// Recovered returns the violation that a panic stands for. Its caller must be the
// deferred function that recovered it, so that the stack shows where it began.
func Recovered(cause any, at time.Duration) *guarantee.Violation {
	if violation, ok := cause.(*guarantee.Violation); ok {
		return violation
	}
	const skipped, shown = 3, 4
	var counters [32]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(skipped, counters[:])])
	var names []string
	for more := true; more && len(names) < shown; {
		frame, next := frames.Next()
		more = next
		if !strings.HasPrefix(frame.Function, "runtime.") {
			names = append(names, frame.Function[strings.LastIndexByte(frame.Function, '/')+1:])
		}
	}
	return guarantee.Violated(NoPanic, at, "", "%v, in %s", cause, strings.Join(names, " < "))
}

func (t *Trial) outcome(violation *guarantee.Violation) Outcome {
	if t.picture != nil && violation != nil {
		t.picture.Mark(violation.At, violation.Process, violation.Error())
	}
	if t.world == nil {
		return Outcome{Violation: violation, TraceHash: t.hash}
	}
	return Outcome{Violation: violation, TraceHash: t.world.TraceHash(), Events: t.world.Events(), Covered: t.world.Covered(), Exempted: t.Tally}
}
