package durability

import (
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/props/durability/reference"
)

// With key batches, a failure recalls the later deliveries of its key. The client does that
// at once, and the broker when it hears.

// noteFailure follows a Nack or a Requeue that the client has taken.
func (w *worker) noteFailure(failed *taken) {
	for _, d := range w.taken {
		if d.follows(failed) {
			d.until = min(d.until, w.run.trial.Now())
		}
	}
}

// follows reports whether d was sent ahead, under the same lease and key as an earlier delivery.
func (d *taken) follows(earlier *taken) bool { return sentAhead(d.Handout, earlier) }

func sentAhead(h *reference.Handout, earlier *taken) bool {
	return h.Follows && h.To == earlier.To && h.Key == earlier.Key && h.Tag > earlier.Tag
}

// mayBeRecalled reports whether the client may have forgotten a delivery for that reason.
func (w *worker) mayBeRecalled(h *reference.Handout) bool {
	return h.Recalled || slices.ContainsFunc(w.taken, func(earlier *taken) bool {
		failed := earlier.verdict == durable.Nack || earlier.verdict == durable.Requeue || earlier.abandoned || w.step.MaxHold > 0
		return sentAhead(h, earlier) && failed && earlier.Verdict == 0
	})
}

// judgeOrder checks that the client gives out a consumer's deliveries in turn, apart from
// those that are recalled, of which it gives out none.
func (w *worker) judgeOrder(d *taken) {
	for _, earlier := range slices.Backward(d.To.Handouts[:d.Tag-1]) {
		if w.run.taken[earlier] != nil {
			break
		}
		if !w.mayBeRecalled(earlier) {
			w.failf(reference.NoConfirmedLoss, "the client has skipped the delivery before that of message %s", d.Label)
		}
	}
	unheard := func(earlier *taken) bool {
		return d.follows(earlier) && earlier.recalls && earlier.Verdict == 0 && !earlier.Recalled
	}
	if d.Recalled || slices.ContainsFunc(w.taken, unheard) {
		w.failf(reference.KeyOrder, "the client gives out message %s, behind one with its key that has failed", d.Label)
	}
}
