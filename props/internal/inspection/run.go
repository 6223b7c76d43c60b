package inspection

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/raw"
	"example.com/tandem/props/internal/reference"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

const (
	deadTap = "tcp://nowhere:7000"

	// lease outlasts the questions about a frozen client.
	lease     = 6 * time.Second
	callLimit = 10 * time.Second
	// calm is long enough for whatever has been sent to arrive.
	calm = 300 * time.Millisecond
	tick = 100 * time.Millisecond
)

type run struct {
	plan
	*deploy.Deployment
	trial  *suite.Trial
	broker *deploy.Broker
	grants []access.Grant

	// peers is every peer that there has been, and clients the native ones that questions name.
	peers, clients []*peer
	// holder and held are the subscription that holds a publisher back, and that publisher.
	holder *subscription
	held   *peer

	// notified counts the broker's Notify effects, by token.
	notified map[uint64]int
	// surveyed is when the last survey ended, and latest is what it found.
	surveyed time.Duration
	latest   status.Status
}

// peer is a native client or a stock socket, with the truth about it.
type peer struct {
	client *deploy.Client
	socket *raw.Socket
	node   *deploy.Node

	kind, name, user string
	grant            access.Grant
	// state is what the status should show, or gone.
	state         string
	undialable    bool
	streams       []*stream
	subscriptions []*subscription
	refused       uint64
}

// gone is the state of a peer that the status should no longer list.
const gone = "gone"

type stream struct {
	topic     string
	published counter
}

type subscription struct {
	owner     *peer
	number    uint64
	filters   []topic.Filter
	overflow  message.Overflow
	delivered counter
	// state is what the status should show, unless the owner or a publisher cannot be reached.
	state string
	// asleep says that nothing is being read, and lost is what the reader has found missing.
	asleep bool
	lost   uint64
}

func runPlan(p plan, trial *suite.Trial) *guarantee.Violation {
	if p.Trouble == slowSocket && p.Mode != message.Routing {
		p.Trouble = stalledSocket // The broker holds a direct publisher back for a second at most.
	}
	if p.Trouble == slowSocket || p.Trouble == stalledSocket {
		p.LongTopics = false // Those need socket buffers that would hold the whole flood.
	}
	r := &run{plan: p, trial: trial, grants: reference.Grants(p.Rules, holders, filters), notified: map[uint64]int{}}
	r.Deployment = trial.Deploy(r.deployment())
	r.startBroker()
	r.startPeers()
	r.survey(p.Questions, true)
	r.refuseBadQuestions()

	end := r.beginTrouble()
	r.survey(nil, false)
	r.survey(p.Questions, false)
	end()
	if p.Idle {
		const baseLifetime = 20 * time.Second
		r.survey(nil, false)
		r.Run(baseLifetime + time.Second)
		r.publishAll()
	}
	r.survey(nil, p.Idle)
	if p.LongTopics {
		r.listLongTopics()
	}
	if p.Stored {
		r.checkStored()
	}
	if p.Fleet {
		r.checkFleet()
	}
	r.stopBroker()
	return nil
}

func (r *run) deployment() deploy.Config {
	config := deploy.DefaultConfig()
	config.World = world.Config{Seed: r.Seed, Lag: 100 * time.Microsecond, BufferBytes: 4 << 10, Observe: r.observe}
	config.Link.Delay, config.Server.Disk = 100*time.Microsecond, !r.NoDisk
	config.Client.UplinkBytes, config.Client.BatchBytes = 2*queueBytes, queueBytes/2
	live, stock := &config.Server.Live, &config.Server.Stock
	live.Mode, live.UplinkBytes, live.Terms.PayloadBytes = r.Mode, 2*queueBytes, queueBytes
	live.Terms.Heartbeat, live.Terms.Lease, live.Terms.Reach = lease/4, lease, time.Second
	live.Measured = []topic.Filter{measured}
	stock.QueueBytes, stock.Stall = 4*queueBytes, r.stallTime()
	if r.LongTopics {
		config.World.BufferBytes = 0
	}
	if r.DeadTap {
		stock.Taps = []string{deadTap}
	}
	if r.Cluster {
		config.Members, config.MemberUser, config.Cluster.Election = 3, root, 2*time.Second
	}
	if r.Secured {
		if r.Trouble == slowSocket || r.Trouble == stalledSocket {
			r.grants[xpubHolder].Subscribe = access.Scope{Allow: append(r.grants[xpubHolder].Subscribe.Allow, mqtt(floodTopic))}
		}
		live.Access = &access.Policy{
			Users: map[string]access.Grant{root: access.Unrestricted()},
			Ports: map[machine.Port]access.Grant{machine.Pull: r.grants[pullHolder], machine.XPub: r.grants[xpubHolder]},
		}
		for i, user := range users {
			live.Access.Users[user] = r.grants[i]
		}
	}
	return config
}

func (r *run) observe(record world.Record) {
	if record.Effect.Kind == machine.Notify && r.broker != nil && record.Process == r.broker.Process {
		r.notified[record.Effect.Token]++
	}
}

// require ends the run with a violation of the named promise unless ok.
func (r *run) require(ok bool, promise, format string, args ...any) {
	if !ok {
		r.trial.Failf(promise, r.broker.Host.Name(), "%.900s", fmt.Sprintf(format, args...))
	}
}

func (r *run) startPeers() {
	for i, role := range r.Clients {
		c := r.startClient(fmt.Sprint("client", i), suite.At(users, role.User), "")
		for _, positions := range role.Subscriptions {
			if len(positions) > 0 {
				r.subscribe(c, client.Call{Filters: suite.Distinct(filters, positions), Overflow: message.Overflow(positions[0] % 2)})
			}
		}
	}
	ticker := r.startClient("ticker", root, "")
	if r.Prefix != nil {
		r.startSink("sub", *r.Prefix, r.Brokers[r.Seed%uint64(len(r.Brokers))])
	}
	if len(r.Pushed) > 0 {
		push := r.startSocket("push", machine.Pull, r.Brokers[r.Seed/3%uint64(len(r.Brokers))])
		for _, position := range r.Pushed {
			r.publish(push, suite.At(topics, position), nil)
		}
	}
	if r.Ticker {
		var beat func()
		beat = func() {
			r.publish(ticker, tickerTopic, nil)
			r.After(tick, beat)
		}
		beat()
	}
	r.publishAll()
}

func (r *run) publishAll() {
	for i, role := range r.Clients {
		for _, position := range role.Published {
			if r.clients[i].state == status.OK {
				r.publish(r.clients[i], suite.At(topics, position), nil)
			}
		}
	}
	r.Run(calm)
}

func (r *run) startClient(name, user, advertise string) *peer {
	config := r.Config.Client
	config.Name, config.Advertise = name, advertise
	p := &peer{client: r.NewClient(config), node: r.AddNode(name), kind: "native", name: name, grant: access.Unrestricted(), state: status.OK}
	if r.Secured {
		p.user, p.grant = user, r.Config.Server.Live.Access.Users[user]
		// A client may always read the replies to its own requests.
		p.grant.Subscribe.Allow = append(slices.Clip(p.grant.Subscribe.Allow), mqtt(message.ReplyTopic(p.client.Model.ID())))
	}
	p.client.Program.Identity = p.user
	p.client.Start(p.node)
	r.peers, r.clients = append(r.peers, p), append(r.clients, p)
	r.require(r.call(p, client.Call{Op: client.OpConnect}).Err == nil, guarantee.Recovers, "%s could not connect", name)
	return p
}

func (r *run) startSocket(name string, port machine.Port, member *deploy.Broker) *peer {
	p := &peer{socket: raw.Start(r.Deployment, name, ""), kind: port.String(), grant: access.Unrestricted(), state: status.OK}
	if r.Secured {
		p.grant = r.Config.Server.Live.Access.Ports[port]
	}
	p.node, r.peers = p.socket.Node, append(r.peers, p)
	p.socket.Connect(member.Address(port))
	r.Run(calm)
	return p
}

func (r *run) startSink(name, pattern string, member *deploy.Broker) *subscription {
	p := r.startSocket(name, machine.XPub, member)
	p.subscriptions = []*subscription{{owner: p, filters: []topic.Filter{prefix(pattern)}, state: status.OK}}
	p.socket.OnMessage = func() { p.subscriptions[0].delivered.now++ }
	p.socket.Send(raw.Encode(0, []byte("\x01"+pattern)))
	r.Run(calm)
	return p.subscriptions[0]
}

// start begins a call, and returns where its result will be. Until then that is ErrWait.
func (r *run) start(p *peer, call client.Call) *client.Result {
	result := &client.Result{Err: client.ErrWait}
	p.client.Do(func() { p.client.Call(call, func(got client.Result) { *result = got }) })
	return result
}

func (r *run) await(result *client.Result) client.Result {
	r.require(r.RunUntil(callLimit, func() bool { return !errors.Is(result.Err, client.ErrWait) }), guarantee.Bounded, "a call has not returned")
	return *result
}

func (r *run) call(p *peer, call client.Call) client.Result { return r.await(r.start(p, call)) }

// subscribe returns nil if the client's permissions refuse the subscription.
func (r *run) subscribe(p *peer, call client.Call) *subscription {
	sub := &subscription{owner: p, filters: slices.Clone(call.Filters), overflow: call.Overflow, state: status.OK}
	call.Op = client.OpSubscribe
	result := r.call(p, call)
	if errors.Is(result.Err, message.ErrDenied) {
		return nil
	}
	r.require(result.Err == nil, guarantee.Recovers, "%s could not subscribe: %v", p.name, result.Err)
	sub.number, p.subscriptions = result.Call, append(p.subscriptions, sub)
	p.client.Watch(sub.number, sub.read)
	p.client.Do(sub.read)
	return sub
}

func (sub *subscription) read() {
	c := sub.owner.client
	var delivery client.Delivery
	for !sub.asleep && c.Model.Next(c.Now(), sub.number, &delivery) == nil {
		sub.delivered.now += uint64(status.OneIf(delivery.Event.Kind == 0))
		sub.lost += delivery.Event.Count
	}
}

// streamOf returns a peer's stream on a topic, which it begins if need be.
func (p *peer) streamOf(name string) *stream {
	if i := slices.IndexFunc(p.streams, func(s *stream) bool { return s.topic == name }); i >= 0 {
		return p.streams[i]
	}
	p.streams = append(p.streams, &stream{topic: name})
	return p.streams[len(p.streams)-1]
}

func (r *run) publish(p *peer, name string, payload []byte) {
	permitted := reference.Permits(p.grant.Publish, name)
	if p.socket != nil {
		p.socket.Send(raw.Encode(0, []byte(name), payload))
	}
	switch {
	case p.socket != nil && permitted:
		p.streamOf(name).published.now++
	case p.socket != nil:
		p.refused++
	case permitted:
		s := p.streamOf(name)
		p.client.Post(&message.Message{Topic: name, Payload: payload}, func(_ uint64, err error) {
			r.require(err == nil, guarantee.Recovers, "%s could not publish: %v", p.name, err)
			s.published.now++
		})
	}
}
