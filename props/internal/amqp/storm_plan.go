package amqp

import (
	"cmp"
	"slices"

	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// build has a client declare an exchange, a queue and a binding, and perhaps remove one.
const build deploy.Action = "build"

type stormPlan struct {
	// SlowSyncs leaves more in flight when a fault strikes.
	SlowSyncs bool `json:"slow_syncs,omitempty"`
	// Schema gives one native topic a schema.
	Schema     bool          `json:"schema,omitempty"`
	Publishers []channelMode `json:"publishers,omitempty"`
	Workers    []workerPlan  `json:"workers,omitempty"`
	Gusts      []gust        `json:"gusts,omitempty"`
}

type workerPlan struct {
	Queue    uint  `json:"queue,omitempty"`
	Prefetch uint8 `json:"prefetch,omitempty"`
	// Global has two consumers share the prefetch.
	Global bool `json:"global,omitempty"`
	// Transactional has the worker publish a result together with each ack.
	Transactional bool `json:"transactional,omitempty"`
	// Fussy has it requeue, reject and roll back now and then.
	Fussy bool         `json:"fussy,omitempty"`
	Pause suite.Micros `json:"pause_us,omitempty"`
}

// gust is a burst of messages, a build or a fault. Its numbers are positions in lists, modulo their lengths.
type gust struct {
	Wait suite.Micros  `json:"wait_us,omitempty"`
	Do   deploy.Action `json:"do"`
	// AtBroker has a fault strike a broker, counted from the leader, and not a client.
	AtBroker bool `json:"at_broker,omitempty"`
	Node     uint `json:"node,omitempty"`
	// Peer is one more than the position of the broker at a fault's other end, or zero for everybody.
	Peer uint         `json:"peer,omitempty"`
	For  suite.Micros `json:"for_us,omitempty"`

	// Addresses is where each message of a burst goes.
	Addresses []uint `json:"addresses,omitempty"`
	Size      uint   `json:"size,omitempty"`
	Transient bool   `json:"transient,omitempty"`
	RollBack  bool   `json:"roll_back,omitempty"`
}

func (p *stormPlan) check() error {
	const mostClients = 8
	err := cmp.Or(suite.Within("the number of clients", max(len(p.Publishers), len(p.Workers)), mostClients), suite.Within("the number of gusts", len(p.Gusts), longestList))
	for _, w := range p.Workers {
		err = cmp.Or(err, suite.Within("pause_us", w.Pause, suite.Second))
	}
	for _, g := range p.Gusts {
		err = cmp.Or(err, g.check(publish, build))
	}
	return err
}

// check refuses a gust that is neither a fault nor one of the given calls.
func (g gust) check(calls ...deploy.Action) error {
	const longest = 10 * suite.Second
	known := slices.Concat(clientFaults, calls)
	if g.AtBroker {
		known = slices.Concat(processFaults, networkFaults, diskFaults, checkFaults, diskLosses)
	}
	return cmp.Or(suite.Known(g.Do, known), suite.Within("wait_us", g.Wait, longest), suite.Within("for_us", g.For, longest), suite.Within("a burst", len(g.Addresses), longestList))
}

func drawStorm(d suite.Dice, cluster bool) *stormPlan {
	p := &stormPlan{Schema: d.OneIn(6), SlowSyncs: d.OneIn(2)}
	for range 1 + d(3) {
		p.Publishers = append(p.Publishers, suite.Pick(d, plain, confirming, confirming, confirming, transactional))
	}
	for range 1 + d(4) {
		p.Workers = append(p.Workers, workerPlan{
			Queue: uint(d(suite.Pick(d, 1, len(workedQueues)))), Prefetch: suite.Pick[uint8](d, 0, 1, 2, 5), Global: d.OneIn(4),
			Transactional: d.OneIn(3), Fussy: !d.OneIn(3), Pause: d.UpTo(0, 2*suite.Millisecond, 30*suite.Millisecond),
		})
	}
	brokerFaults := [][]deploy.Action{restarts, restarts, processFaults, networkFaults, diskFaults}
	if p.Schema {
		brokerFaults = append(brokerFaults, checkFaults)
	}
	if cluster {
		brokerFaults = append(brokerFaults, slices.Concat(networkFaults, diskLosses))
	}
	atClients, atBrokers := d.OneIn(2), !d.OneIn(4)
	for range 6 + d(20) {
		g := gust{Wait: d.UpTo(0, 2*suite.Millisecond, 20*suite.Millisecond, 600*suite.Millisecond), Do: publish, Node: uint(d(12))}
		switch {
		case atClients && d.OneIn(8):
			g.Do = suite.Pick(d, clientFaults...)
		case atBrokers && d.OneIn(7):
			g.Do, g.AtBroker, g.Node, g.Peer = suite.Pick(d, suite.Pick(d, brokerFaults...)...), true, suite.Pick[uint](d, 0, 0, 1, 2), uint(d(4))
		case d.OneIn(7):
			g.Do = build
		default:
			g.Addresses, g.Size = d.Positions(suite.Pick(d, 1, 3, 10), len(addresses)), suite.Pick[uint](d, 0, 0, 0, 1, 1, 3)
			g.Transient, g.RollBack = d.OneIn(5), d.OneIn(4)
		}
		if g.Do != publish && g.Do != build {
			// A fault is likeliest to do harm while a burst is under way.
			p.Gusts = append(p.Gusts, gust{Wait: g.Wait + d.UpTo(0, 2*suite.Second), Do: publish, Node: uint(d(3)), Addresses: d.Positions(6, len(addresses))})
			g.Wait, g.For = d.UpTo(suite.Millisecond, 4*suite.Millisecond, 30*suite.Millisecond), d.UpTo(20*suite.Millisecond, 500*suite.Millisecond, 4*suite.Second)
		}
		p.Gusts = append(p.Gusts, g)
	}
	return p
}
