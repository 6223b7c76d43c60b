package upstream

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/raw"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

const (
	tapAddress = "tcp://tapped:7000"
	// root is the user of the members and of the native client.
	root = "root"

	// promptly is how long a change may take to reach everybody. The network's delay is 50 µs.
	promptly = 100 * time.Millisecond
	// roomTime is how long a socket may take to find that its user has room.
	roomTime  = time.Second
	callLimit = 10 * time.Second
	// bufferBytes is small, so that subscriptions soon have to wait for a publisher that has frozen.
	bufferBytes = 512
)

type run struct {
	*deploy.Deployment
	plan  plan
	trial *suite.Trial
	rules *rules

	// publishers ends with the tap, and dialled is the others and the sinks.
	publishers, sinks, dialled []*socket
	native                     *deploy.Client
	// subscriptions and queues are the native client's, by position in filters.
	subscriptions map[int]client.CallID
	queues        map[int]bool
	visitors      int
}

// socket is a stock socket, and what the reference knows of it.
type socket struct {
	*raw.Socket
	login  access.Login
	port   machine.Port
	broker *deploy.Broker // nil for the tap

	connected bool
	// prefixes is a sink's subscriptions.
	prefixes map[string]bool
	// conn and seen are the connection and the number of its messages as the step began.
	conn machine.ConnID
	seen int
}

func runPlan(p plan, trial *suite.Trial) *guarantee.Violation {
	r := &run{plan: p, trial: trial, rules: p.Rules, subscriptions: map[int]client.CallID{}, queues: map[int]bool{}}
	r.Deployment = trial.Deploy(r.deployment())
	r.start()
	for _, k := range r.dialled {
		r.take(func() expectation { return r.reconnect(k) })
	}
	for _, s := range p.Steps {
		r.take(func() expectation { return r.play(s) })
	}
	return nil
}

func (r *run) deployment() deploy.Config {
	config := deploy.DefaultConfig()
	config.World, config.Link.Delay = world.Config{Seed: r.plan.Seed, BufferBytes: bufferBytes}, 50*time.Microsecond
	config.User, config.MemberUser = root, root
	config.Server.Live.Mode, config.Server.Live.Access = r.plan.Mode, r.policy()
	config.Server.Stock.Taps, config.Server.Stock.ForwardSubscriptions = []string{tapAddress}, true
	config.Shrink(r.plan.Shrink)
	if r.plan.Cluster {
		config.Members = 3
	}
	if r.plan.Rough {
		config.World.Split, config.World.Lag = 0.3, 200*time.Microsecond
	}
	return config
}

func (r *run) policy() *access.Policy {
	if r.rules == nil {
		return nil
	}
	policy := &access.Policy{Users: map[string]access.Grant{root: access.Unrestricted()}, Credentials: map[string][]uint64{root: {0}}}
	for i, user := range users {
		var scope access.Scope
		if realm := r.realmOf(user); realm != nowhere {
			scope.Allow = []topic.Filter{{Dialect: topic.Prefix, Pattern: realm}}
		}
		if user == "" {
			policy.Ports = map[machine.Port]access.Grant{machine.XSub: {Publish: scope}, machine.Tap: {Publish: scope}, machine.XPub: {Subscribe: scope}}
			continue
		}
		policy.Users[user] = access.Grant{Publish: scope, Subscribe: scope, Limits: access.Limits{Connections: int(r.plan.Limit)}}
		policy.Credentials[user] = []uint64{1, 2}
		if r.rules.OneKey[i] {
			policy.Credentials[user] = []uint64{1}
		}
	}
	return policy
}

func (r *run) start() {
	tap := r.startSocket("tapped", machine.Tap, place{})
	if _, err := tap.Process.Listen(tapAddress, machine.Native); err != nil {
		panic(err)
	}
	tap.connected = true
	for i, at := range r.plan.Sockets {
		name, port, list := fmt.Sprint("pub", i), machine.XSub, &r.publishers
		if i >= dialledPublishers {
			name, port, list = fmt.Sprint("sub", i), machine.XPub, &r.sinks
		}
		k := r.startSocket(name, port, at)
		k.broker, *list, r.dialled = suite.At(r.Brokers, at.Member), append(*list, k), append(r.dialled, k)
	}
	r.publishers = append(r.publishers, tap)
	r.native = r.NewClient(r.Config.Client).Start(r.AddNode("native"))
	r.mustCall(client.Call{Op: client.OpConnect})
	r.Run(r.Config.Server.Live.Grace)
}

func (r *run) startSocket(name string, port machine.Port, at place) *socket {
	k := &socket{Socket: &raw.Socket{Env: machine.NewEnv(0), Node: r.AddNode(name)}, port: port}
	if user := suite.At(users[:], at.User); r.rules != nil && user != "" {
		k.login = access.Login{User: user, Credential: 1}
		if at.SecondKey {
			k.login.Credential = 2
		}
	}
	k.Process = r.StartProcess(k.Node, world.Program{Machine: k.Socket, Identity: k.login.User, Credential: k.login.Credential})
	return k
}

// serveCaches has each publisher answer a subscription with its last values, whose payload is its name.
func (r *run) serveCaches() (stop func()) {
	for _, p := range r.publishers {
		p.OnMessage = func() {
			prefix, wanted := strings.CutPrefix(string(p.Received[len(p.Received)-1][0]), "\x01")
			for _, name := range cached {
				if wanted && strings.HasPrefix(name, prefix) {
					p.Send(raw.Encode(0, []byte(name), []byte(p.Process.Name())))
				}
			}
		}
	}
	return func() {
		for _, p := range r.publishers {
			p.OnMessage = nil
		}
	}
}

// await starts a call on a client, and returns its result.
func (r *run) await(c *deploy.Client, start func(done func(client.Result))) client.Result {
	result := client.Result{Err: client.ErrWait}
	c.Do(func() { start(func(got client.Result) { result = got }) })
	r.RunUntil(callLimit, func() bool { return !errors.Is(result.Err, client.ErrWait) })
	return result
}

func (r *run) call(c *deploy.Client, call client.Call) error {
	return r.await(c, func(done func(client.Result)) { c.Call(call, done) }).Err
}

func (r *run) mustCall(call client.Call) {
	if err := r.call(r.native, call); err != nil {
		r.trial.Failf(guarantee.Recovers, "native", "a call failed: %v", err)
	}
}
