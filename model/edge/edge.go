// Package edge is the way into a broker for every protocol. A gateway decodes its
// own protocol and calls a Session, which applies the permissions, the limits and
// the back-pressure that all protocols share.
//
//	gateway ─▶ Session ─▶ Local ─▶ live messaging, queues         on the leader
//	                        ▲
//	gateway ─▶ Session ─▶ Follower ═══ one link, the trunk        on a follower
//
// A gateway cannot tell the two apart, so a program that knows nothing of
// clusters may connect to any member.
//
// Start with this file, which is all that a gateway needs apart from outbox.go.
// local.go, publish.go and subscribe.go are the local implementation, and demand.go
// tells publishers what is wanted. trunk.go explains the link, and follower.go and leader.go are its two ends.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package edge

import (
	"fmt"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// Edge opens sessions. Local and Follower implement it.
type Edge interface {
	// Open starts a session. One that subscribes needs an outbox for its messages.
	// The handler may get Ended even before Open returns.
	Open(peer Peer, handler Handler, outbox *Outbox) Session
}

// Peer is who a session acts for.
type Peer struct {
	// ID names the peer as a publisher. With zero, the edge makes one up.
	ID message.PeerID
	// Port is where the peer connected.
	Port machine.Port
	// User is the name that the driver proved, if any.
	User    string
	Address string
	// Name is a gateway's client's own, such as MQTT's client identifier. A trunk does not carry this.
	Name string
	// Grant is what the peer may do, by the rules of the member that it connected to.
	Grant access.Grant
	// Pusher marks the broker's own push gateway.
	Pusher bool
	// Retains says that the peer may retain values, for which it needs no disk. A trunk does not carry this.
	Retains bool
}

// noun returns what a log calls the peer, in a given role.
func (p *Peer) noun(role string) string {
	if p.Port.IsGateway() {
		return "client"
	}
	return "stock " + role
}

// describe adds the peer's name, if it has one, to the attributes of a line in the log.
func (p *Peer) describe(attrs ...string) []string {
	if p.Name == "" {
		return attrs
	}
	return append(attrs, "name", p.Name)
}

// Session is one peer's use of the broker. No call blocks or fails. Results go
// to the session's Handler, either during the call or after it.
type Session interface {
	// Publish sends a message that is not confirmed, and keeps none of its bytes.
	// Messages are gathered into batches until Flush, which must follow within
	// the same input and before any other call.
	Publish(topic []byte, record *wire.Record)
	Flush()
	// Held reports whether the peer should stop publishing. The gateway asks after
	// each Flush and each Wake. Once it has reported true, a Wake marks the end.
	Held() bool

	// Subscribe has the messages that a filter matches put in the outbox. Each
	// arrives once, however many of the session's filters match it.
	Subscribe(request *Subscribe)
	Unsubscribe(request *Unsubscribe)
	// WatchDemand is for a publisher that sends only what it is asked for. It is answered by a
	// Demand for each prefix that has subscribers and for each change, which wait in a Demands.
	WatchDemand()

	// OpenQueues is answered by durable.Opened or durable.Suspended. The calls
	// below take effect after Opened and until Suspended. They keep their
	// arguments, and package durable says how each is answered.
	OpenQueues()
	PublishConfirmed(request *durable.Publish)
	Consume(request *durable.Consume)
	Settle(request *durable.Report)
	Commit(request *durable.Commit)
	Manage(request *durable.Manage)
	Finish(request *durable.Finish)
	// NextDelivery returns the next message for one of the session's consumers,
	// or nil. Deliveries are pulled so that a slow socket costs no second buffer.
	NextDelivery() *durable.Deliver

	// Regrant changes what the peer may do, from the next call on.
	Regrant(request *Regrant)

	// Close ends the session, after all that it has published. The handler hears
	// nothing more.
	Close()
}

// Handler is a gateway's end of a session.
type Handler interface {
	// Answer takes Subscribed, Demand, Ended, or one of package durable's answers, which
	// is valid only during the call.
	Answer(frame wire.Frame)
	// Wake says that the outbox or NextDelivery has something, or that Held may
	// have changed.
	Wake()
}

// errMoved ends the sessions of an edge that has lost its leadership or its leader.
var errMoved = fmt.Errorf("%w: the broker that served this session has stopped serving", durable.ErrUnavailable)

// CallQueues decodes one of a native client's durable frames, and makes the call
// that it stands for. It ignores other kinds.
func CallQueues(s Session, kind wire.Kind, fields []byte) error {
	switch kind {
	case durable.KindOpen:
		s.OpenQueues()
	case durable.KindPublish:
		return wire.Apply(slices.Clone(fields), s.PublishConfirmed) // The queues keep the payloads.
	case durable.KindConsume:
		return wire.Apply(fields, s.Consume)
	case durable.KindReport:
		return wire.Apply(fields, s.Settle)
	case durable.KindCommit:
		return wire.Apply(slices.Clone(fields), s.Commit)
	case durable.KindManage:
		return wire.Apply(fields, s.Manage)
	case durable.KindFinish:
		return wire.Apply(fields, s.Finish)
	}
	return nil
}

// Subscribe asks for the messages that a filter matches. A Prefix filter matches
// as ZeroMQ's subscriptions do: against a message's whole first frame, which may
// go on past the topic.
type Subscribe struct {
	Filter topic.Filter
	// Confirm asks for a Subscribed once the subscription is in effect. Without
	// it, only a filter that is invalid or over a limit is answered, and one that is
	// not permitted just brings nothing.
	Confirm bool
}

// Subscribed answers Subscribe. Unless it is a refusal, every matching message
// that is published from now on reaches the session, in every mode.
type Subscribed struct {
	Filter  topic.Filter
	Refusal wire.Refusal
	// Unreached counts the exceptions: direct publishers that did not answer
	// within the reach time.
	Unreached int
}

// Unsubscribe undoes Subscribe. It has no answer.
type Unsubscribe struct{ Filter topic.Filter }

// Demand is a change in what subscribers want. A prefix matches as in Subscribe.
type Demand struct {
	Prefix string
	Change DemandChange
}

// DemandChange says what has happened to a prefix.
type DemandChange uint8

// The changes.
const (
	// Wanted stands for each subscription, a repeat included, so that a cache can send its last value again.
	Wanted DemandChange = iota + 1
	// Unwanted says that the prefix's last subscriber has gone.
	Unwanted
	// Complete has no prefix. It says that the session has been told of all that is wanted.
	Complete
)

// Ended says that the edge has closed the session. If the reason is
// durable.ErrUnavailable, the leader has changed and the gateway may open
// another. If it is durable.ErrInUse, all the user's connections are, and the gateway may
// try again later. Any other reason is the peer's fault.
type Ended struct{ Reason wire.Refusal }
