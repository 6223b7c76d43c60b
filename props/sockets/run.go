package sockets

import (
	"bytes"
	"fmt"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/server"
	"example.com/tandem/model/stock"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/world"
)

const (
	nativePort, xsubPort, xpubPort, pullPort = 5555, 5556, 5557, 5558

	stall    = 400 * time.Millisecond
	patience = 10 * time.Second

	// mostBytes is over the limit on payloads, and within that on stock messages.
	mostBytes, payloadBytes = 2000, 1500
	uplinkBytes             = 2000
	narrowBytes, wideBytes  = 512, 16 << 10
	tightBytes              = 1000
)

type runner struct {
	plan   Plan
	trial  *suite.Trial
	world  *world.World
	host   *world.Host
	server *server.Server

	sources      []*peer
	sinks        []*sink
	native, idle *native

	// sent is this round's messages, and cut the sources that may have lost some.
	sent      ledger
	cut       [4]bool
	deaf      bool
	published int
	everCut   bool
}

// sink is a SUB socket, and what is known of it in this round.
type sink struct {
	*peer
	counts             map[string]int
	frozen, cut        bool
	droppedBeforeRound uint64
}

func run(plan Plan, trial *suite.Trial) *guarantee.Violation {
	config := world.Config{Seed: uint64(plan.Seed), BufferBytes: wideBytes}
	if plan.Rough {
		config.Split, config.Lag = 0.3, 200*time.Microsecond
	}
	if plan.Narrow {
		config.BufferBytes = narrowBytes
	}
	r := &runner{plan: plan, trial: trial, world: trial.World(config)}
	r.start()
	for _, round := range plan.Rounds {
		r.prepare(round.Changes)
		r.play(round)
	}
	return nil
}

func (r *runner) addHost(name string) *world.Host {
	return r.world.AddHost(name, world.Link{Delay: 50 * time.Microsecond})
}

func (r *runner) start() {
	r.host = r.addHost("broker")
	tapped := r.startPeer("tapped", "")
	must(tapped.process.Listen("tcp://0.0.0.0:7000", machine.Native))
	r.startBroker(tapped.process.Host().Address(7000))
	r.sources = []*peer{r.startPeer("push", r.host.Address(pullPort)), r.startPeer("pub", r.host.Address(xsubPort)), tapped}
	for _, name := range []string{"sub1", "sub2"} {
		r.sinks = append(r.sinks, &sink{peer: r.startPeer(name, r.host.Address(xpubPort))})
	}
	r.native, r.idle = r.startNative("native"), r.startNative("idle")
	if r.plan.Listens {
		result, ok := r.call(r.native, client.Call{Op: client.OpSubscribe, Filters: []topic.Filter{access.Everything}})
		if !ok {
			r.trial.Failf(guarantee.Recovers, "native", "it could not subscribe: %v", result.Err)
		}
		r.native.subscription = result.Call
		r.native.process.Do(r.native.work)
	}
}

func (r *runner) startBroker(tap string) {
	config := server.DefaultConfig()
	config.Seed, config.Live.Mode, config.Live.Grace, config.Live.UplinkBytes = r.world.Rand().Uint64(), r.plan.Mode, 0, uplinkBytes
	if config.Live.Terms.PayloadBytes = payloadBytes; r.plan.FewTopics {
		config.Live.Terms.Topics = nativeTopics
	}
	config.Stock = stock.Config{Taps: []string{tap}, QueueBytes: r.queueBytes(), Stall: stall}
	if r.plan.Drop {
		config.Stock.Overflow = message.Drop
	}
	r.server = must(server.New(config))
	process := r.host.Start(world.Program{Machine: r.server})
	for i, port := range []machine.Port{machine.Native, machine.XSub, machine.XPub, machine.Pull} {
		must(process.Listen(fmt.Sprint("tcp://0.0.0.0:", nativePort+i), port))
	}
}

func (r *runner) queueBytes() int {
	if r.plan.Tight {
		return tightBytes
	}
	return stock.DefaultConfig().QueueBytes
}

func (r *runner) startPeer(name, address string) *peer {
	p := &peer{Env: machine.NewEnv(0), address: address, pings: r.plan.Pings}
	p.process = r.addHost(name).Start(world.Program{Machine: p})
	return p
}

// prepare reconnects whoever was cut off, and changes the subscriptions.
func (r *runner) prepare(changes []Change) {
	const tapsLongestPause = 500 * time.Millisecond
	peers := r.sources[:len(r.sources):len(r.sources)]
	for _, k := range r.sinks {
		if peers = append(peers, k.peer); k.conn == 0 {
			k.counts = map[string]int{}
		}
	}
	for _, p := range peers {
		if p.conn == 0 && p.address != "" {
			p.process.Do(func() { p.Dial(machine.Native, p.address) })
		}
	}
	r.world.Run(tapsLongestPause)
	for i, p := range peers {
		if isPub := i == 1 || i == 2; p.conn == 0 || isPub && (len(p.received) != 1 || string(p.received[0][0]) != "\x01") {
			r.trial.Failf(guarantee.Recovers, p.process.Name(), "it is not connected, or was not asked for every message")
		}
	}
	for _, change := range changes {
		r.sinks[int(change.Sink)%len(r.sinks)].change(change)
	}
	r.world.Run(pingPause)
	for _, k := range r.sinks {
		k.received, k.frozen, k.cut, k.droppedBeforeRound = nil, false, false, r.subscriptionOf(k).Dropped
	}
	r.native.received, r.native.lost = nil, 0
	r.sent, r.cut, r.deaf = ledger{}, [4]bool{}, false
}

func (k *sink) change(change Change) {
	prefix := prefixes[int(change.Prefix)%len(prefixes)]
	message, command, step := "\x01", "\x09SUBSCRIBE", 1
	if change.Cancel {
		message, command, step = "\x00", "\x06CANCEL", -1
	}
	if k.counts[prefix] = max(0, k.counts[prefix]+step); change.Command {
		k.send(encode(wire.FlagCommand, []byte(command+prefix)))
	} else {
		k.send(encode(0, []byte(message+prefix)))
	}
}

// play judges the others while the frozen are still frozen: they must not have to wait.
func (r *runner) play(round Round) {
	for _, fault := range round.Faults {
		r.world.After(time.Duration(fault.After)*time.Millisecond/4, func() { r.inject(fault) })
	}
	for _, burst := range round.Bursts {
		r.publish(burst)
	}
	r.world.Run(stall / 2)
	r.checkBounded()
	r.settle()
	r.checkWhileFrozen()
	r.world.Calm()
	r.settle()
	r.checkRound()
	r.checkStatus()
}

// settle runs until nothing has arrived for longer than anybody may be held back.
func (r *runner) settle() {
	for before, now := -1, 0; now != before; {
		r.world.Run(3 * stall)
		before, now = now, len(r.native.received)+len(r.sinks[0].received)+len(r.sinks[1].received)
	}
}

func (r *runner) publish(burst Burst) {
	source := int(burst.Source) % (len(r.sources) + 1)
	for i := range 1 + int(burst.More) {
		which, shape, size := int(burst.Topic), int(burst.Shape), int(burst.Bytes)%mostBytes
		if burst.Varied {
			which, shape = which+i, shape+i/2
		}
		if source == len(r.sources) {
			which, size = which%nativeTopics, min(size, payloadBytes/2)
		}
		m := shaped(topics[which%len(topics)], shape, append(bytes.Repeat([]byte{"xy"[i%2]}, size), fmt.Sprint("x", len(r.sent.all))...))
		r.sent.add(source, m.Frames(), size > payloadBytes)
		if r.published++; source < len(r.sources) {
			r.sources[source].send(encode(0, m.Frames()...))
		} else {
			r.native.outbox = append(r.native.outbox, m)
		}
	}
	r.native.process.Do(r.native.work)
}

func shaped(name string, shape int, data []byte) message.Message {
	const shapes = 4
	if framing := message.Framing(shape % shapes); framing <= message.Joined {
		return message.Message{Topic: name, Payload: data, Framing: framing}
	}
	return message.Message{Topic: name, Extra: [][]byte{{}, data, {}}}
}

func (r *runner) inject(fault Fault) {
	k, source := r.sinks[int(fault.Node)%len(r.sinks)], int(fault.Node)%len(r.sources)
	switch fault.Kind % faultKinds {
	case hiccup:
		r.world.After(stall/2, k.process.Pause())
	case freeze:
		k.frozen = true
		k.process.Pause()
	case cutSink:
		k.cut = true
		k.process.Host().Reset(r.host)
	case cutSource:
		r.cut[source], r.everCut = true, true
		r.sources[source].process.Host().Reset(r.host)
	case garbage:
		r.cut[source], r.everCut = true, true
		r.sources[source].send([]byte("\xf0 is no ZMTP frame"))
	default:
		r.deaf = true
	}
}
