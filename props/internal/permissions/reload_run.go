package permissions

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/internal/raw"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

// The times of a run with reloads.
const (
	setUpAt       = 2 * time.Second
	subscribeAt   = 3 * time.Second
	publishFrom   = 3500 * time.Millisecond
	publishPause  = 230 * time.Millisecond
	publishUntil  = 7500 * time.Millisecond
	slowReadAt    = 8 * time.Second
	lastLookAt    = 9 * time.Second
	floodLimit    = 16
	slowReadBytes = 1 << 10
)

// A payload holds only its message's number, which is thus easy to find on a wire.
var numbered = regexp.MustCompile(`<<(\d{5})>>`)

// publication is a message that a client's Publish took, or that a stock socket sent.
type publication struct {
	by    *party
	topic string
	at    time.Duration
}

type reloadRun struct {
	plan
	*deploy.Deployment
	trial *suite.Trial
	eras  []era

	parties   []*party
	byProcess map[*world.Process]*party
	nodes     []*deploy.Node
	published []publication
}

func playReloads(p plan, trial *suite.Trial) *reloadRun {
	r, config := &reloadRun{plan: p, trial: trial, eras: p.eras(), byProcess: map[*world.Process]*party{}}, deploy.DefaultConfig()
	config.World, config.Link.Delay = world.Config{Seed: p.Seed, Split: 0.2, Lag: time.Millisecond, Observe: r.observe}, 2*time.Millisecond
	live := &config.Server.Live
	live.Mode, live.Access, config.MemberUser = p.Mode, r.eras[0].policy, root
	live.Terms.Heartbeat, live.Terms.Lease, live.Terms.Resume = lease/4, lease, resume
	if p.Reload.Cluster {
		config.Members = 3
	}
	if p.Reload.Flood && r.isCalm() {
		live.Clients = floodLimit
	}
	r.Deployment = trial.Deploy(config)
	admin := r.startAs(root, root)
	for i, role := range p.Roles {
		r.startParty(i, role, admin)
	}
	r.startStock()
	r.startEndpoint()
	if live.Clients == floodLimit && len(p.Roles) < floodLimit/2 {
		r.At(setUpAt, r.flood)
	}
	for _, e := range r.eras[1:] {
		r.At(e.from, func() { r.Begin(deploy.Fault{Do: deploy.Reload, Rules: e.policy}) })
	}
	if p.Reload.Cluster && r.isCalm() && len(r.eras) > 1 {
		r.At(subscribeAt, r.openTrunk)
	}
	for _, f := range p.Faults {
		f.Milliseconds += uint16(setUpAt.Milliseconds())
		r.At(f.at(), func() { f.inject(r.Deployment, r.nodes) })
	}
	r.Run(lastLookAt + publishPause)
	return r
}

// isCalm reports whether nothing but new rules may disturb anybody. A broker's first rules end every session.
func (r *reloadRun) isCalm() bool { return len(r.Faults) == 0 && !r.Reload.Open }

func (r *reloadRun) observe(record world.Record) {
	if p := r.byProcess[record.Process]; p != nil && record.Kind == world.Input && len(record.Event.Data) > 0 {
		p.hear(record.Conn, r.Now(), record.Event.Data)
	}
}

func (r *reloadRun) addParty(name string, login access.Login) *party {
	p := &party{name: name, login: login, streams: map[machine.ConnID]*timedStream{}, received: map[int]int{}}
	r.parties = append(r.parties, p)
	return p
}

func (r *reloadRun) newClient(node *deploy.Node, login access.Login) *deploy.Client {
	config := r.Config.Client
	config.ID, config.Listen = message.PeerID(r.Rand().Uint64()|access.KeyedBit), node.Host.Address(peerPort)
	c := r.NewClient(config)
	c.Program.Identity, c.Program.Credential, c.Program.Peer = login.User, login.Credential, uint64(config.ID)
	return c
}

func (r *reloadRun) startAs(name, user string) *deploy.Client {
	node := r.AddNode(name)
	return r.newClient(node, access.Login{User: user}).Start(node)
}

// inRounds calls send with the payload of each message that a party is to publish. send reports whether it went.
func (r *reloadRun) inRounds(p *party, process *world.Process, names []string, send func(name string, payload []byte) bool) {
	for at := publishFrom; at < publishUntil; at += publishPause {
		process.After(at, func() {
			for _, name := range names {
				if send(name, fmt.Appendf(nil, "<<%05d>>%100s", len(r.published), "")) {
					r.published = append(r.published, publication{p, name, r.Now()})
				}
			}
		})
	}
}

func (p *party) take(payload []byte) {
	number, _ := strconv.Atoi(string(numbered.FindSubmatch(payload)[1]))
	p.received[number]++
}

func (r *reloadRun) startParty(i int, role role, admin *deploy.Client) {
	p := r.addParty(fmt.Sprint("client", i), access.Login{User: pick(users, role.User), Credential: firstToken})
	if i < len(r.Reload.Habits) {
		p.habit = r.Reload.Habits[i]
	}
	if p.SecondToken {
		p.login.Credential = secondToken
	}
	node := r.AddNode(p.name)
	c := r.newClient(node, p.login)
	c.Program.Machine = &quirky{c.Model, p.habit, func() bool { return p.Deaf && r.Now() >= firstChange }, map[machine.ConnID]bool{}}
	c.Start(node)
	p.id, p.filters, r.byProcess[c.Process], r.nodes = c.Model.ID(), pickEach(filters, role.Filters), p, append(r.nodes, node)

	c.After(subscribeAt, func() { r.subscribe(p, c) })
	r.inRounds(p, c.Process, pickEach(topics, role.Topics), func(name string, payload []byte) bool {
		_, _, err := c.Model.Publish(c.Now(), &message.Message{Topic: name, Payload: payload}, 0)
		return err == nil
	})
	if p.Consumes > 0 {
		createQueue(admin, durable.QueueConfig{Name: p.name}, pick(topics, p.Consumes-1))
		c.After(subscribeAt, func() { p.consume(c) })
	}
}

func createQueue(by *deploy.Client, config durable.QueueConfig, name string) {
	config.Bindings = []durable.Binding{{Filter: topic.Filter{Pattern: name}}}
	by.After(setUpAt, func() {
		by.Call(client.Call{Op: client.OpManage, Manage: &durable.Manage{Operation: durable.CreateQueue, Queue: config}}, nil)
	})
}

func (r *reloadRun) subscribe(p *party, c *deploy.Client) {
	call := client.Call{Op: client.OpSubscribe, Filters: p.filters}
	if p.Slow {
		call.QueueBytes, call.Stall = slowReadBytes, time.Minute
	}
	var id client.CallID
	read := func() {
		for d := new(client.Delivery); p.subscribed && (!p.Slow || r.Now() >= slowReadAt); {
			switch err := c.Model.Next(c.Now(), id, d); {
			case errors.Is(err, client.ErrWait):
				return
			case err != nil:
				p.ended = err
				return
			case d.Event.Kind != 0:
				p.events = append(p.events, d.Event)
			default:
				p.take(d.Message.Payload)
			}
		}
	}
	id = c.Call(call, func(result client.Result) {
		p.subscribed = result.Err == nil
		read()
	})
	c.Watch(id, read)
	c.After(slowReadAt-subscribeAt, read)
}

func (p *party) consume(c *deploy.Client) {
	var id client.CallID
	read := func() {
		for d := new(client.QueueDelivery); p.consuming; {
			if err := c.Model.NextQueued(c.Now(), id, d); err != nil {
				if !errors.Is(err, client.ErrWait) {
					p.consumerEnded = err
				}
				return
			}
		}
	}
	id = c.Call(client.Call{Op: client.OpConsume, Consume: client.ConsumeConfig{Queue: p.name, NoAck: true}}, func(result client.Result) {
		p.consuming = result.Err == nil
		read()
	})
	c.Watch(id, read)
}

// startStock connects a PUSH and a SUB socket to one broker, which in a cluster is mostly a follower.
func (r *reloadRun) startStock() {
	at := pick(r.Brokers, uint(r.Seed))
	pusher, sender := r.addParty("push socket", access.Login{User: portUser}), raw.Start(r.Deployment, "push socket", "")
	reader, sub := r.addParty("sub socket", access.Login{User: portUser}), raw.Start(r.Deployment, "sub socket", "")
	reader.filters, reader.subscribed, r.byProcess[sub.Process] = everything, true, reader
	sub.OnMessage = func() { reader.take(sub.Received[len(sub.Received)-1][1]) }
	r.At(setUpAt, func() {
		sender.Connect(at.Address(machine.Pull))
		sub.Connect(at.Address(machine.XPub))
	})
	r.At(subscribeAt, func() {
		if sub.Conn != 0 {
			sub.Send(raw.Encode(0, []byte{1}))
		}
	})
	r.inRounds(pusher, sender.Process, topics, func(name string, payload []byte) bool {
		if sender.Conn != 0 {
			sender.Send(raw.Encode(0, []byte(name), payload))
		}
		return sender.Conn != 0
	})
}

// startEndpoint has a queue pushed for pushUser, who has portUser's right to subscribe.
func (r *reloadRun) startEndpoint() {
	endpoint := r.addParty("endpoint", access.Login{User: portUser})
	r.OnPost = func(broker *world.Process, post machine.Effect) {
		var body struct{ Message struct{ Data []byte } }
		if err := json.Unmarshal(post.Data, &body); err != nil {
			r.trial.Failf(Name, broker.Name(), "a push is malformed: %v", err)
		}
		endpoint.hear(0, r.Now(), body.Message.Data)
		broker.After(time.Millisecond, func() { broker.Handle(machine.Event{Kind: machine.Posted, Token: post.Token}) })
	}
	if !r.Reload.Open { // An endpoint that was set under no rules belongs to no user.
		createQueue(r.startAs(pushUser, pushUser), durable.QueueConfig{Name: "pushed", PushEndpoint: "http://127.0.0.1/"}, pick(topics, uint(r.Seed)))
	}
}

// openTrunk has ops do an administrator's work, which must end with that right.
func (r *reloadRun) openTrunk() {
	leader, peer := r.Leader(), raw.Start(r.Deployment, ops, ops)
	if leader == nil {
		return
	}
	peer.Pings = true
	peer.Connect(leader.Address(machine.Native))
	r.After(publishPause, func() { peer.Send(wire.Append(nil, &edge.Trunk{Version: edge.Version})) })
	r.At(r.eras[1].from+promptly, func() {
		if peer.Conn != 0 {
			r.trial.Failf(Name, ops, "it keeps a trunk, although it is no longer an administrator")
		}
	})
}

// flood has one user take all that it can, and then another user come.
func (r *reloadRun) flood() {
	admitted := 0
	for i := range floodLimit {
		c := r.startAs(fmt.Sprint(flooder, i), flooder)
		c.Do(func() {
			c.Call(client.Call{Op: client.OpConnect}, func(result client.Result) {
				if result.Err == nil {
					admitted++
				} else {
					c.Exit()
				}
			})
		})
	}
	r.After(time.Second, func() {
		if limit := int(r.Reload.Limit); limit > 0 && limit < floodLimit/4 && admitted != limit {
			r.trial.Failf(Name, flooder, "%d of its clients got in, under a limit of %d", admitted, limit)
		}
		c := r.startAs("latecomer", ops)
		c.Do(func() {
			c.Call(client.Call{Op: client.OpConnect}, func(result client.Result) {
				if result.Err != nil {
					r.trial.Failf(Name, c.Name(), "another user's flood has locked it out: %v", result.Err)
				}
			})
		})
	})
}
