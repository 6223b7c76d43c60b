package history

import "slices"

// BrokerHost is how faults refer to the broker, wherever it runs.
const BrokerHost = "broker"

// FaultKind sorts faults by what they excuse.
type FaultKind uint8

// The kinds of fault.
const (
	// Disturbance is whatever else may stop traffic, for a time.
	Disturbance FaultKind = iota
	// Slowdown delays a process or its traffic, and need not break anything.
	Slowdown
	// HalfOpen silences connections for good, and lets new ones work.
	HalfOpen
	// Reset breaks connections, and both ends are told.
	Reset
	// Partition lets nothing pass, one way or both, for its whole span.
	Partition
	// Kill ends a client's process.
	Kill
	// Restart is the time between two incarnations of the broker. Its clients are
	// told that it has gone, and so are back within the next one's grace.
	Restart
	// Outage is a Restart after which clients may be back too late.
	Outage
)

// Fault is something that the run did to its processes or its network.
type Fault struct {
	Span
	Kind FaultKind
	// Orderly says that a broker stopped by a shutdown, which first delivers what it has taken.
	Orderly bool
	// Drifts says that a clock ran at the wrong rate.
	Drifts bool
	// Hosts is two hosts for a fault between them, or one for a fault that
	// affects all of that host's traffic.
	Hosts []string
}

// Between reports whether the fault can affect what passes between two hosts.
func (f *Fault) Between(a, b string) bool {
	return !slices.ContainsFunc(f.Hosts, func(host string) bool { return host != a && host != b })
}

// StopsBroker reports whether the fault begins with the end of a broker's incarnation.
func (f *Fault) StopsBroker() bool { return f.Kind == Restart || f.Kind == Outage }

// AnyFault reports whether some fault during span passes the test.
func (h *History) AnyFault(span Span, test func(*Fault) bool) bool {
	for i := range h.Faults {
		if f := &h.Faults[i]; f.Overlaps(span) && test(f) {
			return true
		}
	}
	return false
}

// Troubled reports whether a fault between two hosts occurred during span, or
// so shortly before it that they need not have recovered.
func (h *History) Troubled(a, b string, span Span) bool {
	return h.AnyFault(h.WithAftermath(span), func(f *Fault) bool { return f.Between(a, b) })
}

// Disturbed is Troubled for a fault anywhere.
func (h *History) Disturbed(span Span) bool {
	return h.AnyFault(h.WithAftermath(span), func(*Fault) bool { return true })
}

// WithAftermath stretches span back to take in the faults that may still be felt.
func (h *History) WithAftermath(span Span) Span {
	if h.Untimed {
		return Span{End: span.End}
	}
	return Span{Begin: span.Begin - Bound(h.Terms), End: span.End}
}
