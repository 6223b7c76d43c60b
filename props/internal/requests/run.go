package requests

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
	clients = 3
	// promptly is far longer than the round trips of a burst of requests take.
	promptly = 500 * time.Millisecond
	root     = "root"
)

type run struct {
	*deploy.Deployment
	trial *suite.Trial
	apps  []*app

	responders []*responder
	// group is that of every responder, if the plan gives them one.
	group     string
	exchanges map[string]*exchange
	// troubled has, for each fault, the time in which it may disturb a request.
	troubled []history.Span
	// made counts the requests, and open those that have no result yet.
	made, open int
}

type app struct {
	*deploy.Client
	node *deploy.Node
}

func runPlan(p plan, trial *suite.Trial) *guarantee.Violation {
	r := &run{Deployment: trial.Deploy(p.deployment()), trial: trial, group: p.Group, exchanges: map[string]*exchange{}}
	r.start()
	for _, s := range p.Steps {
		r.Run(s.Wait.Duration())
		r.perform(s)
	}
	for _, span := range r.troubled {
		r.Run(max(span.End-r.Now(), 0))
	}
	r.serve(r.apps[0], topics[0])
	r.Run(promptly)
	for _, a := range r.apps {
		r.request(a, step{})
	}
	r.await("a request has not returned", func() bool { return r.open == 0 })
	return nil
}

func (p plan) deployment() deploy.Config {
	config := deploy.DefaultConfig()
	config.World = world.Config{Seed: p.Seed, Split: 0.1, Lag: 100 * time.Microsecond}
	config.Link.Delay, config.SyncTime, config.MemberUser = 500*time.Microsecond, time.Millisecond, root
	config.Server.Live.Mode, config.Check = p.Mode, new(schema.Checker).Answer
	if p.Narrow {
		config.Client.UplinkBytes = 2
	}
	if p.Cluster {
		config.Members = 3
	}
	if p.Secured {
		// The clients have no rule that lets them read replies, since none is needed.
		served := access.Scope{Allow: []topic.Filter{{Pattern: "+"}}}
		config.Server.Live.Access = &access.Policy{
			Users:  map[string]access.Grant{root: access.Unrestricted()},
			Others: access.Grant{Publish: access.Scope{Allow: append(served.Allow, topic.Filter{Pattern: "$reply/+"})}, Subscribe: served},
		}
	}
	return config
}

func (r *run) await(complaint string, done func() bool) {
	if !r.RunUntil(2*history.Bound(r.Config.Server.Live.Terms), done) {
		r.trial.Failf(guarantee.Recovers, "", "%s", complaint)
	}
}

// start declares the topic with a schema, and connects the clients.
func (r *run) start() {
	r.await("no broker serves", func() bool {
		return slices.ContainsFunc(r.Brokers, func(b *deploy.Broker) bool { return b.Server.Serving() })
	})
	admin := r.startApp("admin", root)
	r.call(admin, client.Call{Op: client.OpManage, Manage: &durable.Manage{
		Operation: durable.CreateSchema, Schema: durable.Schema{Name: "number", Type: durable.JSONSchema, Definition: `{"type": "integer"}`},
	}})
	r.call(admin, client.Call{Op: client.OpManage, Manage: &durable.Manage{
		Operation: durable.CreateTopic, Topic: durable.TopicConfig{Name: checkedTopic, Schema: "number"},
	}})
	r.call(admin, client.Call{Op: client.OpClose})
	for i := range clients {
		r.apps = append(r.apps, r.startApp(fmt.Sprint("c", i), "user"))
		r.call(r.apps[i], client.Call{Op: client.OpConnect})
	}
}

func (r *run) startApp(name, user string) *app {
	a := &app{r.NewClient(r.Config.Client), r.AddNode(name)}
	a.Program.Identity = user
	a.Start(a.node)
	return a
}

// call makes a call that must succeed, and waits for it.
func (r *run) call(a *app, call client.Call) {
	succeeded := false
	a.Do(func() { a.Call(call, func(result client.Result) { succeeded = result.Err == nil }) })
	r.await("a call of "+a.Name()+" has not succeeded", func() bool { return succeeded })
}

func (r *run) perform(s step) {
	a := suite.At(r.apps, s.Node)
	switch s.Do {
	case request:
		for range int(s.More) + 1 {
			r.request(a, s)
		}
	case serve:
		r.serve(a, suite.At(topics, s.Topic))
	case leave:
		r.leave(a)
	case deploy.Crash, deploy.PowerOff:
		r.inject(s, &suite.At(r.Brokers, s.Node).Node)
	default:
		r.inject(s, a.node)
	}
}

func (r *run) inject(s step, node *deploy.Node) {
	r.Inject(deploy.Fault{Do: s.Do, Node: node}, s.For.Duration())
	r.troubled = append(r.troubled, history.Span{Begin: r.Now(), End: r.Now() + s.For.Duration() + history.Bound(r.Config.Server.Live.Terms)})
}
