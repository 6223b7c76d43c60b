package client

import (
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// latestWindowBytes is small so that, on a narrow link, stale values are
// replaced at the source and do not queue in the network.
const latestWindowBytes = 32 << 10

// pulsesPerStall is how often in a stall time sources hear that the subscriber
// is consuming, which leaves the rest of that time for delay.
const pulsesPerStall = 4

// pacing is how a subscription tells its sources that it is keeping up.
type pacing struct {
	// ungranted is the bytes consumed since sources were last offered credit.
	ungranted int
	// progressed says that something was consumed since the last pulse.
	progressed bool
	// idle says that a pulse found no progress, so the next is reported at once.
	idle    bool
	pulseAt machine.Time
}

func (sub *subscription) window() int {
	if sub.spec.Overflow == message.Latest {
		return min(latestWindowBytes, sub.spec.QueueBytes)
	}
	return sub.spec.QueueBytes
}

// room is what each source may have in flight. Under Block it is the free part
// of the queue, which bounds the queue at one window for each source. The other
// policies always make room, so they always read.
func (sub *subscription) room() int {
	if sub.spec.Overflow == message.Block {
		return max(0, sub.window()-sub.backlog.Bytes())
	}
	return sub.window()
}

func (sub *subscription) consuming() bool { return sub.progressed || sub.backlog.Empty() }

func (a *attachment) report() {
	a.intake.Report(a.source.conn.link, a.sub.room(), a.sub.consuming())
}

func (a *attachment) reportIfDue() {
	if a.attached && a.intake.Due(a.sub.room(), a.sub.window()) {
		a.report()
	}
}

func (sub *subscription) grantAll() {
	sub.ungranted = 0
	for _, a := range sub.attachments.All() {
		a.reportIfDue()
	}
}

func (k *conn) sync(sync *wire.Sync) error {
	if a := k.channels.Get(sync.Channel); a != nil && a.attached {
		a.report()
	}
	return nil
}

// consumed follows each message or gap that the caller takes.
func (c *Client) consumed(sub *subscription, bytes int) {
	sub.progressed = true
	sub.ungranted += bytes
	if sub.idle {
		c.pulse(sub)
	} else if sub.ungranted >= sub.window()/4 {
		sub.grantAll()
	}
}

// noteActivity starts the pulse of every subscription. One whose messages are
// stuck behind another's on a narrow link has not stalled, and must say so.
func (c *Client) noteActivity(k *conn) {
	k.activity++
	if !c.quiet {
		return
	}
	c.quiet = false
	for _, sub := range c.subscriptions.All() {
		c.schedulePulse(sub)
	}
}

func (c *Client) schedulePulse(sub *subscription) {
	sub.pulseAt = min(sub.pulseAt, c.Now.Add(sub.spec.Stall/pulsesPerStall))
	c.WakeAt(sub.pulseAt)
}

// pulse confirms what has arrived, and tells the sources that may be waiting
// that the subscriber is consuming. It stops when there is nothing to say.
func (c *Client) pulse(sub *subscription) {
	consuming, again := sub.consuming(), sub.progressed
	for _, a := range sub.attachments.All() {
		if !a.attached {
			continue
		}
		active := a.activity != a.source.conn.activity
		a.activity = a.source.conn.activity
		if a.intake.Unconfirmed() || consuming && (active || a.intake.Starved()) {
			a.report()
			again = true
		}
	}
	sub.progressed, sub.idle, sub.pulseAt = false, !consuming, machine.Never
	if again {
		c.schedulePulse(sub)
	} else {
		c.quiet = true
	}
}
