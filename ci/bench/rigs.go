package main

import (
	"fmt"

	"example.com/tandem/impl/certtest"
	"example.com/tandem/netem/bench"
)

// system is a contender that carries live messages.
type system struct {
	name string
	rig  func(t *trial) bench.Rig
	// reference is as in contender.
	reference bool
}

func asReference(s system) system {
	s.reference = true
	return s
}

// startTandem starts a broker with default settings, and returns its address.
func (t *trial) startTandem(flags ...string) string {
	address := t.address()
	t.serve(append([]string{t.tandem, "broker", "--listen", address, "--grace", "0s"}, flags...))
	return address
}

// tandem is the system of a mode, whose clients are one of the driver's workers.
func tandem(name, worker, mode string) system {
	return system{name: name, rig: func(t *trial) bench.Rig {
		return bench.TandemRig([]string{t.driver, worker, t.startTandem("--mode", mode)})
	}}
}

var (
	tandemRouting, tandemDirect = tandem("Tandem", "tandem", "routing"), tandem("Tandem", "tandem", "direct")
	tandemBatching              = tandem("Tandem", "tandem-batching", "direct")
)

// eachWay returns a rig of libzmq's workers, with path called for each direction.
func (t *trial) eachWay(path func(front, back string) bench.Path) bench.Rig {
	return bench.Rig{
		Worker: []string{t.libzmq},
		Forth:  path("tcp://"+t.address(), "tcp://"+t.address()),
		Back:   path("tcp://"+t.address(), "tcp://"+t.address()),
	}
}

var tandemStock = system{name: "Tandem", rig: func(t *trial) bench.Rig {
	return t.eachWay(func(front, back string) bench.Path {
		t.startTandem("--xsub", front, "--xpub", back)
		return bench.Path{Out: front, In: back}
	})
}}

var libzmqDirect = system{name: "libzmq", rig: func(t *trial) bench.Rig {
	return t.eachWay(func(address, _ string) bench.Path { return bench.Path{Out: "@" + address, In: address} })
}}

var libzmqProxy = system{name: "libzmq proxy", rig: func(t *trial) bench.Rig {
	return t.eachWay(func(front, back string) bench.Path {
		t.serve([]string{t.libzmq, "proxy", "@" + front, "@" + back})
		return bench.Path{Out: front, In: back}
	})
}}

// curveKey is the secret key of libzmq's driver, which uses it for an address that has withCurve before it.
const curveKey, withCurve = "1111111111111111111111111111111111111111", "curve+"

var tandemCurve = system{name: "Tandem", rig: func(t *trial) bench.Rig {
	return t.eachWay(func(front, back string) bench.Path {
		t.startTandem("--xsub", front, "--xpub", back, "--curve-key-file", t.write("curve.key_secret", curveKey))
		return bench.Path{Out: withCurve + front, In: withCurve + back}
	})
}}

var libzmqCurveProxy = system{name: "libzmq proxy", rig: func(t *trial) bench.Rig {
	return t.eachWay(func(front, back string) bench.Path {
		t.serve([]string{t.libzmq, "proxy", "@" + withCurve + front, "@" + withCurve + back})
		return bench.Path{Out: withCurve + front, In: withCurve + back}
	})
}}

// natsCommand returns the command for a server with more settings. Its room for
// a slow consumer is raised, so that it does not cut off a subscriber that
// falls behind a flat-out publisher.
func (t *trial) natsCommand(address, settings string) []string {
	return []string{t.nats, "--config", t.write(address+".conf", fmt.Sprintf("listen: %q\nmax_pending: 1GB\n%s\n", address, settings))}
}

func (t *trial) startNATS(settings string) string {
	address := t.address()
	t.serve(t.natsCommand(address, settings))
	return address
}

// natsRig has subjects as long as Tandem's topics.
func natsRig(worker ...string) bench.Rig {
	const forth, back = "bench.00000000.forth", "bench.00000000.back"
	return bench.Rig{Worker: worker, Forth: bench.Path{Out: forth, In: forth}, Back: bench.Path{Out: back, In: back}}
}

var natsCore = system{name: "NATS", rig: func(t *trial) bench.Rig { return natsRig(t.driver, "nats", t.startNATS("")) }}

// certificates writes a new authority's certificate, and a server's certificate and key.
func (t *trial) certificates() (authorityPath, certificatePath, keyPath string) {
	authority := certtest.NewAuthority()
	trusted, _ := certtest.PEM(authority.Certificate)
	certificate, key := certtest.PEM(authority.Issue("server"))
	return t.write("ca.pem", trusted), t.write("server.pem", certificate), t.write("server.key", key)
}

var tandemTLS = system{name: "Tandem", rig: func(t *trial) bench.Rig {
	authority, certificate, key := t.certificates()
	return bench.TandemRig([]string{t.driver, "-ca", authority, "tandem", t.startTandem("--tls-cert", certificate, "--tls-key", key)})
}}

var natsTLS = system{name: "NATS", rig: func(t *trial) bench.Rig {
	authority, certificate, key := t.certificates()
	return natsRig(t.driver, "-ca", authority, "nats", t.startNATS(fmt.Sprintf("tls {\ncert_file: %q\nkey_file: %q\n}", certificate, key)))
}}

var rawTCP = system{name: "raw TCP", rig: func(t *trial) bench.Rig {
	forth, back := t.address(), t.address()
	return bench.Rig{Worker: []string{t.driver, "tcp", "no-server"}, Forth: bench.Path{Out: forth, In: forth}, Back: bench.Path{Out: back, In: back}}
}}
