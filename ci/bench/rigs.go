package main

import (
	"fmt"
	"os"
	"strings"

	"example.com/tandem/netem/bench"
)

// system is a contender that carries live messages.
type system struct {
	name string
	rig  func(t *trial) bench.Rig
}

// startTandem starts a broker with default settings, and returns its address.
func (t *trial) startTandem(flags ...string) string {
	address := t.address()
	t.serve(append([]string{t.tandem, "broker", "--listen", address, "--grace", "0s"}, flags...))
	return address
}

// borrowing names Tandem with the one setting that is not a default.
const borrowing = "Tandem borrowing"

func tandem(name, mode string) system {
	worker := strings.ReplaceAll(strings.ToLower(name), " ", "-")
	return system{name, func(t *trial) bench.Rig {
		return bench.TandemRig([]string{t.driver, worker, t.startTandem("--mode", mode)})
	}}
}

// eachWay returns a rig of libzmq's workers, with path called for each direction.
func (t *trial) eachWay(path func(front, back string) bench.Path) bench.Rig {
	return bench.Rig{
		Worker: []string{t.libzmq},
		Forth:  path("tcp://"+t.address(), "tcp://"+t.address()),
		Back:   path("tcp://"+t.address(), "tcp://"+t.address()),
	}
}

var tandemStock = system{"Tandem", func(t *trial) bench.Rig {
	return t.eachWay(func(front, back string) bench.Path {
		t.startTandem("--xsub", front, "--xpub", back)
		return bench.Path{Out: front, In: back}
	})
}}

var libzmqDirect = system{"libzmq", func(t *trial) bench.Rig {
	return t.eachWay(func(address, _ string) bench.Path { return bench.Path{Out: "@" + address, In: address} })
}}

var libzmqProxy = system{"libzmq proxy", func(t *trial) bench.Rig {
	return t.eachWay(func(front, back string) bench.Path {
		t.serve([]string{t.libzmq, "proxy", "@" + front, "@" + back})
		return bench.Path{Out: front, In: back}
	})
}}

// natsCommand returns the command for a server with more settings. Its room for
// a slow consumer is raised, so that it does not cut off a subscriber that
// falls behind a flat-out publisher.
func (t *trial) natsCommand(address, settings string) []string {
	path := t.file(address + ".conf")
	if t.err == nil {
		t.err = os.WriteFile(path, fmt.Appendf(nil, "listen: %q\nmax_pending: 1GB\n%s\n", address, settings), 0o600)
	}
	return []string{t.nats, "--config", path}
}

func (t *trial) startNATS() string {
	address := t.address()
	t.serve(t.natsCommand(address, ""))
	return address
}

var natsCore = system{"NATS", func(t *trial) bench.Rig {
	return bench.Rig{
		Worker: []string{t.driver, "nats", t.startNATS()},
		Forth:  bench.Path{Out: "forth", In: "forth"}, Back: bench.Path{Out: "back", In: "back"},
	}
}}

var rawTCP = system{"raw TCP", func(t *trial) bench.Rig {
	forth, back := t.address(), t.address()
	return bench.Rig{Worker: []string{t.driver, "tcp", "no-server"}, Forth: bench.Path{Out: forth, In: forth}, Back: bench.Path{Out: back, In: back}}
}}
