package live

import (
	"example.com/tandem/model/message"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// An episode is a few steps in an order that chance alone seldom arranges. Its times and
// sizes are drawn like any others, and so are the steps around it.

// episode draws one, between two different clients.
func (d *drawer) episode() []Step {
	publisher := 1 + d.below(d.clients)
	subscriber := 1 + (publisher+d.below(d.clients-1))%d.clients
	episode := suite.Pick(d.below, d.unnoticedJoin, d.unnoticedJoin, d.absentSubscriber, d.idlePair,
		d.owedAfterWithdrawal, d.busyShutdown, d.sleepingReader, d.steadyReader)
	return episode(publisher, subscriber)
}

// next draws a call by a client that follows the return of the step before.
func (d *drawer) next(action deploy.Action, node int) Step {
	s := d.step(action)
	s.Await, s.Node = true, node
	if action == Publish {
		s.Topic = topics[d.below(2)]
	}
	if action == Subscribe {
		s.Filters[0] = suite.Pick(d.below, filters[0], filters[2])
	}
	return s
}

// unnoticedJoin has a subscription made where a publisher cannot hear of it, and the
// publisher then finish its work.
func (d *drawer) unnoticedJoin(publisher, subscriber int) []Step {
	cut := Step{Await: true, Do: deploy.PowerOff, For: d.below.UpTo(0, suite.Second), Move: d.oneIn(2)}
	join := d.next(Subscribe, subscriber)
	if d.oneIn(2) {
		cut = Step{Await: true, Do: suite.Pick(d.below, deploy.Partition, deploy.Block, deploy.HalfOpen), Node: publisher, For: d.below.UpTo(16 * suite.Second), Amount: d.below(2)}
		join.Wait = d.below.UpTo(7 * suite.Second)
	}
	end := d.next(suite.Pick(d.below, Close, Close, Flush, Unregister, deploy.Crash), publisher)
	return []Step{d.next(Publish, publisher), cut, join, d.next(Publish, publisher), end}
}

// absentSubscriber has a publisher finish its work while a subscriber is cut off.
func (d *drawer) absentSubscriber(publisher, subscriber int) []Step {
	cut := Step{Await: true, Do: suite.Pick(d.below, deploy.Partition, deploy.Pause), Node: subscriber, Peer: subscriber, For: d.below.UpTo(16 * suite.Second)}
	return []Step{
		d.next(Subscribe, subscriber), d.next(Publish, publisher), cut,
		d.next(Publish, publisher), d.next(suite.Pick(d.below, Close, Flush), publisher),
	}
}

// idlePair leaves a link that a new broker has no reason to list, and uses it again later.
func (d *drawer) idlePair(publisher, subscriber int) []Step {
	publish, again := d.next(Publish, publisher), d.next(Publish, publisher)
	part := Step{Await: true, Do: Unregister, Node: publisher, Topic: publish.Topic}
	steps := []Step{d.next(Subscribe, subscriber), d.next(Subscribe, subscriber), publish}
	if d.oneIn(2) {
		part = Step{Await: true, Do: RemoveFilter, Node: subscriber, Filters: steps[0].Filters[:1]}
	}
	stop := Step{Await: true, Do: suite.Pick(d.below, deploy.Crash, deploy.PowerOff, deploy.Shutdown), For: d.below.UpTo(suite.Second)}
	again.Wait = d.below.UpTo(3*suite.Second, 20*suite.Second)
	return append(steps, suite.Pick(d.below, []Step{part, stop, again}, []Step{stop, part, again})...)
}

// owedAfterWithdrawal has a publisher withdraw a topic whose last message a subscriber has
// yet to get. The registry then forgets the pair, and has no topic to make it again.
func (d *drawer) owedAfterWithdrawal(publisher, subscriber int) []Step {
	first, last := d.next(Publish, publisher), d.next(Publish, publisher)
	last.Topic = first.Topic
	return []Step{
		d.next(Subscribe, subscriber), first,
		{Await: true, Do: deploy.Partition, Node: publisher, Peer: subscriber, For: d.below.UpTo(20 * suite.Second)},
		last,
		{Await: true, Do: Unregister, Node: publisher, Topic: last.Topic},
		{Await: true, Do: suite.Pick(d.below, deploy.Crash, deploy.PowerOff), For: d.below.UpTo(suite.Second)},
	}
}

// busyShutdown stops the broker in good order while messages are passing through it.
func (d *drawer) busyShutdown(publisher, subscriber int) []Step {
	burst := d.next(Publish, publisher)
	burst.More, burst.Every = 20, d.below.UpTo(0, 500)
	return []Step{
		d.next(Subscribe, subscriber), {Await: true, Do: Register, Node: publisher, Topic: burst.Topic}, burst,
		{Wait: d.below.UpTo(500, 10*suite.Millisecond), Do: deploy.Shutdown},
	}
}

// sleepingReader has a publisher close while a subscriber's queue is full, and is not being read.
func (d *drawer) sleepingReader(publisher, subscriber int) []Step {
	subscribe, burst := d.next(Subscribe, subscriber), d.next(Publish, publisher)
	subscribe.Overflow, subscribe.QueueBytes, subscribe.Work = message.Block, 2000, 0
	burst.More, burst.Bytes, burst.Every = d.below(12), 300, 0
	return []Step{subscribe, {Await: true, Do: Nap, Node: subscriber, For: 20 * suite.Second}, burst, {Await: true, Do: Close, Node: publisher}}
}

// steadyReader holds a publisher back for longer than the stall time, and never stalls.
func (d *drawer) steadyReader(publisher, subscriber int) []Step {
	subscribe, burst := d.next(Subscribe, subscriber), d.next(Publish, publisher)
	subscribe.Overflow, subscribe.QueueBytes, subscribe.Work = message.Block, 2000, 200*suite.Millisecond+d.below.UpTo(250*suite.Millisecond)
	burst.More, burst.Bytes, burst.Every, burst.For = 60, 30, d.below.UpTo(0, 100), 0
	return []Step{subscribe, burst, {Wait: 3 * suite.Second, Do: Flush, Node: publisher}}
}
