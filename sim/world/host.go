package world

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/sim/internal/network"
	"example.com/tandem/sim/scenario"
)

// Switch joins hosts and other switches.
type Switch struct {
	world *World
	node  *network.Node
}

// Root returns the switch that every world has.
func (w *World) Root() Switch { return Switch{world: w, node: &w.network.Root} }

// AddSwitch plugs another switch into s.
func (s Switch) AddSwitch(name string, link Link) Switch {
	added := Switch{world: s.world, node: network.NewNode(s.node, WireID{Name: name, Switch: true}, link)}
	s.world.switches = append(s.world.switches, added)
	return added
}

// Host is a computer. It outlives its processes, and can be dialled by its
// name or by its IP address.
type Host struct {
	world      *World
	node       *network.Node
	name, ip   string
	processes  []*Process           // the living ones
	listeners  map[string]*listener // by port number or by ipc:// address
	lastPort   int
	processors *processors // nil without Physics
	congestion scenario.Congestion

	refusals     int
	connectDelay time.Duration
}

type listener struct {
	process *Process
	port    machine.Port
}

// Ports are handed out from this range when none is asked for.
const (
	firstFreePort = 32768
	freePorts     = 28000
)

// AddHost plugs a host into the root switch.
func (w *World) AddHost(name string, link Link) *Host { return w.Root().AddHost(name, link) }

// AddHost plugs a host into s. The name must be new.
func (s Switch) AddHost(name string, link Link) *Host {
	w := s.world
	if w.addresses[name] != nil {
		panic("world: two hosts are named " + name)
	}
	n := len(w.hosts) + 1
	h := &Host{
		world: w, node: network.NewNode(s.node, WireID{Name: name}, link), name: name,
		ip: fmt.Sprintf("10.%d.%d.%d", n>>16, n>>8&255, n&255),
	}
	if w.hardware != nil {
		h.processors = w.newProcessors()
	}
	w.hosts = append(w.hosts, h)
	w.addresses[name], w.addresses[h.ip] = h, h
	return h
}

// Name returns the host's name.
func (h *Host) Name() string { return h.name }

// Address returns the address of one of the host's ports.
func (h *Host) Address(port int) string { return "tcp://" + h.ip + ":" + strconv.Itoa(port) }

// SetLink changes the host's link from now on.
func (h *Host) SetLink(link Link) { h.node.Link = link }

// SetCongestion chooses the congestion control of the host's later connections.
// It matters only with Physics.
func (h *Host) SetCongestion(congestion scenario.Congestion) { h.congestion = congestion }

// resolve returns the host that an address names, as seen from h, and the key
// of its listener there.
func (h *Host) resolve(address string) (target *Host, name, key string, err error) {
	if strings.HasPrefix(address, "ipc://") {
		return h, "", address, nil
	}
	rest := strings.TrimPrefix(address, "tcp://")
	colon := strings.LastIndexByte(rest, ':')
	if _, err := strconv.ParseUint(rest[colon+1:], 10, 16); colon < 0 || err != nil {
		return nil, "", "", errors.New("malformed address")
	}
	name, key = rest[:colon], rest[colon+1:]
	switch name {
	case "", "*", "0.0.0.0", "[::]":
		return h, "0.0.0.0", key, nil
	case "localhost", "127.0.0.1", "[::1]":
		return h, "127.0.0.1", key, nil
	}
	target = h.world.addresses[name]
	if target == nil {
		return nil, "", "", errors.New("no such host")
	}
	return target, target.ip, key, nil
}

func (h *Host) freePort() int {
	for range freePorts {
		port := firstFreePort + h.lastPort
		h.lastPort = (h.lastPort + 1) % freePorts
		if h.listeners[strconv.Itoa(port)] == nil {
			return port
		}
	}
	panic("world: every port of " + h.name + " has a listener")
}

// Listen opens a port for the process, as a broker's driver does, and returns
// the bound address. The machine hears only of the peers that are accepted.
func (p *Process) Listen(address string, port machine.Port) (string, error) {
	h := p.host
	target, name, key, err := h.resolve(address)
	switch {
	case err != nil:
		return "", err
	case target != h:
		return "", errors.New("cannot assign requested address")
	case h.listeners[key] != nil:
		return "", errors.New("address already in use")
	case key == "0":
		key = strconv.Itoa(h.freePort())
	}
	if h.listeners == nil {
		h.listeners = map[string]*listener{}
	}
	h.listeners[key] = &listener{process: p, port: port}
	if name == "" {
		return address, nil
	}
	return "tcp://" + name + ":" + key, nil
}
