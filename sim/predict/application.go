package predict

import (
	"errors"

	"example.com/tandem/model/client"
	"example.com/tandem/sim/world"
)

// application is what publishers and subscribers have in common.
type application struct {
	run     *run
	host    *host
	process *world.Process
	client  *client.Client
	call    client.CallID // the registration
	joined  bool
}

// join starts a client, makes the call that registers it, and from then on
// calls work whenever there may be something to do.
func (a *application) join(call client.Call, work func()) (err error) {
	r := a.run
	config := client.DefaultConfig(r.hosts[0].computer.Address(brokerPort))
	config.Seed = r.world.Rand().Uint64()
	if a.client, err = client.New(config); err != nil {
		return err
	}
	a.process = a.host.computer.Start(world.Program{Machine: a.client, Notify: func(token uint64) {
		if a.takeNews(token); a.joined && r.started {
			work()
		}
	}})
	a.host.process, a.host.work = a.process, work
	a.call = a.client.Start(a.process.Now(), call)
	r.joining++
	return nil
}

func (a *application) takeNews(token uint64) {
	for token == client.TokenEvents {
		if _, more := a.client.PollEvent(); !more {
			break
		}
	}
	for token == client.TokenResults {
		result, more := a.client.PollResult()
		if !more {
			break
		}
		if a.run.fail(a.host, result.Err); result.Call == a.call {
			a.joined = true
			a.run.joining--
		}
	}
}

// proceed reports whether a step on the hot path succeeded.
func (a *application) proceed(err error) bool {
	if !errors.Is(err, client.ErrWait) {
		a.run.fail(a.host, err)
	}
	return err == nil
}
