package gateways

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/raw"
	"example.com/tandem/props/internal/reference"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

const (
	callLimit = 10 * time.Second
	// calm is long enough for whatever has been sent to arrive.
	calm  = 100 * time.Millisecond
	reach = 300 * time.Millisecond

	topicBytes, payloadBytes, mostFilters = 20, 64 << 10, 4
)

type run struct {
	plan
	*deploy.Deployment
	trial  *suite.Trial
	leader *deploy.Broker
	grants []access.Grant

	sessions   [sessionCount]*session
	publishers [2]*native
	listener   *native
	opened     int

	// sent is every message, by the number in its payload.
	sent []*sent
	// absent is the publisher that cannot answer the broker, and askedAt is when this
	// round's subscriptions were asked for.
	absent  *native
	askedAt time.Duration
}

// native is a native client.
type native struct {
	*deploy.Client
	inbox
	node   *deploy.Node
	topics []string
}

func runPlan(p plan, trial *suite.Trial) *guarantee.Violation {
	r := &run{plan: p, trial: trial, grants: reference.Grants(p.Rules, sessionCount, filters)}
	r.Deployment = trial.Deploy(p.deployment())
	r.start()
	for _, round := range p.Rounds {
		r.play(round)
	}
	r.closeSessions()
	if p.Pressure != noPressure {
		r.press()
		r.closeSessions()
	}
	if p.Jobs != nil {
		r.work(*p.Jobs)
	}
	return nil
}

func (r *run) closeSessions() {
	for _, s := range r.sessions {
		s.close()
	}
	r.Run(calm)
}

func (p plan) deployment() deploy.Config {
	config := deploy.DefaultConfig()
	config.World = world.Config{Seed: p.Seed, Split: 0.1, Lag: 100 * time.Microsecond}
	config.Link.Delay, config.SyncTime, config.Server.Disk = 500*time.Microsecond, time.Millisecond, !p.NoDisk
	live := &config.Server.Live
	live.Mode, live.Terms.Reach = p.Mode, reach
	live.Terms.TopicBytes, live.Terms.PayloadBytes, live.Terms.Filters = topicBytes, payloadBytes, mostFilters
	if p.Cluster {
		config.Members = 3
	}
	return config
}

// require ends the run with a violation of the named promise unless ok.
func (r *run) require(ok bool, promise, who, format string, args ...any) {
	if !ok {
		r.trial.Failf(promise, who, "%.600s", fmt.Sprintf(format, args...))
	}
}

func (r *run) await(who, complaint string, done func() bool) {
	r.require(r.RunUntil(callLimit, done), guarantee.Bounded, who, "%s", complaint)
}

// member returns the broker of the plan's i'th session.
func (r *run) member(i int) *deploy.Broker {
	return suite.At(r.Brokers, uint(r.leader.Index)+r.Members[i]%3)
}

func (r *run) start() {
	leads := func(b *deploy.Broker) bool { return b.Server.Leading() }
	r.await("", "no broker leads", func() bool { return slices.ContainsFunc(r.Brokers, leads) })
	r.leader = r.Brokers[slices.IndexFunc(r.Brokers, leads)]
	for _, b := range r.Brokers {
		// A follower dials its trunk only for a gateway that has a peer.
		raw.Start(r.Deployment, "push-"+b.Host.Name(), "").Connect(b.Address(machine.Pull))
	}
	r.subscribeInGrace()
	for i := range r.sessions {
		r.reopen(i)
	}
	r.publishers = [2]*native{r.startNative("first", topics[:nativeTopics]), r.startNative("second", topics[1:3])}
	r.listener = r.startNative("listener", nil)
	r.listen(client.Call{Filters: []topic.Filter{access.Everything}})
}

// subscribeInGrace has a subscription wait for the grace, in which publishers come back.
func (r *run) subscribeInGrace() {
	s := r.open("early", r.leader, edge.Peer{Grant: access.Unrestricted()}, true)
	s.subscribe(filters[0])
	r.await(s.name, "its subscription is not confirmed", func() bool { return len(s.asked) == 0 })
	r.require(r.leader.Server.Serving(), guarantee.NoMissedJoin, s.name, "its subscription is confirmed during the grace")
	s.close()
}

func (r *run) reopen(i int) {
	if r.sessions[i] != nil {
		r.sessions[i].close()
	}
	peer := edge.Peer{Grant: access.Unrestricted()}
	if len(r.Rules) > 0 {
		peer.Grant = r.grants[i]
	}
	if i == 0 && r.Stock {
		peer.Port = machine.XPub
	}
	r.opened++
	// The last session only publishes, and has no outbox.
	r.sessions[i] = r.open(fmt.Sprint("session", r.opened), r.member(i), peer, i < sessionCount-1)
}

func (r *run) startNative(name string, topics []string) *native {
	n := &native{Client: r.NewClient(r.Config.Client), inbox: inbox{name: name}, node: r.AddNode(name), topics: topics}
	n.Start(n.node)
	for _, name := range topics {
		r.call(n, client.Call{Op: client.OpRegister, Topic: name})
	}
	return n
}

func (r *run) call(n *native, call client.Call) client.Result {
	result := client.Result{Err: client.ErrWait}
	n.Do(func() { n.Call(call, func(got client.Result) { result = got }) })
	r.RunUntil(callLimit, func() bool { return !errors.Is(result.Err, client.ErrWait) })
	r.require(result.Err == nil, guarantee.Recovers, n.name, "a call failed: %v", result.Err)
	return result
}

// listen subscribes the listener. It reads unless its inbox is asleep.
func (r *run) listen(call client.Call) (read func()) {
	n := r.listener
	call.Op = client.OpSubscribe
	id := r.call(n, call).Call
	read = func() {
		var delivery client.Delivery
		for !n.asleep && n.Model.Next(n.Now(), id, &delivery) == nil {
			n.gaps += int(delivery.Event.Count)
			if m := &delivery.Message; delivery.Event.Kind == 0 {
				r.receive(&n.inbox, m.Topic, m.Sender, m.Payload)
			}
		}
	}
	n.Watch(id, read)
	n.Do(read)
	return read
}
