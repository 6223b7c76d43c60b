package live

import (
	"cmp"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/server"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/world"
)

// checkInvariants checks on a machine itself, after each of its steps, what clients cannot see.
func (r *run) checkInvariants(process *world.Process) {
	r.followLeader()
	switch model := process.Machine().(type) {
	case *server.Server:
		r.checkFeeds(process, model.Hub(), r.inTransit())
	case *client.Client:
		r.checkFeeds(process, model.Hub(), r.Config.Client.UplinkBytes+r.batchCost()) // A late subscriber catches up at once.
		if i := slices.IndexFunc(r.apps, func(a *app) bool { return a.Model == model }); i >= 0 {
			r.checkInboxes(r.apps[i])
		}
	}
}

// batchCost is the most by which one batch can take a queue past its limit.
func (r *run) batchCost() int {
	const headerBytes = 64
	return r.Config.Client.BatchBytes + r.largestPayload + headerBytes + wire.BatchOverhead
}

// inTransit is what publishers may have accepted before the broker's Hold
// reaches them. They forget a Hold with each connection, and each topic has its own.
func (r *run) inTransit() int {
	window := cmp.Or(r.plan.Settings.UplinkBytes, client.DefaultConfig().UplinkBytes)
	if r.plan.Settings.Shrink > 0 { // Only then are a run's few subscriptions enough to earn more windows.
		window *= flow.MaxUplinkWindows
	}
	streams := 0
	for _, a := range r.apps {
		streams += len(a.topics) + len(a.record.Events) + len(a.record.Calls)
	}
	return streams * (2*window + 3*r.batchCost())
}

func (r *run) checkFeeds(process *world.Process, hub *flow.Hub, inTransit int) {
	for key, feed := range hub.Feeds() {
		held := feed.QueuedBytes()
		if held == 0 {
			continue
		}
		// One queue's worth waits, and another is kept for resending.
		limit := 2 * r.plan.Marks.lanes() * (feed.Spec.QueueBytes + r.batchCost())
		if feed.Spec.Overflow == message.Block && !feed.Stalled() {
			limit += inTransit
		}
		if held > limit && messageBytes(feed) > limit {
			r.trial.Failf(guarantee.Bounded, process.Name(), "%s holds %d bytes for subscriber %s, whose queue is %d",
				process.Name(), held, key.Subscriber, feed.Spec.QueueBytes)
		}
		if r.Config.Server.Live.Mode == message.Direct && process == r.broker.Process && messageBytes(feed) > 0 {
			r.trial.Failf(guarantee.Bounded, process.Name(), "the broker holds messages in direct mode")
		}
	}
}

// messageBytes leaves out the marks, which have a limit of their own.
func messageBytes(feed *flow.Feed) (total int) {
	for batch := range feed.Unconfirmed() {
		if !batch.Type.IsMark() {
			total += batch.Cost()
		}
	}
	return total
}

func (r *run) checkInboxes(a *app) {
	for _, reader := range a.readers {
		// Each source may fill the queue once, and gaps may take two more.
		windows := 3
		if reader.record.Overflow == message.Block {
			windows += len(r.apps) * (1 + len(r.history.Faults))
		}
		if held := a.Model.QueuedBytes(reader.id); held > windows*(1+len(r.plan.Marks.Urgent))*(reader.record.QueueBytes+r.batchCost()) {
			r.trial.Failf(guarantee.Bounded, a.record.Name, "%s holds %d bytes, and its queue is %d", reader.record.Name, held, reader.record.QueueBytes)
		}
	}
}

// checkNothingIsLeft looks for connections and feeds that running processes keep for ended ones.
func (r *run) checkNothingIsLeft() {
	open, living := map[flow.FeedKey]bool{}, 0
	for _, a := range r.apps {
		if a.record.Lifetime.End > r.history.Calm {
			living++
		}
		for _, reader := range a.readers {
			open[flow.FeedKey{Subscriber: a.record.ID, Subscription: reader.id}] = reader.record.Ended > r.history.Calm
		}
	}
	check := func(process *world.Process, hub *flow.Hub, connections int) {
		for key, feed := range hub.Feeds() {
			if still, ours := open[key]; ours && !still && feed.PresumedAlive() {
				r.trial.Failf(guarantee.Recovers, process.Name(), "%s still serves a subscription of %s that ended long ago", process.Name(), key.Subscriber)
			}
		}
		if held := len(process.Conns()); held > connections {
			r.trial.Failf(guarantee.Recovers, process.Name(), "%s holds %d connections, with %d clients alive", process.Name(), held, living)
		}
	}
	check(r.broker.Process, r.broker.Server.Hub(), living+2*r.Config.Members)
	for _, a := range r.apps {
		if a.record.Lifetime.End == history.Never {
			check(a.Process, a.Model.Hub(), 1+min(r.Config.Members, 1)+2*living)
		}
	}
}
