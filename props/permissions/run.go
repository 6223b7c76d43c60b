package permissions

import (
	"fmt"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/server"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/world"
)

const (
	brokerAddress = "tcp://broker:5555"
	peerPort      = 6000
	intruderID    = access.KeyedBit | 999
	// Early subscribers come at 1 s, registrations at 2 s and late subscribers at
	// 3 s. A round of messages follows every second.
	rounds = 8

	lease  = 2 * time.Second
	resume = time.Second
)

type run struct {
	plan
	*world.World
	grants   map[string]access.Grant
	broker   *world.Process
	actors   []*actor
	intruder *intruder
}

func play(p plan, trial *suite.Trial) *run {
	r := &run{plan: p, grants: p.grants(), World: trial.World(world.Config{Seed: p.Seed, Split: 0.2, Lag: time.Millisecond})}
	link := world.Link{Delay: 2 * time.Millisecond}
	r.startBroker(r.AddHost("broker", link))
	for i, role := range p.Roles {
		r.startActor(r.AddHost(fmt.Sprint("client", i), link), role)
	}
	r.intruder = &intruder{Env: machine.NewEnv(0), wiretap: wiretap{}, scripts: map[machine.ConnID][]byte{}}
	r.intruder.process = r.AddHost("intruder", link).Start(world.Program{Machine: r.intruder, Identity: "eve", Peer: intruderID})
	r.intruder.process.After(time.Duration(3800+p.Seed%4000)*time.Millisecond, r.intrude)
	for _, f := range p.Faults {
		r.At(f.at(), func() { r.inject(f) })
	}
	r.Run((rounds + 5) * time.Second)
	return r
}

func (r *run) startBroker(host *world.Host) {
	config := server.DefaultConfig()
	config.Seed, config.Live.Mode, config.Live.Access = r.Rand().Uint64(), r.Mode, &access.Policy{Users: r.grants}
	config.Live.Terms.Heartbeat, config.Live.Terms.Lease, config.Live.Terms.Resume = lease/4, lease, resume
	r.broker = host.Start(world.Program{Machine: must(server.New(config))})
	must(r.broker.Listen("tcp://0.0.0.0:5555", machine.Native))
}

func (r *run) startActor(host *world.Host, role role) {
	config := client.DefaultConfig(brokerAddress)
	config.Seed, config.ID = r.Rand().Uint64(), message.PeerID(access.KeyedBit|uint64(len(r.actors)+1))
	config.Listen = host.Address(peerPort)
	a := &actor{Client: must(client.New(config)), wiretap: wiretap{}, user: pick(users, role.User)}
	a.filters, a.topics = pickEach(filters, role.Filters), pickEach(topics, role.Topics)
	if role.Forgery > 0 {
		a.forgery = pick(forgeries, role.Forgery-1)
	}
	a.process = host.Start(world.Program{Machine: a, Identity: a.user, Peer: uint64(config.ID), Notify: a.poll})
	r.actors = append(r.actors, a)

	if role.Late {
		a.process.After(3*time.Second, a.subscribe)
	} else {
		a.process.After(time.Second, a.subscribe)
	}
	a.process.After(4*time.Second, a.lookUp)
	for _, name := range a.topics {
		a.process.After(2*time.Second, func() { a.Start(a.process.Now(), client.Call{Op: client.OpRegister, Topic: name}) })
		for round := range rounds {
			a.process.After(time.Duration(4+round)*time.Second, func() { a.publish(name) })
		}
	}
}

// intrude asks every source for every subscription, as its owner and as itself.
func (r *run) intrude() {
	for _, victim := range r.actors {
		for _, as := range []message.PeerID{victim.ID(), intruderID} {
			r.intruder.pose(brokerAddress, 0, as, victim.subscription)
			for _, source := range r.actors {
				r.intruder.pose(source.process.Host().Address(peerPort), source.ID(), as, victim.subscription)
			}
		}
	}
}

func (r *run) inject(f fault) {
	if len(r.actors) == 0 {
		return
	}
	victim := pick(r.actors, f.Victim).process
	switch f.Kind % faultKinds {
	case restart:
		r.broker.Crash()
		r.startBroker(r.broker.Host())
	case reset:
		victim.Host().Reset(nil)
	case partition:
		r.After(lease+resume/2, r.Partition(victim.Host(), r.broker.Host()))
	case exile:
		r.Partition(victim.Host(), r.broker.Host())
	case crash:
		victim.Crash()
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
