package amqp

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/impl/schema"
	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/rabbit/definitions"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

const (
	// calm is long enough for all that one method sets off, if nothing fails.
	calm = 20 * time.Millisecond
	// Under security, root may do anything, and guest only what concerns names that begin with "open".
	root, guest = "root", "guest"
	// payloadBytes is the limit on a message's body.
	payloadBytes = 64 << 10
)

type run struct {
	*deploy.Deployment
	plan  plan
	trial *suite.Trial
	// letters is every message that has been published, by its serial number.
	letters []*letter
	// dials counts the connections that have been placed on members, and callers gives each caller a name of its own.
	dials, callers int
}

func runPlan(p plan, trial *suite.Trial) *guarantee.Violation {
	r := &run{Deployment: trial.Deploy(p.deployment()), plan: p, trial: trial}
	r.awaitService()
	switch {
	case p.Script != nil:
		r.playScript(p.Script)
	case p.Storm != nil:
		r.playStorm(p.Storm)
	case p.Scramble != nil:
		r.playScramble(p.Scramble)
	default:
		r.playEpisodes()
	}
	return nil
}

func (p plan) deployment() deploy.Config {
	config := deploy.DefaultConfig()
	config.World = world.Config{Seed: p.Seed, Split: 0.1, Lag: 50 * time.Microsecond}
	config.Link.Delay, config.SyncTime, config.Check = 100*time.Microsecond, time.Millisecond, new(schema.Checker).Answer
	config.User, config.MemberUser = root, root
	config.Server.Gateways = []machine.Port{machine.AMQP}
	config.Shrink(p.Shrink)
	live := &config.Server.Live
	live.Mode, live.Terms.PayloadBytes = p.Mode, payloadBytes
	if p.SmallBuffers {
		config.World.BufferBytes = 2 << 10
	}
	if p.Cluster {
		config.Members = 3
	}
	if p.Secured {
		live.Access = policy("open")
	}
	return config
}

// policy lets the guest use the names that have a prefix.
func policy(prefix string) *access.Policy {
	scope := access.Scope{Allow: []topic.Filter{{Dialect: topic.Prefix, Pattern: prefix}}}
	return &access.Policy{Users: map[string]access.Grant{root: access.Unrestricted(), guest: {Publish: scope, Subscribe: scope, Admin: scope}}}
}

// require ends the run with a violation of the named promise unless ok.
func (r *run) require(ok bool, promise, who, format string, args ...any) {
	if !ok {
		r.trial.Failf(promise, who, "%.900s", fmt.Sprintf(format, args...))
	}
}

// patience is how long anything may take once no fault is left.
func (r *run) patience() time.Duration { return 2 * history.Bound(r.Config.Server.Live.Terms) }

func (r *run) await(who, complaint string, done func() bool) {
	r.require(r.RunUntil(r.patience(), done), guarantee.Recovers, who, "%s", complaint)
}

// leader returns the broker that serves or, if none does, the first.
func (r *run) leader() *deploy.Broker {
	if b := r.Leader(); b != nil {
		return b
	}
	return r.Brokers[0]
}

func (r *run) awaitService() {
	r.await("", "no broker serves", func() bool {
		return slices.ContainsFunc(r.Brokers, func(b *deploy.Broker) bool { return b.Running() && b.Server.Serving() && b.Server.Queues().Serving() })
	})
}

// startNative starts a native client.
func (r *run) startNative(name string) *deploy.Client {
	native := r.NewClient(r.Config.Client)
	native.Wall = func() time.Duration { return deploy.Epoch + r.Now() }
	return native.Start(r.AddNode(name))
}

// try makes a native client's call.
func (r *run) try(native *deploy.Client, call client.Call) (result client.Result) {
	returned := false
	native.Do(func() { native.Call(call, func(got client.Result) { result, returned = got, true }) })
	r.await(native.Name(), "a call does not return", func() bool { return returned })
	return result
}

// call is try for a call that must succeed.
func (r *run) call(native *deploy.Client, call client.Call) client.Result {
	result := r.try(native, call)
	r.require(result.Err == nil, guarantee.Recovers, native.Name(), "a call fails: %v", result.Err)
	return result
}

func (r *run) manage(native *deploy.Client, request *durable.Manage) client.Result {
	return r.call(native, client.Call{Op: client.OpManage, Manage: request})
}

// define makes one of the calls by which the command line manages the topology.
func (r *run) define(native *deploy.Client, request definitions.Request) (answer definitions.Answer, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		panic(err)
	}
	result := r.try(native, client.Call{Op: client.OpManage, Manage: &durable.Manage{Operation: durable.CallGateway, Name: definitions.Gateway, Body: body}})
	if result.Err != nil {
		return answer, result.Err
	}
	return answer, json.Unmarshal(result.Managed.Body, &answer)
}

func (r *run) mustDefine(native *deploy.Client, operation definitions.Operation, d definitions.Definitions) definitions.Answer {
	answer, err := r.define(native, definitions.Request{Operation: operation, Definitions: d})
	r.require(err == nil, Answers, native.Name(), "the call %s fails: %v", operation, err)
	return answer
}
