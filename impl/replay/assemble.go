package replay

import (
	"fmt"

	"example.com/tandem/impl/internal/schema"
	"example.com/tandem/impl/internal/tape"
	"example.com/tandem/model/client"
	"example.com/tandem/model/server"
)

// assemble makes the machine as its driver did.
func (p *player) assemble(target string) error {
	switch target {
	case tape.ClientTarget:
		return build(p, target, p.newClient)
	case tape.ServerTarget:
		return build(p, target, p.newServer)
	}
	return fmt.Errorf("this build cannot replay a machine that has a part called %q", target)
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
