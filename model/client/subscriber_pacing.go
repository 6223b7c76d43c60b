package client

import (
	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

const (
	// latestWindowBytes is small so that, on a narrow link, stale values are
	// replaced at the source and do not queue in the network.
	latestWindowBytes = 32 << 10
	// reportsPerStall is how often in a stall time sources hear that the subscriber
	// is consuming, which leaves the rest of that time for delay.
	reportsPerStall = 4
)

// pacing is how a subscription tells its sources that it is keeping up: by credit
// as its queue empties, and by a progress report at reportAt.
type pacing struct {
	// uncredited is the bytes consumed since sources were last offered credit.
	uncredited int
	// progressed says that something was consumed since the last report.
	progressed bool
	// stalled says that the last report found no progress, so that the next
	// progress is reported at once.
	stalled  bool
	reportAt machine.Time
}

func (sub *subscription) window() int {
	if sub.spec.Overflow == message.Latest {
		return min(latestWindowBytes, sub.spec.QueueBytes)
	}
	return sub.spec.QueueBytes
}

// room is what each source may have in flight. Under Block it is the free part of
// the queue, which bounds the queue at one window for each source. The other
// policies always make room, so they always read.
func (sub *subscription) room(urgency message.Urgency) int {
	if sub.spec.Overflow == message.Block {
		return max(0, sub.window()-sub.backlog(urgency).Bytes())
	}
	return sub.window()
}

func (sub *subscription) consuming() bool {
	return sub.progressed || sub.nextBacklog() == nil && sub.first.Len() == 0
}

// sendCredit also confirms whatever has arrived.
func (a *attachment) sendCredit() {
	a.sub.sendInbox()
	a.load = a.sub.load()
	for i := range a.intakes {
		a.intakes[i].Report(a.source.conn.Link, a.sub.room(message.Urgency(i)), a.sub.consuming(), a.load)
	}
}

func (a *attachment) sendCreditIfDue() {
	for i := range a.intakes {
		if a.state == attached && a.intakes[i].Due(a.sub.room(message.Urgency(i)), a.sub.window()) {
			a.sendCredit()
		}
	}
}

func (sub *subscription) offerCredit() {
	sub.uncredited = 0
	for _, a := range sub.attachments.All() {
		a.sendCreditIfDue()
	}
}

// consumed follows each message or gap that the caller takes.
func (sub *subscription) consumed(bytes int, taken *flow.Batch) {
	sub.progressed = true
	sub.uncredited += bytes
	if sub.isMember() && taken.Type.IsMark() {
		sub.took(nil)
	} else if sub.isMember() {
		sub.took(taken.Stream)
	}
	if sub.stalled {
		sub.reportProgress()
	} else if sub.uncredited >= sub.window()/4 {
		sub.offerCredit()
	}
}

func (sub *subscription) planReport() {
	sub.reportAt = min(sub.reportAt, sub.subscriber.Now.Add(sub.spec.Stall/reportsPerStall))
	sub.subscriber.WakeAt(sub.reportAt)
}

// reportProgress confirms what has arrived, and tells the sources that may be
// waiting that the subscriber is consuming. Reports stop when there is nothing to say.
func (sub *subscription) reportProgress() {
	consuming, again := sub.consuming(), sub.progressed
	for _, a := range sub.attachments.All() {
		if a.state != attached {
			continue
		}
		active := a.reads != a.source.reads
		a.reads = a.source.reads
		if a.intakes.Unconfirmed() || consuming && (active || a.intakes.Starved()) {
			a.sendCredit()
			again = true
		}
	}
	sub.progressed, sub.stalled, sub.reportAt = false, !consuming, machine.Never
	if again {
		sub.planReport()
	} else {
		sub.subscriber.someIdle = true
	}
}
