package wire

import (
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// The requests that a client makes of the registry. Each is idempotent, since
// a client repeats them all on a new connection, and gets one Reply, in order.

// Register says that the client publishes on a topic.
type Register struct {
	// Stream is the client's number for this registration, never reused.
	Stream uint64
	Topic  string
	// Address is where the client listens, in direct mode.
	Address string
	// Next is the sequence number of the first message still to be sent.
	Next uint64
	// Late says that the stream has been published on already, perhaps while
	// the registry did not list it.
	Late bool
	// Announce says that this incarnation of the broker has not listed the stream
	// before. Subscribers are then told Next, so that they can count their losses.
	Announce bool
	// Urgency and NeverWaits are the publisher's marks on the topic.
	Urgency    message.Urgency
	NeverWaits bool
	// Resends is how many messages, from Next on, may have left this client before.
	Resends uint64
}

func (*Register) Kind() Kind { return KindRegister }

func (f *Register) Fields(c *Codec) {
	Uint(c, &f.Stream)
	c.String(&f.Topic)
	c.String(&f.Address)
	Uint(c, &f.Next)
	c.Bool(&f.Late)
	c.Bool(&f.Announce)
	if c.More(f.Urgency > 0 || f.NeverWaits || f.Resends > 0) {
		Uint(c, &f.Urgency)
		c.Bool(&f.NeverWaits)
		Uint(c, &f.Resends)
	}
}

// Unregister undoes Register.
type Unregister struct {
	Stream uint64
}

func (*Unregister) Kind() Kind { return KindUnregister }

func (f *Unregister) Fields(c *Codec) {
	Uint(c, &f.Stream)
}

// Subscribe creates a subscription or replaces its filters.
type Subscribe struct {
	Spec Spec
}

func (*Subscribe) Kind() Kind { return KindSubscribe }

func (f *Subscribe) Fields(c *Codec) {
	f.Spec.fields(c)
	if c.More(f.Spec.Group != "" || f.Spec.NoRetained) {
		c.String(&f.Spec.Group)
		c.Bool(&f.Spec.NoRetained)
	}
}

// Unsubscribe undoes Subscribe.
type Unsubscribe struct {
	Subscription uint64
}

func (*Unsubscribe) Kind() Kind { return KindUnsubscribe }

func (f *Unsubscribe) Fields(c *Codec) {
	Uint(c, &f.Subscription)
}

// Lookup asks for the registrations whose topics a filter matches.
type Lookup struct {
	Filter topic.Filter
	Limit  int
}

func (*Lookup) Kind() Kind { return KindLookup }

func (f *Lookup) Fields(c *Codec) {
	c.Filter(&f.Filter)
	Uint(c, &f.Limit)
}

// Leave removes everything that the client registered.
type Leave struct {
	// Clean says that everything published has been confirmed.
	Clean bool
	// Resent says that some batch was sent twice. A broker that had expired the
	// client in between has queued both copies, so subscribers must expect repeats.
	Resent bool
}

func (*Leave) Kind() Kind { return KindLeave }

func (f *Leave) Fields(c *Codec) {
	c.Bool(&f.Clean)
	c.Bool(&f.Resent)
}

// Remind says that a direct publisher holds messages for a subscription on a topic that it
// has withdrawn, and asks that the two be introduced. It is no request, and gets no Reply.
type Remind struct {
	Subscriber   message.PeerID
	Subscription uint64
	Topic        string
	Address      string
}

func (*Remind) Kind() Kind { return KindRemind }

func (f *Remind) Fields(c *Codec) {
	Uint(c, &f.Subscriber)
	Uint(c, &f.Subscription)
	c.String(&f.Topic)
	c.String(&f.Address)
}

// Reply answers the oldest unanswered request.
type Reply struct {
	Refusal Refusal
	// Found answers a Lookup, and More says that a limit cut it short.
	Found []message.Registration
	More  bool
}

func (*Reply) Kind() Kind { return KindReply }

func (f *Reply) Fields(c *Codec) {
	c.Refusal(&f.Refusal)
	List(c, &f.Found, registrationFields)
	c.Bool(&f.More)
}

func registrationFields(c *Codec, r *message.Registration) {
	c.String(&r.Topic)
	Uint(c, &r.Publisher)
	c.String(&r.Address)
}
