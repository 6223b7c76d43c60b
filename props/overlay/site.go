package overlay

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/server"
	"example.com/tandem/model/wire"
	"example.com/tandem/sim/world"
)

const brokerPort = 5555

// site is a simulated broker in overlay mode, and its clients.
type site struct {
	plan   Plan
	world  *world.World
	terms  wire.Terms
	broker *world.Process
	// nodes are those that are running and have not been told to leave.
	nodes   []*actor
	started int
}

// actor is a client process.
type actor struct {
	*world.Process
	model *client.Client
	calls map[client.CallID]func(client.Result)
}

func (s *site) addHost(name string) *world.Host {
	return s.world.AddHost(name, world.Link{Delay: micros(s.plan.Delay)})
}

func (s *site) startBroker() {
	config := server.DefaultConfig()
	config.Seed, config.Live.Mode, config.Live.Terms.Secured = s.world.Rand().Uint64(), message.Overlay, s.plan.Guarded
	model, err := server.New(config)
	if err != nil {
		panic(err)
	}
	s.terms, s.broker = config.Live.Terms, s.addHost("broker").Start(world.Program{Machine: model})
	if _, err := s.broker.Listen(fmt.Sprintf("tcp://0.0.0.0:%d", brokerPort), machine.Native); err != nil {
		panic(err)
	}
}

func (s *site) startClient(name, listen string) *actor {
	config := client.DefaultConfig(s.broker.Host().Address(brokerPort))
	config.Seed, config.Name, config.Listen = s.world.Rand().Uint64(), name, listen
	config.RelayBytes = cmp.Or(s.plan.RelayBytes, config.RelayBytes)
	model, err := client.New(config)
	if err != nil {
		panic(err)
	}
	a := &actor{model: model, calls: map[client.CallID]func(client.Result){}}
	a.Process = s.addHost(name).Start(world.Program{Machine: model, Peer: uint64(model.ID()), Notify: a.notified})
	return a
}

func (s *site) startNode() {
	s.started++
	a := s.startClient(fmt.Sprintf("n%d", s.started), "")
	a.call(client.Call{Op: client.OpJoin}, func(client.Result) {})
	s.nodes = append(s.nodes, a)
}

// take removes a node from those that are running.
func (s *site) take(index int) *actor {
	a := s.nodes[index]
	s.nodes = slices.Delete(s.nodes, index, index+1)
	return a
}

func (a *actor) call(call client.Call, done func(client.Result)) {
	a.Do(func() { a.calls[a.model.Start(a.Now(), call)] = done })
}

func (a *actor) command(command ring.Command, done func(client.Result)) {
	a.call(client.Call{Op: client.OpRing, Ring: command}, done)
}

func (a *actor) notified(token uint64) {
	if token != client.TokenResults {
		return
	}
	for result, ok := a.model.PollResult(); ok; result, ok = a.model.PollResult() {
		a.calls[result.Call](result)
	}
}
