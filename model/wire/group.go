package wire

import "example.com/tandem/model/message"

// The frames by which a group learns what one of its members has taken with it.

// Held counts one publisher's messages on one topic that a member has yet to finish.
type Held struct {
	Publisher message.PeerID
	Topic     string
	Count     uint64
}

func heldFields(c *Codec, h *Held) {
	Uint(c, &h.Publisher)
	c.String(&h.Topic)
	Uint(c, &h.Count)
}

// Inbox tells the broker all that a member of a group holds, from every source. It
// replaces the last one, and goes ahead of the Credit that confirms those messages.
type Inbox struct {
	Subscription uint64
	Held         []Held
}

func (*Inbox) Kind() Kind { return KindInbox }

func (f *Inbox) Fields(c *Codec) {
	Uint(c, &f.Subscription)
	List(c, &f.Held, heldFields)
}

// Orphaned tells a member of a group what another held when it went.
type Orphaned struct {
	Channel uint64
	Held    []Held
}

func (*Orphaned) Kind() Kind { return KindOrphaned }

func (f *Orphaned) Fields(c *Codec) {
	Uint(c, &f.Channel)
	List(c, &f.Held, heldFields)
}
