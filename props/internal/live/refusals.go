package live

import (
	"cmp"
	"errors"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
)

// RefusesWithCause says that a call is refused for a cause that the manual gives, and only
// then. The guarantees ask nothing of a refused call, so refusing all would meet them.
const RefusesWithCause = "refuses-with-cause"

// judgeCall checks the result of a call, which record has.
func (a *app) judgeCall(call client.Call, record *history.Call, err error) {
	names := a.run.history.Terms.Names()
	var flaw error
	if call.Op == client.OpRegister {
		flaw = names.CheckTopic(call.Topic)
	}
	if call.Op == client.OpLookup && len(record.Filters) != 1 {
		flaw = message.ErrInvalid
	}
	if call.Op != client.OpRemoveFilters {
		for _, filter := range record.Filters {
			flaw = cmp.Or(flaw, names.CheckFilter(filter))
		}
	}
	a.judge(record, flaw, err, a.mayRefuse(call, record, err))
}

// mayRefuse reports whether something other than its form accounts for a call's error.
func (a *app) mayRefuse(call client.Call, record *history.Call, err error) bool {
	switch call.Op {
	case client.OpRegister:
		return errors.Is(err, message.ErrLimit) && a.registersItsMost(call.Topic)
	case client.OpFlush, client.OpClose:
		return errors.Is(err, client.ErrStranded) && (a.run.history.Mode == history.Mixed || a.run.plan.Settings.Topics > 0)
	case client.OpSubscribe, client.OpAddFilters, client.OpRemoveFilters:
		// A subscription may end first, and its last filter cannot be removed.
		return errors.Is(err, message.ErrLimit) && a.subscribesToItsMost() || errors.Is(err, message.ErrClosed) && a.hasEnded(record) ||
			errors.Is(err, message.ErrInvalid) && (call.Op == client.OpRemoveFilters || len(record.Filters) == 0)
	default:
		return false
	}
}

// judgePublish checks the result of a publish.
func (a *app) judgePublish(m *message.Message, record *history.Publish, err error) {
	terms := &a.run.history.Terms
	flaw := terms.Names().CheckTopic(m.Topic)
	if len(m.Payload) > terms.PayloadBytes {
		flaw = message.ErrLimit
	}
	a.judge(record, flaw, err, errors.Is(err, message.ErrLimit) && a.registersItsMost(m.Topic) || record.Outcome == history.WouldBlock)
}

func (a *app) judge(what any, flaw, err error, explained bool) {
	refused := errors.Is(err, message.ErrInvalid) || errors.Is(err, message.ErrLimit)
	switch {
	case explained, errors.Is(err, client.ErrCanceled), errors.Is(err, message.ErrClosed) && a.closing:
	case flaw == nil && err == nil, flaw != nil && refused:
	default:
		a.run.trial.Failf(RefusesWithCause, a.record.Name, "%v, where the error should be %v", what, flaw)
	}
}

// registersItsMost reports whether the client's room may be full of other topics that cannot
// give way: those from Register, and those that it asked for before it knew the limit.
func (a *app) registersItsMost(name string) bool {
	registered := map[string]bool{}
	for _, call := range a.record.Calls {
		if call.Op == history.Register {
			registered[call.Topic] = true
		}
	}
	for _, early := range a.topics[:a.early] {
		registered[early] = true
	}
	delete(registered, name)
	return len(registered) >= a.run.history.Terms.Topics
}

// subscribesToItsMost reports whether the client may have asked for more than it may have.
func (a *app) subscribesToItsMost() bool {
	terms, filters := &a.run.history.Terms, 0
	for _, call := range a.record.Calls {
		if call.Op == history.Subscribe || call.Op == history.AddFilters {
			filters += len(call.Filters)
		}
	}
	return len(a.record.Subscriptions) > terms.Subscriptions || filters > terms.Filters || a.run.plan.Settings.Members > 0
}

// hasEnded reports whether the subscription that a call is about may have ended.
func (a *app) hasEnded(call *history.Call) bool {
	return a.subscribesToItsMost() || slices.ContainsFunc(a.record.Subscriptions, func(sub *history.Subscription) bool {
		return slices.Contains(sub.Calls, call) && (sub.Ended != history.Never || sub.Calls[0].Outcome != history.OK)
	})
}

// judgeEnd checks why a subscription ends that nobody has ended. A broker may refuse what an
// earlier one accepted, but a refused filter must leave the others as they were.
func (r *reader) judgeEnd(err error) {
	run := r.app.run
	if r.record.Ended != history.Never || errors.Is(err, message.ErrLimit) && (run.history.Disturbed(history.Span{End: run.trial.Now()}) || r.mayHaveNoFilter()) {
		return
	}
	run.trial.Failf(RefusesWithCause, r.app.record.Name, "%s ends with the error %v", r.record.Name, err)
}

// mayHaveNoFilter reports whether the accepted filters may all have been removed, in favour of refused ones.
func (r *reader) mayHaveNoFilter() bool {
	return slices.ContainsFunc(r.record.Calls, func(call *history.Call) bool { return call.Op == history.RemoveFilters })
}
