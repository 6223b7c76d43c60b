// Package exhaustive explores every interleaving of the real broker and clients
// in small casts: of their calls, of the packets on different connections, and of
// the disk's requests, resets and broker restarts. Every run's history goes to the usual checkers.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package exhaustive

import (
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/explore"
)

// setup is a cast, and what may go wrong.
type setup struct {
	mode message.Mode
	cast []actor
	// faults is how many resets and restarts a run may have.
	faults int
	// rules, if there are any, secure the broker and the links between clients.
	rules *access.Policy
}

// actor is a client and the calls that it makes, each once the last has returned.
type actor struct {
	role   string
	user   string
	script []client.Call
	// noPause makes each call in the instant in which the last returns.
	noPause bool
	// late begins only once the first actor's last call has returned.
	late bool
}

// everyOrderCounts reports whether the checkers need the order of all calls, and not only
// that of publishes and subscriptions.
func (s *setup) everyOrderCounts() bool {
	return s.durable() || s.cast[len(s.cast)-1].script[0].Op == client.OpLookup
}

var (
	register    = client.Call{Op: client.OpRegister, Topic: "a"}
	unregister  = client.Call{Op: client.OpUnregister, Topic: "a"}
	publish     = client.Call{Op: opPublish, Topic: "a"}
	subscribe   = client.Call{Op: client.OpSubscribe, Filters: []topic.Filter{{Pattern: "a"}}}
	unsubscribe = client.Call{Op: client.OpUnsubscribe}
	lookup      = client.Call{Op: client.OpLookup, Filters: []topic.Filter{{Pattern: "#"}}, Limit: maxProcesses}
	leave       = client.Call{Op: client.OpClose}
)

func publisher(script ...client.Call) actor  { return actor{role: "pub", script: script} }
func subscriber(script ...client.Call) actor { return actor{role: "sub", script: script} }
func noPause(a actor) actor                  { return actor{role: a.role, script: a.script, noPause: true} }

func target(name, bounds string, s setup) *explore.Target {
	return explore.NewTarget(s.mode.String()+"-"+name, bounds, func() explore.System[state] { return newSystem(&s) })
}

// Race is the cast in which the hand-made protocols fail, in direct mode.
func Race() *explore.Target {
	return target("race", "one subscriber, and one publisher that sends one message",
		setup{mode: message.Direct, cast: []actor{publisher(register, publish), subscriber(subscribe)}})
}

// Targets returns all that `tandem check --exhaustive` explores, largest first.
func Targets() (targets []*explore.Target) {
	var (
		passing = noPause(publisher(register, publish, leave))
		leaving = subscriber(subscribe, unsubscribe)
		staying = subscriber(subscribe)
	)
	for _, cast := range []struct {
		name, bounds string
		faults       int
		actors       []actor
	}{
		{
			"all-leave", "with no pause, two publishers each register, send a message and close, and two subscribers each subscribe and unsubscribe",
			0, []actor{passing, passing, noPause(leaving), noPause(leaving)},
		}, {
			"two-by-two", "two publishers each register, send a message and close with no pause; two subscribers subscribe, and one unsubscribes",
			0, []actor{passing, passing, leaving, staying},
		}, {
			"fault", "a publisher registers, sends two messages and closes; a subscriber subscribes and unsubscribes; one reset or broker restart at any point",
			1, []actor{publisher(register, publish, publish, leave), leaving},
		}, {
			"two-subscribers", "a publisher registers, sends two messages and closes; one subscriber subscribes and unsubscribes, and another subscribes and closes",
			0, []actor{publisher(register, publish, publish, leave), leaving, subscriber(subscribe, leave)},
		}, {
			"registry", "two publishers register, and then one unregisters and one closes; a third client looks up twice",
			0, []actor{publisher(register, unregister), publisher(register, leave), {role: "reader", script: []client.Call{lookup, lookup}}},
		},
	} {
		for _, mode := range []message.Mode{message.Direct, message.Routing} {
			targets = append(targets, target(cast.name, cast.bounds, setup{mode: mode, cast: cast.actors, faults: cast.faults}))
		}
	}
	return slices.Concat(targets, queueTargets(), securedTargets(), []*explore.Target{Race()})
}
