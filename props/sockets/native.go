package sockets

import (
	"errors"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/sim/world"
)

// native is a native client, and the code that uses it.
type native struct {
	model   *client.Client
	process *world.Process

	subscription client.CallID
	results      map[client.CallID]client.Result
	outbox       []message.Message
	received     [][][]byte
	lost         int
}

func (r *runner) startNative(name string) *native {
	config := client.DefaultConfig(r.host.Address(nativePort))
	config.Seed, config.Name, config.UplinkBytes, config.BatchBytes = r.world.Rand().Uint64(), name, uplinkBytes, uplinkBytes
	n := &native{model: must(client.New(config)), results: map[client.CallID]client.Result{}}
	n.process = r.addHost(name).Start(world.Program{Machine: n.model, Notify: func(uint64) { n.work() }})
	return n
}

// call returns a call's result, or false if it does not end.
func (r *runner) call(n *native, call client.Call) (result client.Result, ended bool) {
	var id client.CallID
	n.process.Do(func() { id = n.model.Start(n.process.Now(), call) })
	r.world.RunUntil(patience, func() bool {
		result, ended = n.results[id]
		return ended
	})
	return result, ended && result.Err == nil
}

// work does whatever has become possible.
func (n *native) work() {
	for result, ok := n.model.PollResult(); ok; result, ok = n.model.PollResult() {
		n.results[result.Call] = result
	}
	var delivery client.Delivery
	for n.subscription != 0 && n.model.Next(n.process.Now(), n.subscription, &delivery) == nil {
		if n.lost += int(delivery.Event.Count); delivery.Event.Kind == 0 {
			n.received = append(n.received, delivery.Message.Frames())
		}
	}
	for ; len(n.outbox) > 0; n.outbox = n.outbox[1:] {
		if _, err := n.model.Publish(n.process.Now(), &n.outbox[0], 0, false); errors.Is(err, client.ErrWait) {
			return
		} else if err != nil {
			panic(err)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
