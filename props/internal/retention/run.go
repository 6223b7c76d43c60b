package retention

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/impl/schema"
	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

const (
	root, writerUser, readerUser = "root", "writer", "reader"
	// longestPause bounds a reader's pause after each message.
	longestPause = 20 * time.Millisecond
)

type run struct {
	*deploy.Deployment
	plan  plan
	trial *suite.Trial

	writers, readers []*app
	subscriptions    []*subscription
	testators        []*testator
	// writes is in the order of the calls, and a message's payload is its position here.
	writes []*write
	// open counts the calls that have yet to be made or to return.
	open int
	// calmAt is when the last fault ends. diskFault says that there has been one of a disk, and
	// forgotten has the times at which a broker with no disk was gone.
	calmAt    history.Time
	diskFault bool
	forgotten []history.Span
}

type app struct {
	*deploy.Client
	node *deploy.Node
	// troubled says that there has been a fault of its own.
	troubled bool
}

func runPlan(p plan, trial *suite.Trial) *guarantee.Violation {
	p.NoDisk = p.NoDisk && !p.Cluster
	r := &run{Deployment: trial.Deploy(p.deployment()), plan: p, trial: trial}
	r.start()
	for _, s := range p.Steps {
		r.Run(s.Wait.Duration())
		r.perform(s)
	}
	if r.calmAt > 0 {
		r.Run(max(r.calmAt-r.Now(), 0) + r.bound())
	}
	r.await("a call has not returned", func() bool { return r.open == 0 })
	if slices.ContainsFunc(r.testators, func(t *testator) bool { return t.killed }) {
		r.Run(r.bound())
	}
	last := r.subscribe(r.readers[0], step{})
	r.await("a subscription has not taken effect", func() bool { return r.open == 0 })
	r.Run(time.Second + time.Duration(len(r.writes))*2*longestPause)
	for _, s := range r.subscriptions {
		s.judgeEnd()
	}
	r.judgeLimits(last)
	r.judgeWills()
	return nil
}

func (p plan) deployment() deploy.Config {
	config := deploy.DefaultConfig()
	config.World = world.Config{Seed: p.Seed, Split: 0.1, Lag: 100 * time.Microsecond}
	config.Link.Delay, config.SyncTime, config.MemberUser = 500*time.Microsecond, 2*time.Millisecond, root
	config.Server.Disk, config.Check = !p.NoDisk, new(schema.Checker).Answer
	config.Shrink(p.Shrink)
	live := &config.Server.Live
	live.Mode = p.Mode
	if p.Values > 0 {
		live.RetainedValues = int(p.Values)
	}
	if p.Bytes > 0 {
		live.RetainedBytes = int(p.Bytes)
	}
	if p.Cluster {
		config.Members = 3
	}
	if p.Secured {
		allBut := func(name string) access.Scope {
			return access.Scope{Allow: []topic.Filter{access.Everything}, Deny: []topic.Filter{{Pattern: name}}}
		}
		live.Access = &access.Policy{Users: map[string]access.Grant{
			root:       access.Unrestricted(),
			writerUser: {Publish: allBut(forbiddenTopic), Limits: access.Limits{StoredBytes: int64(p.UserBytes)}},
			readerUser: {Subscribe: allBut(secretTopic)},
		}}
	}
	return config
}

func (r *run) bound() time.Duration { return history.Bound(r.Config.Server.Live.Terms) }

func (r *run) await(complaint string, done func() bool) {
	if !r.RunUntil(2*r.bound(), done) {
		r.trial.Failf(guarantee.Recovers, "", "%s", complaint)
	}
}

func (r *run) start() {
	r.await("no broker serves", func() bool {
		return slices.ContainsFunc(r.Brokers, func(b *deploy.Broker) bool { return b.Server.Serving() })
	})
	admin := r.startApp("admin", root, r.Config.Client)
	if !r.plan.NoDisk {
		number := durable.Schema{Name: "number", Type: durable.JSONSchema, Definition: `{"type": "integer"}`}
		r.mustCall(admin, client.Call{Op: client.OpManage, Manage: &durable.Manage{Operation: durable.CreateSchema, Schema: number}})
		checked := durable.TopicConfig{Name: checkedTopic, Schema: number.Name}
		r.mustCall(admin, client.Call{Op: client.OpManage, Manage: &durable.Manage{Operation: durable.CreateTopic, Topic: checked}})
	}
	r.watchWills(admin)
	for i := range 2 {
		r.writers = append(r.writers, r.startApp(fmt.Sprint("w", i), writerUser, r.Config.Client))
		r.readers = append(r.readers, r.startApp(fmt.Sprint("r", i), readerUser, r.Config.Client))
		r.mustCall(r.writers[i], client.Call{Op: client.OpConnect})
		r.mustCall(r.readers[i], client.Call{Op: client.OpConnect})
	}
	r.await("a subscription has not taken effect", func() bool { return r.open == 0 })
}

func (r *run) startApp(name, user string, config client.Config) *app {
	a := &app{Client: r.NewClient(config), node: r.AddNode(name)}
	a.Program.Identity, a.Wall = user, r.Now
	a.Start(a.node)
	return a
}

// call makes a call that the end of the run waits for.
func (r *run) call(a *app, call client.Call, done func(err error)) {
	r.open++
	a.Do(func() {
		a.Call(call, func(result client.Result) {
			r.open--
			done(result.Err)
		})
	})
}

func (r *run) mustCall(a *app, call client.Call) {
	succeeded := false
	r.call(a, call, func(err error) { succeeded = err == nil })
	r.await("a call of "+a.Name()+" has not succeeded", func() bool { return succeeded })
}

func (r *run) perform(s step) {
	switch {
	case s.Do == retain || s.Do == clearValue || s.Do == plain:
		r.publishAll(s)
	case s.Do == subscribe:
		r.subscribe(suite.At(r.readers, s.Node), s)
	case s.Do == changeFilter && len(r.subscriptions) > 0:
		suite.At(r.subscriptions, s.Node).change(topic.Filter{Pattern: suite.At(filters, s.Topic)})
	case s.Do == makeWill:
		r.makeWill(s)
	case (s.Do == closeClient || s.Do == killClient) && len(r.testators) > 0:
		r.end(suite.At(r.testators, s.Node), s)
	case slices.Contains(clientFaults, s.Do):
		apps := slices.Concat(r.readers, r.writers)
		for _, t := range r.testators {
			apps = append(apps, t.app)
		}
		a := suite.At(apps, s.Node)
		a.troubled = a.troubled || s.Do != deploy.Reset
		r.inject(s, a.node)
	case slices.Contains(brokerFaults, s.Do):
		r.strikeBroker(s)
	}
}

func (r *run) strikeBroker(s step) {
	b, ofDisk := r.Leader(), s.Do == deploy.FailSync || s.Do == deploy.FullDisk
	if b == nil {
		b = suite.At(r.Brokers, s.Node)
	}
	switch {
	case ofDisk && r.plan.NoDisk:
		return
	case ofDisk:
		r.diskFault = true
	case r.plan.NoDisk:
		r.forgotten = append(r.forgotten, history.Span{Begin: r.Now(), End: r.Now() + s.For.Duration() + r.bound()})
	}
	r.inject(s, &b.Node)
}

func (r *run) inject(s step, node *deploy.Node) {
	r.Inject(deploy.Fault{Do: s.Do, Node: node, Delay: s.For.Duration() / 2}, s.For.Duration())
	r.calmAt = max(r.calmAt, r.Now()+s.For.Duration()+1)
}

// forgottenSince reports whether a broker may have lost what it was given at a time.
func (r *run) forgottenSince(since history.Time) bool {
	return slices.ContainsFunc(r.forgotten, func(gone history.Span) bool { return gone.End >= since })
}

func (r *run) limited() bool {
	return r.plan.Values > 0 || r.plan.Bytes > 0 || r.plan.Secured && r.plan.UserBytes > 0
}
