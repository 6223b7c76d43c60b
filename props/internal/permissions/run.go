package permissions

import (
	"fmt"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

const (
	peerPort   = 6000
	intruderID = access.KeyedBit | 999
	// Early subscribers come at 1 s, registrations at 2 s and late subscribers at
	// 3 s. A round of messages follows every second.
	rounds = 8

	lease  = 2 * time.Second
	resume = time.Second
)

type run struct {
	plan
	*deploy.Deployment
	grants   map[string]access.Grant
	actors   []*actor
	intruder *intruder
	captures map[*world.Process]capture
}

func play(p plan, trial *suite.Trial) *run {
	r, config := &run{plan: p, grants: p.grants(), captures: map[*world.Process]capture{}}, deploy.DefaultConfig()
	config.World, config.Link.Delay = world.Config{Seed: p.Seed, Split: 0.2, Lag: time.Millisecond, Observe: r.observe}, 2*time.Millisecond
	live := &config.Server.Live
	live.Mode, live.Access = p.Mode, &access.Policy{Users: r.grants}
	live.Terms.Heartbeat, live.Terms.Lease, live.Terms.Resume = lease/4, lease, resume
	r.Deployment = trial.Deploy(config)
	var nodes []*deploy.Node
	for i, role := range p.Roles {
		nodes = append(nodes, r.AddNode(fmt.Sprint("client", i)))
		r.startActor(nodes[i], role)
	}
	r.intruder = &intruder{Env: machine.NewEnv(0), scripts: map[machine.ConnID][]byte{}}
	r.intruder.process = r.StartProcess(r.AddNode("intruder"), world.Program{Machine: r.intruder, Identity: "eve", Peer: intruderID})
	r.captures[r.intruder.process] = capture{}
	r.intruder.process.After(time.Duration(3800+p.Seed%4000)*time.Millisecond, r.intrude)
	for _, f := range p.Faults {
		r.At(f.at(), func() { f.inject(r.Deployment, nodes) })
	}
	r.Run((rounds + 5) * time.Second)
	return r
}

func (r *run) observe(record world.Record) {
	if captured := r.captures[record.Process]; captured != nil && record.Kind == world.Input {
		captured[record.Conn] = append(captured[record.Conn], record.Event.Data...)
	}
}

func (r *run) startActor(node *deploy.Node, role role) {
	config := r.Config.Client
	config.ID, config.Listen = message.PeerID(access.KeyedBit|uint64(len(r.actors)+1)), node.Host.Address(peerPort)
	a := &actor{Client: r.NewClient(config), user: pick(users, role.User)}
	a.filters, a.topics, a.Program.Identity = pickEach(filters, role.Filters), pickEach(topics, role.Topics), a.user
	if role.Forgery > 0 {
		a.forges, a.Program.Machine = true, &forger{a.Model, a.topics, pick(forgeries, role.Forgery-1)}
	}
	a.Start(node)
	r.actors, r.captures[a.Process] = append(r.actors, a), capture{}

	if role.Late {
		a.After(3*time.Second, a.subscribe)
	} else {
		a.After(time.Second, a.subscribe)
	}
	a.After(4*time.Second, func() { a.Call(client.Call{Op: client.OpLookup, Filters: everything, Limit: 100}, nil) })
	for _, name := range a.topics {
		a.After(2*time.Second, func() { a.Call(client.Call{Op: client.OpRegister, Topic: name}, nil) })
		for round := range rounds {
			a.After(time.Duration(4+round)*time.Second, func() { a.publish(name) })
		}
	}
}

// intrude asks every source for every subscription, as its owner and as itself.
func (r *run) intrude() {
	for _, victim := range r.actors {
		for _, as := range []message.PeerID{victim.Model.ID(), intruderID} {
			r.intruder.impersonate(r.Brokers[0].Address(machine.Native), 0, as, victim.subscription)
			for _, source := range r.actors {
				r.intruder.impersonate(source.Host().Address(peerPort), source.Model.ID(), as, victim.subscription)
			}
		}
	}
}

func (f fault) inject(d *deploy.Deployment, clients []*deploy.Node) {
	if len(clients) == 0 {
		return
	}
	victim, broker := pick(clients, f.Victim), &d.Brokers[0].Node
	switch f.Kind % faultKinds {
	case restart:
		d.Inject(deploy.Fault{Do: deploy.Crash, Node: broker}, 0)
	case reset:
		d.Begin(deploy.Fault{Do: deploy.Reset, Node: victim})
	case partition:
		d.Inject(deploy.Fault{Do: deploy.Partition, Node: victim, Peer: broker}, lease+resume/2)
	case revoke:
		d.Begin(deploy.Fault{Do: deploy.Partition, Node: victim, Peer: broker})
	case crash:
		victim.Stop(deploy.Crash)
	}
}
