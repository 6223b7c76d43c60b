package sockets

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/raw"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

const (
	tapAddress = "tcp://tapped:7000"

	stall     = 400 * time.Millisecond
	callLimit = 10 * time.Second

	// mostBytes is over the limit on payloads, and within that on stock messages.
	mostBytes, payloadBytes = 2000, 1500
	uplinkBytes             = 2000
	narrowBytes, wideBytes  = 512, 16 << 10
	tightBytes              = 1000
)

type run struct {
	*deploy.Deployment
	plan  Plan
	trial *suite.Trial

	sources      []*peer
	sinks        []*sink
	native, idle *native
	// placement is the digits of the plan's that no socket has taken yet.
	placement int

	// sent is this round's messages, and cut the sources that may have lost some.
	sent       sentLog
	cut        [4]bool
	idleFrozen bool
	published  int
	everCut    bool
}

// native is a native client, and what it has been given in this round.
type native struct {
	*deploy.Client
	received [][][]byte
	lost     int
}

// sink is a SUB socket, and what is known of it in this round.
type sink struct {
	*peer
	subscribed         map[string]bool
	frozen, cut        bool
	droppedBeforeRound uint64
}

func runPlan(plan Plan, trial *suite.Trial) *guarantee.Violation {
	r := &run{Deployment: trial.Deploy(plan.deployment()), plan: plan, trial: trial, placement: int(plan.Placement)}
	r.start()
	for _, round := range plan.Rounds {
		r.prepare(round.Changes)
		if plan.Cluster && round.Outage != nil {
			r.playOutage(round.Outage)
			r.prepare(nil)
		}
		r.play(round)
	}
	return nil
}

func (p Plan) deployment() deploy.Config {
	config := deploy.DefaultConfig()
	config.World, config.Link.Delay = world.Config{Seed: uint64(p.Seed), BufferBytes: wideBytes}, 50*time.Microsecond
	config.Client.UplinkBytes, config.Client.BatchBytes = uplinkBytes, uplinkBytes
	live, stock := &config.Server.Live, &config.Server.Stock
	live.Mode, live.UplinkBytes, live.Terms.PayloadBytes = p.Mode, uplinkBytes, payloadBytes
	if !p.Grace {
		live.Grace = 0
	}
	stock.Taps, stock.Stall = []string{tapAddress}, stall
	// No source is read during the grace, so the broker must be told that they send PINGs.
	stock.Heartbeats = p.Pings && p.Grace
	config.Shrink(p.Shrink)
	if p.Cluster {
		config.Members = members
	}
	if p.Rough {
		config.World.Split, config.World.Lag = 0.3, 200*time.Microsecond
	}
	if p.Narrow {
		config.World.BufferBytes = narrowBytes
	}
	if p.FewTopics {
		live.Terms.Topics = nativeTopics
	}
	if p.Tight {
		stock.QueueBytes = tightBytes
	}
	if p.Drop {
		stock.Overflow = message.Drop
	}
	return config
}

func (r *run) start() {
	tapped := r.startPeer("tapped")
	if _, err := tapped.Process.Listen(tapAddress, machine.Native); err != nil {
		panic(err)
	}
	r.RunUntil(callLimit, func() bool { return !r.plan.Cluster || r.Leader() != nil })
	if r.plan.Grace {
		r.Run(r.Config.Server.Live.Grace + raw.PingPause)
	}
	r.sources = []*peer{r.dial("push", machine.Pull), r.dial("pub", machine.XSub), tapped}
	for _, name := range []string{"sub1", "sub2"} {
		r.sinks = append(r.sinks, &sink{peer: r.dial(name, machine.XPub)})
	}
	r.native, r.idle = r.startNative("native"), r.startNative("idle")
	if !r.plan.Listens {
		return
	}
	r.await(guarantee.Recovers, "it could not subscribe", func(done func(client.Result)) {
		r.native.Subscribe(client.Call{Filters: []topic.Filter{access.Everything}}, done, r.native.take)
	})
}

// peers returns the stock sockets, sources first.
func (r *run) peers() []*peer {
	return []*peer{r.sources[0], r.sources[1], r.sources[2], r.sinks[0].peer, r.sinks[1].peer}
}

func (r *run) startNative(name string) *native {
	config := r.Config.Client
	config.Name = name
	return &native{Client: r.NewClient(config).Start(r.AddNode(name))}
}

func (n *native) take(delivery *client.Delivery) {
	n.lost += int(delivery.Event.Count)
	if delivery.Event.Kind == 0 {
		n.received = append(n.received, delivery.Message.Frames())
	}
}

// await has the native client start a call, and returns its result. A call that
// fails or does not end violates the named guarantee.
func (r *run) await(name, complaint string, start func(done func(client.Result))) client.Result {
	result := client.Result{Err: client.ErrWait}
	r.native.Do(func() { start(func(got client.Result) { result = got }) })
	r.RunUntil(callLimit, func() bool { return !errors.Is(result.Err, client.ErrWait) })
	if result.Err != nil {
		r.trial.Failf(name, "native", "%s: %v", complaint, result.Err)
	}
	return result
}

// prepare reconnects whoever was cut off, and changes the subscriptions.
func (r *run) prepare(changes []Change) {
	const tapsLongestPause = 500 * time.Millisecond
	for _, k := range r.sinks {
		if k.Conn == 0 {
			k.subscribed = map[string]bool{}
		}
	}
	for _, p := range r.peers() {
		if p.Conn == 0 && p.address != "" {
			p.Connect(p.address)
		}
	}
	r.Run(tapsLongestPause)
	for i, p := range r.peers() {
		if isPub := i == 1 || i == 2; len(p.Process.Conns()) != 1 || isPub && (len(p.Received) != 1 || string(p.Received[0][0]) != "\x01") {
			r.trial.Failf(guarantee.Recovers, p.Process.Name(), "it has not exactly one connection, or was not asked for every message")
		}
	}
	for _, change := range changes {
		r.sinks[int(change.Sink)%len(r.sinks)].change(change)
	}
	r.Run(raw.PingPause)
	for _, k := range r.sinks {
		k.Received, k.frozen, k.cut, k.droppedBeforeRound = nil, false, false, r.subscriptionOf(k).Dropped
	}
	r.native.received, r.native.lost = nil, 0
	r.sent, r.cut, r.idleFrozen = sentLog{}, [4]bool{}, false
}

func (k *sink) change(change Change) {
	prefix := prefixes[int(change.Prefix)%len(prefixes)]
	message, command := "\x01", "\x09SUBSCRIBE"
	if change.Cancel {
		message, command = "\x00", "\x06CANCEL"
	}
	k.subscribed[prefix] = !change.Cancel
	if change.Command {
		k.Send(raw.Encode(wire.FlagCommand, []byte(command+prefix)))
	} else {
		k.Send(raw.Encode(0, []byte(message+prefix)))
	}
}

// play judges the others while the frozen are still frozen: they must not have to wait.
func (r *run) play(round Round) {
	for _, fault := range round.Faults {
		r.After(time.Duration(fault.After)*time.Millisecond/4, func() { r.inject(fault) })
	}
	for _, burst := range round.Bursts {
		r.publish(burst)
	}
	r.Run(stall / 2)
	r.checkBounded()
	r.settle()
	r.checkWhileFrozen()
	r.HealAll()
	r.settle()
	r.checkRound()
	r.checkStatus()
}

// settle runs until nothing has arrived for longer than anybody may be held back.
func (r *run) settle() {
	for before, now := -1, 0; now != before; {
		r.Run(3 * stall)
		before, now = now, len(r.native.received)+len(r.sinks[0].Received)+len(r.sinks[1].Received)
	}
}

func (r *run) publish(burst Burst) {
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
		r.published++
		if source < len(r.sources) {
			r.sources[source].Send(raw.Encode(0, m.Frames()...))
		} else {
			r.native.Post(&m, func(_ uint64, err error) {
				if err != nil {
					panic(err)
				}
			})
		}
	}
}

func shaped(name string, shape int, data []byte) message.Message {
	const shapes = 4
	if framing := message.Framing(shape % shapes); framing <= message.Joined {
		return message.Message{Topic: name, Payload: data, Framing: framing}
	}
	return message.Message{Topic: name, Extra: [][]byte{{}, data, {}}}
}

func (r *run) inject(fault Fault) {
	k, source := r.sinks[int(fault.Node)%len(r.sinks)], int(fault.Node)%len(r.sources)
	switch fault.Kind % faultKinds {
	case shortFreeze:
		r.Inject(deploy.Fault{Do: deploy.Pause, Node: k.Node}, stall/2)
	case freeze:
		k.frozen = true
		r.Begin(deploy.Fault{Do: deploy.Pause, Node: k.Node})
	case cutSink:
		k.cut = true
		r.Begin(deploy.Fault{Do: deploy.Reset, Node: k.Node})
	case cutSource:
		r.cut[source], r.everCut = true, true
		r.Begin(deploy.Fault{Do: deploy.Reset, Node: r.sources[source].Node})
	case garbage:
		r.cut[source], r.everCut = true, true
		r.sources[source].Send([]byte("\xf0 is no ZMTP frame"))
	default:
		r.idleFrozen = true
	}
}
