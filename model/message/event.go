package message

import "fmt"

// EventKind says what an Event reports.
type EventKind uint8

// The kinds of event.
const (
	// Gap is a known loss: Count messages that Peer published on Topic. A gap with a
	// Cause is what another member of the subscription's group may have taken with it.
	Gap EventKind = iota + 1
	// Interrupted says that contact with Peer is lost, and Cause says why. An
	// unknown number of messages may be missed until the matching Resumed.
	Interrupted
	// Resumed says that contact is back. It never comes if the peer does not return.
	Resumed
	// PeerJoined says that Peer publishes on a topic that is subscribed to.
	PeerJoined
	// PeerLeft says that such a publisher has closed or is given up on.
	PeerLeft
)

var eventNames = [...]string{"", "gap", "interrupted", "resumed", "peer-joined", "peer-left"}

// String returns the kind's name, in lower case.
func (k EventKind) String() string { return name(eventNames[:], k) }

// Event tells of a loss, or of a change in contact with a peer.
type Event struct {
	Kind EventKind
	// Peer is the publisher or subscriber concerned, or zero for the broker.
	Peer PeerID
	// Address is where Peer was dialled, if it was.
	Address string
	Topic   string
	Count   uint64
	Cause   string
	// Name is the label that Peer gave itself, if it has one. Nobody verifies it.
	Name string
}

// String describes the event on one line. Text from peers is quoted.
func (e Event) String() string {
	peer := NamedPeer(e.Peer, e.Name)
	if e.Address != "" {
		peer += fmt.Sprintf(" at %q", e.Address)
	}
	switch {
	case e.Kind == Gap && e.Cause != "":
		return fmt.Sprintf("gap: up to %d lost on %q from %s: %q", e.Count, e.Topic, peer, e.Cause)
	case e.Kind == Gap:
		return fmt.Sprintf("gap: %d lost on %q from %s", e.Count, e.Topic, peer)
	case e.Cause != "":
		return fmt.Sprintf("%s: %s: %q", e.Kind, peer, e.Cause)
	default:
		return fmt.Sprintf("%s: %s", e.Kind, peer)
	}
}
