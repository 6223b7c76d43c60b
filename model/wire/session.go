package wire

import "example.com/tandem/model/message"

// The frames that open, keep and close a link.

// Hello is the first frame from the peer that dialled.
type Hello struct {
	Version uint64
	From    message.PeerID
	// To is the publisher that the dialler means to reach, or zero for the
	// broker. Another process may have taken over the address.
	To message.PeerID
	// Attempt rises with every dial, so that a late Hello from an abandoned
	// connection cannot displace a newer one.
	Attempt uint64
	// Name is a label for operators. It is not verified.
	Name     string
	Features Features
}

// Features is the additions to the protocol that a peer knows, one in each bit.
type Features uint64

const (
	// KnowsDetached says that a subscriber acts on Detached.
	KnowsDetached Features = 1 << iota
	// KnowsRevoke says that a client acts on Revoke.
	KnowsRevoke
	// KnowsRealTime says that a client or a broker knows urgency, deadlines, topics
	// that never wait, and groups.
	KnowsRealTime
	// KnowsRetained says that a client or a broker knows retained values, wills, and the
	// deadlines of confirmed messages.
	KnowsRetained
	// KnowsManyTopics says that a client or a broker knows Bundle, Intend and Permit.
	KnowsManyTopics
)

// ManyTopics reports whether f includes KnowsManyTopics.
func (f Features) ManyTopics() bool { return f&KnowsManyTopics != 0 }

// Retained reports whether f includes KnowsRetained.
func (f Features) Retained() bool { return f&KnowsRetained != 0 }

// RealTime reports whether f includes KnowsRealTime.
func (f Features) RealTime() bool { return f&KnowsRealTime != 0 }

func (*Hello) Kind() Kind { return KindHello }

func (f *Hello) Fields(c *Codec) {
	Uint(c, &f.Version)
	Uint(c, &f.From)
	Uint(c, &f.To)
	Uint(c, &f.Attempt)
	c.String(&f.Name)
	Trailing(c, &f.Features)
}

// Welcome is the broker's answer to Hello.
type Welcome struct {
	Version uint64
	Mode    message.Mode
	// Epoch names this incarnation of the broker, or this term of a leader.
	Epoch    uint64
	Terms    Terms
	Features Features
}

func (*Welcome) Kind() Kind { return KindWelcome }

func (f *Welcome) Fields(c *Codec) {
	Uint(c, &f.Version)
	Uint(c, &f.Mode)
	Uint(c, &f.Epoch)
	f.Terms.fields(c)
	Trailing(c, &f.Features)
}

// Ready follows Welcome once the broker's grace for returning clients is over.
// Until then its registry may be incomplete, and a client finishes no call.
type Ready struct {
	// Limit is the first credit for the client's uplink, channel 0.
	Limit uint64
}

func (*Ready) Kind() Kind { return KindReady }

func (f *Ready) Fields(c *Codec) {
	Uint(c, &f.Limit)
}

// Heartbeat is sent on a link that has been idle, to show that the sender lives.
type Heartbeat struct{}

func (*Heartbeat) Kind() Kind { return KindHeartbeat }

func (*Heartbeat) Fields(*Codec) {}

// Goodbye is the last frame on a link, and says why it is closing.
type Goodbye struct {
	Reason Refusal
}

func (*Goodbye) Kind() Kind { return KindGoodbye }

func (f *Goodbye) Fields(c *Codec) {
	c.Refusal(&f.Reason)
}
