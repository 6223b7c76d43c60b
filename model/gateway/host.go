// Package gateway is what the gateways for MQTT, AMQP, STOMP and Pub/Sub share.
//
//	client ─▶ Door ─▶ Conn ─▶ a gateway ─▶ Session ─▶ the edge         on the leader
//	           ▲
//	client ─▶ Door ═══ a relay of its bytes                            on a follower
//
// These gateways run only on the leader, unlike that for stock ZeroMQ sockets. Each protocol has
// decisions that concern several clients, such as which connection has a session, or whose turn it
// is in a share. Those are simple only where one machine sees every client. So a follower passes
// its clients' bytes on, and a failover is a lost connection, which those clients already survive.
//
// The gateways last as long as the queues go on serving. They keep their state in memory, write it
// through to records, and read those again when they are made.
//
// Start with host.go, conn.go and session.go, which are all that a gateway needs apart from
// opening.go. door.go and relay.go bring connections to the leader.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package gateway

import (
	"fmt"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/broker"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// ErrStopping closes the connections of gateways that have ended, through no fault of their clients.
var ErrStopping = fmt.Errorf("%w: the broker has stopped serving; connect again", durable.ErrUnavailable)

// Gateway is one protocol.
type Gateway interface {
	// Accept takes a connection whose login has been proved. It must not close it.
	Accept(conn *Conn) Handler
	// Section is the gateway's part of the status and the metrics. It has at most limit rows, and
	// only what grant may see.
	Section(grant access.Grant, limit int) status.Section
	// Audit checks the gateway's own state, for the simulator.
	Audit(a *machine.Audit)
}

// Service takes a native client's CallGateway. It calls answer once, during the call or after it.
type Service func(caller edge.Peer, request []byte, answer func([]byte, error))

// Host is what the gateways of one stretch of serving have in common.
//
// The queues and the edge must not be called while they are calling out. So whatever they say to a
// gateway waits here until they have returned, and a gateway may call anything from anywhere. The
// one exception is the function that SetRouter takes.
type Host struct {
	// Env is retired, with all its parts, when the gateways end.
	Env     *machine.Env
	Terms   *wire.Terms
	Edge    *edge.Local
	Catalog *queue.Catalog

	live     *broker.Broker
	gateways ordered.Map[machine.Port, Gateway]
	conns    ordered.Map[machine.ConnID, *Conn]
	sessions ordered.Map[*Session, struct{}]
	ended    bool

	// tasks is bounded, since each connection and each session is in it at most once, and any
	// other task stands for a request that has a limit of its own.
	tasks      ordered.Ring[task]
	router     func(topic string, record *wire.Record) []string
	watchers   []func(ledger.Change)
	reloaded   []func()
	services   map[string]Service
	observings []observing
}

type task interface{ run() }

type taskFunc func()

func (f taskFunc) run() { f() }

// observing is a call to Observe that has yet to take effect.
type observing struct {
	forwarding *broker.Forwarding
	done       func()
}

// NewHost returns a host that has no gateways yet.
func NewHost(live *broker.Broker, local *edge.Local, catalog *queue.Catalog) *Host {
	h := &Host{Terms: &live.Config().Terms, Edge: local, Catalog: catalog, live: live, services: map[string]Service{}}
	h.Env = live.NewPart(h)
	catalog.SetGateways(h)
	return h
}

// Add gives a gateway the connections of a port.
func (h *Host) Add(port machine.Port, g Gateway) { h.gateways.Put(port, g) }

// Gateway returns the gateway of a port.
func (h *Host) Gateway(port machine.Port) Gateway { return h.gateways.Get(port) }

// Policy returns the rules that are in force, which may be nil.
func (h *Host) Policy() *access.Policy { return h.live.Config().Access }

// Ended reports whether the gateways have ended. Their sessions then do nothing.
func (h *Host) Ended() bool { return h.ended }

// Later calls a function before the end of this input, once the present call into a gateway has returned.
func (h *Host) Later(f func()) { h.schedule(taskFunc(f)) }

func (h *Host) schedule(t task) {
	if !h.ended {
		h.tasks.Push(t)
	}
}

// SetRouter names a function that gives further queues for each message that is not private. The
// queues call it directly, so it must only read. It sees a plain publish only if a queue's binding
// or a call to Observe matches that.
func (h *Host) SetRouter(router func(topic string, record *wire.Record) []string) { h.router = router }

// Observe has the router shown the plain publishes that match a filter, until as many calls to
// Catalog.Unobserve. Once that holds in every mode, it calls done unless that is nil.
func (h *Host) Observe(filter topic.Filter, done func()) {
	if forwarding := h.Catalog.Observe(filter); done != nil {
		h.observings = append(h.observings, observing{forwarding, done})
	}
}

// Watch has a function told of each creation, update, purge, seek or deletion of a queue, by
// anybody, once that is safe. It is told before the answer is given to whoever asked.
func (h *Host) Watch(watcher func(ledger.Change)) { h.watchers = append(h.watchers, watcher) }

// OnReload has a function called after each change to the rules, once connections have their new grants.
func (h *Host) OnReload(f func()) { h.reloaded = append(h.reloaded, f) }

// Serve gives a service the calls of native clients that have its name.
func (h *Host) Serve(name string, service Service) { h.services[name] = service }

// Route implements queue.Gateways.
func (h *Host) Route(topic string, record *wire.Record) []string {
	if h.router == nil {
		return nil
	}
	return h.router(topic, record)
}

// QueueChanged implements queue.Gateways.
func (h *Host) QueueChanged(change ledger.Change) {
	for _, watcher := range h.watchers {
		h.Later(func() { watcher(change) })
	}
}

// Call implements queue.Gateways.
func (h *Host) Call(user queue.User, name string, request []byte, answer func([]byte, error)) {
	h.Later(func() {
		if service := h.services[name]; service != nil {
			service(edge.Peer{User: user.Name, Grant: user.Grant}, request, answer)
		} else {
			answer(nil, ledger.NotFound("gateway", name))
		}
	})
}

// Tick implements machine.Part. The Advance that follows it does what is due.
func (*Host) Tick() {}

// Advance follows every input. It reports whether it did anything that the queues or their log
// must now attend to, in which case it is called again after they have.
func (h *Host) Advance() (progress bool) {
	if len(h.observings) > 0 {
		h.observings = slices.DeleteFunc(h.observings, func(o observing) bool {
			over := o.forwarding.Over(h.Env)
			if over {
				h.Later(o.done)
			}
			return over
		})
	}
	progress = h.tasks.Len() > 0
	for h.tasks.Len() > 0 {
		h.tasks.Pop().run()
	}
	return progress
}

// HasWork reports whether a PollSend has left something for an Advance, or for the queues.
func (h *Host) HasWork() bool { return h.tasks.Len() > 0 || h.Catalog.HasWork() }

// Reload follows a change to the rules.
func (h *Host) Reload() {
	for _, c := range h.conns.All() {
		c.regrant()
	}
	for _, f := range h.reloaded {
		f()
	}
}

// Drained reports whether no connection has anything left to write.
func (h *Host) Drained() bool {
	return machine.Count(h.conns.All(), func(c *Conn) bool { return c.awake }) == 0
}

// End closes every connection. The queues have stopped serving already.
func (h *Host) End() {
	h.ended, h.tasks = true, ordered.Ring[task]{}
	for _, c := range h.conns.All() {
		c.Close(ErrStopping)
	}
	for s := range h.sessions.All() {
		s.release()
	}
	h.Env.Retire()
}

// Audit checks the gateways' own state.
func (h *Host) Audit(a *machine.Audit) {
	a.Require(h.tasks.Len() == 0, "the gateways have nothing left to do at the end of an input")
	for _, c := range h.conns.All() {
		a.Require(len(c.Out) == 0 || c.awake, "a connection that has bytes to send has asked to send them")
	}
	for s := range h.sessions.All() {
		s.audit(a)
	}
	for _, g := range h.gateways.All() {
		g.Audit(a)
	}
}
