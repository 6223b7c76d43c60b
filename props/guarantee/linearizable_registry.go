package guarantee

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
)

// entry is one publisher's registration of one topic.
type entry struct {
	client *history.Client
	topic  string
}

// entrySet has a bit for each entry of a part.
type entrySet = uint64

const maxEntries = 64

// registryOp adds and removes entries, or says which ones a look-up found.
type registryOp struct {
	text                        string
	add, remove, found, lacking entrySet
}

// checkLinearizableRegistry checks that registrations, removals and look-ups are
// linearizable. An entry may go missing only after a lease of silence, or with
// a broker. A call that did not succeed may take effect later, or never.
func checkLinearizableRegistry(e *indexed) *Violation {
	entries, doubtful := e.entries()
	// Each call that never ends doubles the search. With many, entries are
	// judged one by one, which does not show that a look-up is atomic.
	const maxDoubtful = 4
	size := maxEntries
	if doubtful > maxDoubtful {
		size = 1
	}
	for part := range slices.Chunk(entries, size) {
		operations, lastLookup := e.lookups(part)
		if len(operations) == 0 {
			continue
		}
		for i, entry := range part {
			operations = append(operations, e.changes(entry, 1<<i)...)
		}
		subject := fmt.Sprintf("the registry's %d calls", len(operations))
		if violation := Linearize(LinearizableRegistry, lastLookup, history.BrokerHost, subject, registryModel(part), operations); violation != nil {
			return violation
		}
	}
	return nil
}

func registryModel(part []entry) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return entrySet(0) },
		Step: func(state, input, _ any) (bool, any) {
			listed, op := state.(entrySet), input.(registryOp)
			return listed&op.found == op.found && listed&op.lacking == 0, listed&^op.remove | op.add
		},
		DescribeOperation: func(input, _ any) string { return input.(registryOp).text },
		DescribeState:     func(state any) string { return describeEntries(part, state.(entrySet)) },
	}
}

func describeEntries(part []entry, set entrySet) string {
	var names []string
	for i, entry := range part {
		if set&(1<<i) != 0 {
			names = append(names, entry.client.Name+" "+entry.topic)
		}
	}
	return fmt.Sprintf("%q", names)
}

// entries returns all that were asked for or found, and how many calls on them
// have no known end.
func (e *indexed) entries() (entries []entry, doubtful int) {
	known := map[entry]bool{}
	note := func(client *history.Client, name string) {
		if entry := (entry{client, name}); !known[entry] {
			known[entry], entries = true, append(entries, entry)
		}
	}
	for _, client := range e.Clients {
		for _, m := range client.Published {
			note(client, m.Topic)
		}
		for _, call := range client.Calls {
			if call.Op == history.Register {
				note(client, call.Topic)
			}
			for _, found := range call.Found {
				if p := e.publishers[found.Publisher]; p != nil {
					note(p.Client, found.Topic)
				}
			}
		}
	}
	for _, entry := range entries {
		for _, operation := range e.changes(entry, 0) {
			if operation.Return > int64(e.End) {
				doubtful++
			}
		}
	}
	return entries, doubtful
}

func (e *indexed) operation(client *history.Client, when span, op registryOp) porcupine.Operation {
	return porcupine.Operation{
		ClientId: slices.Index(e.Clients, client), Input: op, Call: int64(when.Begin), Return: int64(min(when.End, e.End+1)),
	}
}

// changes returns the calls that add or remove an entry.
func (e *indexed) changes(entry entry, bit entrySet) (operations []porcupine.Operation) {
	client := entry.client
	change := func(when span, name history.Op, add, remove entrySet) {
		op := registryOp{text: string(name) + " " + entry.topic, add: add, remove: remove}
		operations = append(operations, e.operation(client, when, op))
	}
	for _, call := range client.Calls {
		// A Close that is cut short still tells the broker, but does not wait.
		telling := span{Begin: call.Begin, End: call.End + e.Terms.Heartbeat}
		switch {
		case call.Op == history.Register && call.Topic == entry.topic:
			change(effective(call), call.Op, bit, 0)
		case call.Op == history.Unregister && call.Topic == entry.topic:
			change(effective(call), call.Op, 0, bit)
		case call.Op == history.Close && (e.Troubled(client.Host, history.BrokerHost, call.Span) ||
			call.Outcome != history.OK && e.Troubled(client.Host, history.BrokerHost, telling)):
			change(span{Begin: call.Begin, End: history.Never}, call.Op, 0, bit)
		case call.Op == history.Close && call == closeOf(client):
			change(telling, call.Op, 0, bit)
		}
	}
	var previous *history.Publish
	for _, m := range client.Published {
		if m.Topic != entry.topic {
			continue
		}
		// Publish registers its topic, which is news only the first time.
		again := previous != nil && (previous.Outcome == history.OK || m.Outcome != history.OK)
		when := effective(&history.Call{Span: m.Span, Outcome: m.Outcome})
		if m.Permitted {
			when.End = e.listedBy(client, m)
		}
		if !again || e.withdraws(client, m.Topic, span{Begin: previous.Begin, End: m.End}) {
			change(when, "Publish", bit, 0)
		}
		// A Publish that is still waiting registers its topic again after each Unregister.
		for _, call := range client.Calls {
			if call.Op == history.Unregister && call.Topic == m.Topic && m.Begin < call.Begin && call.Begin < m.End {
				change(when, "Publish", bit, 0)
			}
		}
		previous = m
	}
	return e.withoutSpareAdditions(operations)
}

// listedBy returns when the registry must have a topic that was published on under a permit:
// when a later Flush or Lookup has succeeded or, with no fault, after a heartbeat.
func (e *indexed) listedBy(client *history.Client, m *history.Publish) history.Time {
	by := m.End + e.Terms.Heartbeat
	if e.Troubled(client.Host, history.BrokerHost, span{Begin: m.Begin, End: by}) {
		by = history.Never
	}
	for _, call := range client.Calls {
		if (call.Op == history.Flush || call.Op == history.Lookup) && call.Begin > m.End && call.Outcome == history.OK {
			by = min(by, call.End)
		}
	}
	return by
}

// withoutSpareAdditions keeps, of the additions that can stand in for one another, one more than
// there are removals. No order has a use for more, and each would double the search.
func (e *indexed) withoutSpareAdditions(operations []porcupine.Operation) []porcupine.Operation {
	removals := 0
	for _, operation := range operations {
		if operation.Input.(registryOp).remove != 0 {
			removals++
		}
	}
	slices.SortStableFunc(operations, func(x, y porcupine.Operation) int { return cmp.Compare(x.Call, y.Call) })
	alike := map[[2]int64]int{}
	return slices.DeleteFunc(operations, func(operation porcupine.Operation) bool {
		if operation.Input.(registryOp).add == 0 {
			return false
		}
		when := [2]int64{operation.Call, operation.Return}
		if operation.Return > int64(e.End) {
			when[0] = 0 // One that never ends can take the place of any that began later.
		}
		alike[when]++
		return alike[when] > removals+1
	})
}

// lookups returns what each look-up says of a part, and when the last returned.
func (e *indexed) lookups(part []entry) (operations []porcupine.Operation, last history.Time) {
	for _, client := range e.Clients {
		for _, call := range client.Calls {
			if call.Op != history.Lookup || call.Outcome != history.OK {
				continue
			}
			var op registryOp
			for i, entry := range part {
				found := slices.ContainsFunc(call.Found, func(r message.Registration) bool {
					return r.Publisher == entry.client.ID && r.Topic == entry.topic
				})
				if found {
					op.found |= 1 << i
				}
				// An entry that is found against the filter is both, and so fails.
				matches := call.Filters[0].Matches(entry.topic)
				if found && !matches || !found && matches && !e.mayBeUnlisted(entry.client, call.Span) && !e.mayEvict(entry.client, entry.topic, call.End) {
					op.lacking |= 1 << i
				}
			}
			op.text = fmt.Sprintf("Lookup %v: %s", call.Filters[0], describeEntries(part, op.found))
			operations, last = append(operations, e.operation(client, call.Span, op)), max(last, call.End)
		}
	}
	return operations, last
}

// shortestLease is the least time from a fault to an expiry. The last word may
// have come a heartbeat earlier, and the broker's clock may be fast.
func (e *indexed) shortestLease() time.Duration { return (e.Terms.Lease - e.Terms.Heartbeat) * 3 / 4 }

// mayBeUnlisted reports whether the broker may lack a client's entries during
// when: it expired them, or is a new one to which the client has not returned.
func (e *indexed) mayBeUnlisted(client *history.Client, when span) bool {
	if client.Lifetime.End+e.shortestLease() <= when.End {
		return true
	}
	between := func(f *history.Fault) bool { return f.Between(client.Host, history.BrokerHost) }
	hindered := e.AnyFault(e.WithAftermath(when), func(f *history.Fault) bool { return between(f) && f.Kind != history.Restart })
	restarted := e.AnyFault(upTo(when.End), (*history.Fault).StopsBroker)
	if restarted && (hindered || e.Untimed || leavesAt(client) <= when.End) {
		return true
	}
	return hindered && e.AnyFault(upTo(when.End-e.shortestLease()), func(f *history.Fault) bool { return between(f) && f.Kind != history.Reset })
}
