package wire

import (
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// A channel carries one subscription's batches from one source over one
// connection. The receiver picks its number, and its counters start at zero.
// Channel 0 is a client's uplink to the broker, and needs no Attach.
//
// A channel has a lane for each urgency, with counters of its own. An urgent lane
// has no credit until the source has opened it with a Sync.

// Attach opens a channel, or asks the source of an open channel to confirm a
// newer version of the filters.
type Attach struct {
	Channel      uint64
	Subscription uint64
	Version      uint64
	// Limit is the channel's first credit, and Load its first load, as in Credit.
	Limit, Load uint64
}

func (*Attach) Kind() Kind { return KindAttach }

func (f *Attach) Fields(c *Codec) {
	Uint(c, &f.Channel)
	Uint(c, &f.Subscription)
	Uint(c, &f.Version)
	Uint(c, &f.Limit)
	Trailing(c, &f.Load)
}

// Attached says that the source is applying this version of the filters.
type Attached struct {
	Channel uint64
	Version uint64
	// Feed tells a subscription's successive feeds at one source apart.
	Feed uint64
}

func (*Attached) Kind() Kind { return KindAttached }

func (f *Attached) Fields(c *Codec) {
	Uint(c, &f.Channel)
	Uint(c, &f.Version)
	Trailing(c, &f.Feed)
}

// Detach closes a channel.
type Detach struct {
	Subscription uint64
	// Final says that the subscription has ended.
	Final bool
}

func (*Detach) Kind() Kind { return KindDetach }

func (f *Detach) Fields(c *Codec) {
	Uint(c, &f.Subscription)
	c.Bool(&f.Final)
}

// Retire asks a publisher to end a channel that the broker does not list, if none of its
// topics matches the subscription's present filters.
type Retire struct {
	Channel uint64
	Filters []topic.Filter
}

func (*Retire) Kind() Kind { return KindRetire }

func (f *Retire) Fields(c *Codec) {
	Uint(c, &f.Channel)
	List(c, &f.Filters, (*Codec).Filter)
}

// Detached says that a publisher has ended one channel and its feed. With no Reason it
// answers Retire, and nothing is lost.
type Detached struct {
	Channel uint64
	Reason  Refusal
}

func (*Detached) Kind() Kind { return KindDetached }

func (f *Detached) Fields(c *Codec) {
	Uint(c, &f.Channel)
	c.Refusal(&f.Reason)
}

// Ended says that the source is closing with nothing unconfirmed on a channel.
type Ended struct {
	Channel uint64
}

func (*Ended) Kind() Kind { return KindEnded }

func (f *Ended) Fields(c *Codec) {
	Uint(c, &f.Channel)
}

// Credit confirms batches and permits more. Received and Limit are sums of the
// costs of batches, since the channel was opened.
type Credit struct {
	Channel  uint64
	Received uint64
	// Limit lets the source start a batch while it has sent less than this.
	Limit uint64
	// Consuming says that the receiver has not stalled.
	Consuming bool
	Urgency   message.Urgency
	// Load is the cost of all that a member of a group has yet to finish.
	Load uint64
}

func (*Credit) Kind() Kind { return KindCredit }

func (f *Credit) Fields(c *Codec) {
	Uint(c, &f.Channel)
	Uint(c, &f.Received)
	Uint(c, &f.Limit)
	c.Bool(&f.Consuming)
	if c.More(f.Urgency > 0 || f.Load > 0) {
		Uint(c, &f.Urgency)
		Uint(c, &f.Load)
	}
}

// Sync asks for a Credit at once.
type Sync struct {
	Channel uint64
	Urgency message.Urgency
}

func (*Sync) Kind() Kind { return KindSync }

func (f *Sync) Fields(c *Codec) {
	Uint(c, &f.Channel)
	Trailing(c, &f.Urgency)
}
