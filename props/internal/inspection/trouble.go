package inspection

import (
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/model/server"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/sim/deploy"
)

const (
	queueBytes = 2000
	// A flood is more than all the queues, windows and socket buffers on its way hold.
	floodMessages, floodBytes = 60, queueBytes / 2
)

// stallTime is that of the reader that a trouble brings. A slow reader never stalls.
func (p plan) stallTime() time.Duration {
	if p.Trouble == slowReader || p.Trouble == slowSocket {
		return time.Hour
	}
	return calm
}

// beginTrouble plants the plan's trouble, and notes the states that the status should then show.
func (r *run) beginTrouble() (end func()) {
	switch {
	case r.Trouble >= slowReader && r.Trouble <= stalledSocket:
		return r.beginFlood()
	case r.Trouble == undialablePublisher && r.Mode == message.Direct:
		p := r.startClient("hidden", root, "tcp://nowhere:7001")
		r.subscribe(r.startClient("reader", root, ""), client.Call{Filters: []topic.Filter{mqtt(floodTopic)}})
		p.undialable = true
		p.streamOf(floodTopic)
		r.call(p, client.Call{Op: client.OpRegister, Topic: floodTopic})
		return func() { r.leave(p) }
	case len(r.Clients) == 0:
	case r.Trouble == frozenClient:
		resume := r.clients[0].client.Pause()
		r.clients[0].state = status.Silent
		return func() {
			resume()
			r.clients[0].state = status.OK
			r.Run(calm)
		}
	case r.Trouble == crashedClient:
		r.clients[0].node.Stop(deploy.Crash)
		r.clients[0].state = status.Down
		r.Run(calm)
		return func() {
			r.clients[0].state = gone
			r.Run(lease)
		}
	case r.Trouble == departedClient:
		r.publishAll()
		r.leave(r.clients[0])
	}
	return func() {}
}

// leave closes a client, which reports its counts as it goes.
func (r *run) leave(p *peer) {
	for _, c := range p.counters() {
		c.least = c.now
	}
	r.call(p, client.Call{Op: client.OpClose})
	p.state = gone
	r.Run(calm)
}

// beginFlood has a publisher send more than a sleeping reader's queues hold.
func (r *run) beginFlood() (end func()) {
	var sub *subscription
	var wake func()
	if r.Trouble >= slowSocket {
		sub = r.startSink("reader", floodTopic, r.broker)
		wake = sub.owner.socket.Process.Pause()
	} else {
		reader := r.startClient("reader", root, "")
		sub = r.subscribe(reader, client.Call{Filters: []topic.Filter{mqtt(floodTopic)}, QueueBytes: queueBytes, Stall: r.stallTime()})
		wake = func() { reader.client.Do(sub.read) }
	}
	sub.asleep, sub.state = true, status.Stalled
	flooder := r.startClient("flooder", root, "")
	if r.stallTime() == time.Hour {
		r.holder, r.held, sub.state, flooder.state = sub, flooder, status.Holding, status.Held
	}
	if r.Trouble == slowReader {
		r.publish(flooder, topics[0], nil) // The reader is no obstacle to this topic.
	}
	for range floodMessages {
		r.publish(flooder, floodTopic, make([]byte, floodBytes))
	}
	r.Run(3 * calm)
	return func() {
		r.holder, r.held, sub.asleep, sub.state, flooder.state = nil, nil, false, status.OK, status.OK
		wake()
		r.Run(3 * calm)
		if socket := sub.owner.socket; socket != nil {
			sub.lost = uint64(floodMessages - len(socket.Received))
		}
	}
}

// startBroker waits until a broker serves, and holds the brokers' health to that.
func (r *run) startBroker() {
	r.broker = r.Brokers[0]
	r.Run(calm / 10)
	r.require(r.broker.Server.Health() != nil, Truthful, "a broker is healthy in its grace, or with no leader")
	serves := func(b *deploy.Broker) bool { return b.Server.Serving() }
	r.require(r.RunUntil(2*callLimit, func() bool { return slices.ContainsFunc(r.Brokers, serves) }), guarantee.Recovers, "no broker serves")
	r.Run(calm)
	r.require(r.notified[server.TokenStarted] == 1, Truthful, "the driver was told of the start %d times", r.notified[server.TokenStarted])
	for _, b := range r.Brokers {
		r.require(b.Server.Health() == nil && b.Server.StartError() == nil, Truthful, "%s is unhealthy: %v", b.Host.Name(), b.Server.Health())
	}
	r.broker = r.Brokers[slices.IndexFunc(r.Brokers, serves)]
}

// stopBroker has the broker stop serving, in one of the ways that its health must show.
func (r *run) stopBroker() {
	b := r.broker
	switch {
	case r.Cluster:
		r.Begin(deploy.Fault{Do: deploy.Isolate, Node: &b.Node})
		r.require(r.RunUntil(callLimit, func() bool { return b.Server.Health() != nil }), Truthful, "a leader that is cut off stays healthy")
		r.RunUntil(callLimit, func() bool { return !b.Server.Leading() })
		r.checkDeposed()
	case !r.NoDisk && r.Seed%2 == 0:
		r.Begin(deploy.Fault{Do: deploy.FullDisk, Node: &b.Node})
		r.start(r.clients[len(r.Clients)], createQueue())
		r.require(r.RunUntil(callLimit, func() bool { return b.Server.Health() != nil }), Truthful, "a broker whose disk has failed stays healthy")
	default:
		for range 2 { // A second signal changes nothing.
			b.Process.Do(func() { b.Server.Shutdown(b.Process.Now()) })
		}
		r.Run(calm / 10)
		r.require(b.Server.Health() != nil, Truthful, "a broker that is shutting down stays healthy")
		r.RunUntil(2*r.Config.Server.Live.Terms.Reach, func() bool { return r.notified[server.TokenStopped] > 0 })
		r.Run(calm / 10)
		r.require(r.notified[server.TokenStopped] == 1 && len(b.Process.Conns()) == 0, guarantee.Bounded,
			"after a shutdown, the driver has been told %d times and %d connections are open", r.notified[server.TokenStopped], len(b.Process.Conns()))
	}
}

// checkDeposed holds a former leader to the promise that counts never fall while a broker runs.
func (r *run) checkDeposed() {
	before, now := r.latest.Totals, r.askWhole()
	r.require(!now.Serving && now.Totals.Topics == 0 && now.Totals.Subscriptions == 0, Truthful, "a former leader still serves, or has %+v", *now.Totals)
	r.requireRisen(before, now.Totals)
}
