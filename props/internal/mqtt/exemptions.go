package mqtt

import (
	"slices"

	"example.com/tandem/props/guarantee"
)

// The exemptions of this suite. docs/guides/mqtt.md argues all but the last.
var (
	// backlogFull excuses a message that a stored session or a share had no room for.
	backlogFull = guarantee.NewExemption("backlog-full")
	// willWithoutRoom excuses a will that the disk refused until its client came back.
	willWithoutRoom = guarantee.NewExemption("will-without-room")
	// valueWithoutRoom excuses a retained value that came at QoS 0, or not at all after a lost connection.
	valueWithoutRoom = guarantee.NewExemption("value-without-room")
	// refusalLost excuses the order of a message whose refusal never reached its publisher.
	refusalLost = guarantee.NewExemption("refusal-lost")
	// connackLost excuses a session that expired, and was replaced by a connection whose CONNACK never came.
	connackLost = guarantee.NewExemption("connack-lost")
	// acksBehindPublishes excuses what a client loses when it stalls because the broker cannot read its acknowledgements.
	acksBehindPublishes = guarantee.NewExemption("acks-behind-publishes")
	// schemasUnread excuses a plain native message that no schema has checked. docs/guides/schemas.md argues it.
	schemasUnread = guarantee.NewExemption("schemas-unread")
)

// excusedByBacklog reports whether a backlog may have been full. That is at the plan's limit, or
// when a user's sessions hold as much as a tight disk has left.
func (r *run) excusedByBacklog() bool {
	return r.trial.Excuses(backlogFull, r.plan.Backlog > 0 || r.tight)
}

// excusedByOwnPublishes reports whether a device may have stalled behind its own publishes while a message travelled.
func (d *device) excusedByOwnPublishes(w *write) bool {
	r := d.run
	publishes := slices.ContainsFunc(r.writes, func(own *write) bool { return own.from == d && own.Begin < w.Begin+travelTime })
	return r.trial.Excuses(acksBehindPublishes, r.plan.OutboxBytes > 0 && publishes && r.Covered()["edge.stalled"] > 0)
}
