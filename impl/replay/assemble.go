package replay

import (
	"fmt"

	"example.com/tandem/impl/internal/schema"
	"example.com/tandem/impl/internal/tape"
	"example.com/tandem/model/backup"
	"example.com/tandem/model/broker"
	"example.com/tandem/model/client"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/inspect"
	"example.com/tandem/model/queue"
	"example.com/tandem/model/server"
	"example.com/tandem/model/stock"
)

// assemble makes a machine, or adds a service to a broker, as its driver did.
func (p *player) assemble(target string) error {
	b, _ := p.targets["broker"].(*broker.Broker)
	switch {
	case target == tape.ClientTarget:
		return build(p, target, p.newClient)
	case target == tape.ServerTarget:
		return build(p, target, p.newServer)
	case target == "broker":
		return build(p, target, p.newBroker)
	case b == nil:
	case target == "stock":
		return build(p, target, func(config stock.Config) (any, error) { return stock.New(b, config) })
	case target == "queue":
		p.addQueues(b, queue.Add(b, queue.Config{Schemas: schema.Compiler{}}))
		return nil
	case target == "cluster":
		return build(p, target, func(config cluster.Config) (any, error) {
			member, err := cluster.Add(b, config, queue.Config{Schemas: schema.Compiler{}})
			if err == nil {
				p.addQueues(b, member.Queues())
			}
			return member, err
		})
	case target == "inspect":
		ports, _ := p.targets["stock"].(*stock.Service)
		p.targets[target] = inspect.New(b, ports)
		return nil
	case target == "no queue":
		b.AddService(queue.Absent{})
		return nil
	}
	return fmt.Errorf("this build cannot replay a machine that has a part called %q", target)
}

func (p *player) addQueues(b *broker.Broker, queues *queue.Service) {
	p.targets["queue"] = queues
	backup.Add(b, queues)
}

// build makes a target from the settings that follow in the recording.
func build[Config any](p *player, target string, from func(Config) (any, error)) (err error) {
	var config Config
	if err := p.decoder.Decode(&config); err != nil {
		return err
	}
	p.targets[target], err = from(config)
	return err
}

func (p *player) newBroker(config broker.Config) (any, error) {
	b, err := broker.New(config)
	p.Of, p.targets[""] = "broker", p.verifier.Wrap(b)
	return b, err
}

func (p *player) newServer(config server.Config) (any, error) {
	config.Schemas = schema.Compiler{}
	s, err := server.New(config)
	p.Of, p.targets[""] = "broker", p.verifier.Wrap(s)
	return s, err
}

func (p *player) newClient(config client.Config) (any, error) {
	c, err := client.New(config)
	p.Of, p.targets[""] = "client", p.verifier.Wrap(c)
	return tape.Client{Client: c, Recorder: p.verifier}, err
}
