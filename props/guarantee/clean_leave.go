package guarantee

import (
	"fmt"

	"example.com/tandem/props/history"
)

// checkCleanLeave checks that nothing is handed over after Unsubscribe returns. Close and
// Flush return nil only once the next hop has everything, and otherwise say how
// much it may lack.
func checkCleanLeave(e *indexed) *Violation {
	for _, r := range e.readers {
		for _, call := range r.Calls {
			if last := len(r.Seen) - 1; call.Op == history.Unsubscribe && last >= 0 && r.Seen[last].At > call.End {
				return Violated(CleanLeave, r.Seen[last].At, r.client.Name, "%s was handed something after Unsubscribe had returned", r.Name)
			}
		}
	}
	for _, client := range e.Clients {
		for _, call := range client.Calls {
			if call.Op != history.Close && call.Op != history.Flush || call.Outcome == history.Pending {
				continue
			}
			if violation := e.checkFlushed(e.publishers[client.ID], call); violation != nil {
				return violation
			}
		}
	}
	return nil
}

func (e *indexed) checkFlushed(p *publisher, call *history.Call) *Violation {
	switch {
	case call.Outcome == history.Refused && call.Unconfirmed == 0:
		return nil // The client was closing already.
	case (call.Outcome == history.OK) != (call.Unconfirmed == 0) || call.Unconfirmed > uint64(len(p.bySequence)):
		return Violated(CleanLeave, call.End, p.Name, "%s of %s returned %q with %d of %d messages unconfirmed",
			call.Op, p.Name, call.Error, call.Unconfirmed, len(p.bySequence))
	}
	// The call's count stands for that many of each stream's losses, besides the exempt ones.
	allowance := map[*stream]uint64{}
	l := e.uncounted(func(l *loss) bool {
		if l.publisher != p || !l.last || l.message.End > call.Begin {
			return false
		}
		if e.flushedWithout(l, call) != none {
			return true
		}
		allowance[l.stream]++
		return allowance[l.stream] > call.Unconfirmed
	}, func(l *loss) Exemption { return e.flushedWithout(l, call) })
	if l != nil {
		return l.violates(CleanLeave, fmt.Sprintf("though %s had returned with %d unconfirmed", call.Op, call.Unconfirmed))
	}
	return nil
}
