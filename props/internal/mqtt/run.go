package mqtt

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/impl/schema"
	"example.com/tandem/model/access"
	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

const root = "root"

// users are those of the devices, under security. Two devices of different users share each client identifier.
var users = []string{"ann", "bob"}

// willsTime is long enough for a broker to notice a device's silence, and for any will's delay.
const willsTime = 2*keepAlive + 4*time.Second

type run struct {
	*deploy.Deployment
	plan  plan
	trial *suite.Trial

	devices []*device
	// witness has a stored session with every will, and no faults of its own.
	witness   *device
	native    *nativeClient
	offenders []*offender

	// writes is in the order in which they were first sent, and a payload begins with its position here.
	writes []*write
	// visits has every connection of a device, and a will's payload is its position here.
	visits []*visit
	// due counts the steps that have been put off.
	due int

	// faults is when each was in force, and shortOfSpace says that one has had messages refused.
	faults       []history.Span
	shortOfSpace bool
	// These say that there has been a fault of that kind.
	tight, diskUnusable, diskLost bool
	reloads                       int
}

func runPlan(p plan, trial *suite.Trial) *guarantee.Violation {
	if len(p.Devices) == 0 {
		p.Devices = []profile{{}}
	}
	r := &run{Deployment: trial.Deploy(p.deployment()), plan: p, trial: trial}
	r.start()
	for _, s := range p.Steps {
		r.Run(s.Wait.Duration())
		r.perform(s)
	}
	for _, fault := range r.faults {
		r.Run(max(fault.End-r.Now(), 0))
	}
	r.settle()
	r.Run(willsTime)
	r.settle()
	r.judgeEnd()
	return nil
}

func (p plan) deployment() deploy.Config {
	config := deploy.DefaultConfig()
	config.World = world.Config{Seed: p.Seed, Split: 0.1, Lag: 100 * time.Microsecond}
	config.Link.Delay, config.SyncTime, config.MemberUser = 500*time.Microsecond, 2*time.Millisecond, root
	config.Check = new(schema.Checker).Answer
	config.Shrink(p.Shrink)
	server := &config.Server
	server.Gateways, server.Live.Mode, server.MQTT.BacklogMessages = []machine.Port{machine.MQTT}, p.Mode, int(p.Backlog)
	if p.OutboxBytes > 0 {
		server.Stock.QueueBytes = int(p.OutboxBytes)
	}
	if p.Cluster {
		config.Members = 3
	}
	if p.Secured {
		server.Live.Access = rules(0)
	}
	return config
}

// rules differ with each reload, in a topic that nobody uses.
func rules(reloads int) *access.Policy {
	allBut := func(name string) access.Scope {
		return access.Scope{Allow: []topic.Filter{access.Everything}, Deny: []topic.Filter{{Pattern: name}, {Pattern: fmt.Sprint("unused/", reloads)}}}
	}
	policy := &access.Policy{Users: map[string]access.Grant{root: access.Unrestricted()}}
	for _, user := range users {
		policy.Users[user] = access.Grant{Publish: allBut(forbiddenTopic), Subscribe: allBut(secretTopic)}
	}
	return policy
}

func (r *run) await(complaint string, done func() bool) {
	if !r.RunUntil(4*history.Bound(r.Config.Server.Live.Terms), done) {
		r.trial.Failf(guarantee.Recovers, "", "%s", complaint)
	}
}

func (r *run) start() {
	r.await("no broker serves", func() bool {
		return slices.ContainsFunc(r.Brokers, func(b *deploy.Broker) bool { return b.Server.Serving() })
	})
	r.startNative()
	r.witness = r.startDevice("witness", root, "witness", profile{Level: 1, Stored: true})
	r.witness.change(&request{filters: []packet.Filter{{Pattern: "will/#", Options: packet.MaxQoS}}})
	for i, profile := range r.plan.Devices {
		name := fmt.Sprint("d", i)
		user, id := "", name
		if r.plan.Secured {
			user, id = users[i%len(users)], fmt.Sprint("d", i/len(users))
		}
		r.devices = append(r.devices, r.startDevice(name, user, id, profile))
	}
	r.settle()
}

// settle waits until every device that is alive has a connection that works, and nothing left to do.
func (r *run) settle() {
	since := r.Now()
	for _, d := range append([]*device{r.witness}, r.devices...) {
		r.await(d.name+" has not been served", func() bool { return r.due == 0 && (d.dead || d.idle() && d.visit.alive >= since) })
	}
	r.await("a native call has not returned", func() bool { return r.native.open == 0 })
}

// later performs part of a step after a while.
func (r *run) later(wait time.Duration, do func()) {
	r.due++
	r.After(wait, func() {
		r.due--
		do()
	})
}

func (r *run) perform(s step) {
	d := suite.At(r.devices, s.Node)
	switch s.Do {
	case publish, retain, clearValue, publishNative:
		for i := range int(s.More) + 1 {
			r.later(time.Duration(i)*s.Pace.Duration(), func() { r.publish(d, s, i) })
		}
	case subscribe, unsubscribe:
		d.change(r.newRequest(d, s))
	case vanish, disconnect, restart, die:
		d.leave(s.Do, s.For.Duration())
	case withhold:
		d.withhold(s.For.Duration())
	case offend:
		r.offend(suite.At(offences, s.Topic))
	case deploy.Reload:
		if r.plan.Secured {
			r.reloads++
			r.Begin(deploy.Fault{Do: deploy.Reload, Rules: rules(r.reloads)})
		}
	default:
		r.strike(d, s)
	}
}

func (r *run) strike(d *device, s step) {
	const driftPartsPerMillion = 500
	fault := deploy.Fault{Do: s.Do, Node: d.Node, Delay: s.For.Duration() / 8, PartsPerMillion: driftPartsPerMillion, Link: world.Link{Delay: 150 * time.Millisecond}}
	if slices.Contains(brokerFaults, s.Do) {
		b := r.Leader()
		if b == nil || s.Node%3 == 2 {
			b = suite.At(r.Brokers, s.Node/3)
		}
		fault.Node = &b.Node
	}
	switch s.Do {
	case pauseBroker:
		fault.Do = deploy.Pause
	case deploy.Wipe, deploy.Damage:
		// No broker survives the loss of its only disk, and no cluster the loss of most of them.
		if !r.plan.Cluster || r.diskLost {
			return
		}
		r.diskLost = true
	}
	r.shortOfSpace = r.shortOfSpace || s.Do == deploy.TightDisk || s.Do == deploy.LowDisk || s.Do == deploy.FullDisk
	r.tight = r.tight || s.Do == deploy.TightDisk
	r.diskUnusable = r.diskUnusable || slices.Contains([]deploy.Action{deploy.HungDisk, deploy.FullDisk, deploy.OSError, deploy.FailSync}, s.Do)
	r.Inject(fault, s.For.Duration())
	r.faults = append(r.faults, history.Span{Begin: r.Now(), End: r.Now() + s.For.Duration() + 1})
}

// calmUntil reports whether no fault had begun by a time.
func (r *run) calmUntil(t history.Time) bool { return len(r.faults) == 0 || r.faults[0].Begin > t }

func (r *run) judgeEnd() {
	for _, d := range r.devices {
		for _, s := range d.sessions {
			s.judgeEnd()
		}
	}
	r.judgeShare()
	r.judgeWills()
	r.native.judgeEnd()
	for _, o := range r.offenders {
		o.judgeEnd()
	}
}
