package wire

import (
	"example.com/tandem/model/access"
	"example.com/tandem/model/message"
)

// The frames that the broker sends to clients without being asked.

// Expect tells a publisher in direct mode to keep messages for a subscription
// from now on, and to send them when the subscriber connects.
type Expect struct {
	Subscriber message.PeerID
	Spec       Spec
	// Name is the subscriber's own label.
	Name string
}

func (*Expect) Kind() Kind { return KindExpect }

func (f *Expect) Fields(c *Codec) {
	Uint(c, &f.Subscriber)
	f.Spec.fields(c)
	c.Bounds(&f.Spec.Within)
	if c.More(f.Spec.Features != 0 || f.Spec.Group != "" || f.Name != "") {
		Uint(c, &f.Spec.Features)
		c.String(&f.Spec.Group)
	}
	if c.More(f.Name != "") {
		c.String(&f.Name)
	}
}

// Forget undoes Expect.
type Forget struct {
	Subscriber   message.PeerID
	Subscription uint64
	// Expired says that the subscriber fell silent, and so may come back.
	Expired bool
}

func (*Forget) Kind() Kind { return KindForget }

func (f *Forget) Fields(c *Codec) {
	Uint(c, &f.Subscriber)
	Uint(c, &f.Subscription)
	c.Bool(&f.Expired)
}

// Introduce tells a subscriber of a publisher that a subscription matches.
type Introduce struct {
	Subscription uint64
	// Version is that of the filters which the publisher was told to expect.
	Version   uint64
	Publisher message.PeerID
	// Address is empty when the messages come through the broker.
	Address string
	// Sender is the publisher's verified name.
	Sender string
	// Late repeats Register's flag: the subscriber may have missed messages.
	Late bool
	// Absent says that the broker has lost its link to the publisher.
	Absent bool
	// Within is the topics that the subscriber may accept from the publisher directly.
	Within access.Bounds
	// Node is the publisher's ID in the ring, if it has one.
	Node uint64
	// Name is the publisher's own label.
	Name string
}

func (*Introduce) Kind() Kind { return KindIntroduce }

func (f *Introduce) Fields(c *Codec) {
	Uint(c, &f.Subscription)
	Uint(c, &f.Version)
	Uint(c, &f.Publisher)
	c.String(&f.Address)
	c.String(&f.Sender)
	c.Bool(&f.Late)
	c.Bool(&f.Absent)
	c.Bounds(&f.Within)
	Uint(c, &f.Node)
	if c.More(f.Name != "") {
		c.String(&f.Name)
	}
}

// Dismiss undoes Introduce.
type Dismiss struct {
	Subscription uint64
	Publisher    message.PeerID
	// Clean and Resent repeat Leave's flags. Clean is false for a publisher that expired.
	Clean, Resent bool
	// Replaced says that the publisher is still there, and serves another member of the subscription's group.
	Replaced bool
}

func (*Dismiss) Kind() Kind { return KindDismiss }

func (f *Dismiss) Fields(c *Codec) {
	Uint(c, &f.Subscription)
	Uint(c, &f.Publisher)
	c.Bool(&f.Clean)
	c.Bool(&f.Resent)
	if c.Later() {
		c.Bool(&f.Replaced)
	}
}

// Hold pauses or resumes publishing on one stream, because a subscriber is slow.
// The publisher's other streams go on.
type Hold struct {
	Stream uint64
	On     bool
}

func (*Hold) Kind() Kind { return KindHold }

func (f *Hold) Fields(c *Codec) {
	Uint(c, &f.Stream)
	c.Bool(&f.On)
}

// Forward says whether the broker itself wants a stream's messages, outside
// routing mode.
type Forward struct {
	Stream uint64
	On     bool
	// Checked, in any mode, says that the topic has a schema, and that its
	// messages must be sent as confirmed publishes in place of batches.
	Checked bool
	// NeverWaits, in any mode, says that the broker's settings mark the topic so.
	NeverWaits bool
}

func (*Forward) Kind() Kind { return KindForward }

func (f *Forward) Fields(c *Codec) {
	Uint(c, &f.Stream)
	c.Bool(&f.On)
	c.Bool(&f.Checked)
	if c.Later() {
		c.Bool(&f.NeverWaits)
	}
}

// Unrouted says that no subscription matched a batch of type BatchDemand.
type Unrouted struct {
	Order uint64
}

func (*Unrouted) Kind() Kind { return KindUnrouted }

func (f *Unrouted) Fields(c *Codec) {
	Uint(c, &f.Order)
}
