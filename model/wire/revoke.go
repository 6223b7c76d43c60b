package wire

import "example.com/tandem/model/topic"

// Revoke tells a client that the broker's new rules have ended one of its streams, or
// some filters of one of its subscriptions. With neither, the client's login has been
// withdrawn, and a Goodbye follows. It goes only to a client that has KnowsRevoke.
type Revoke struct {
	Stream, Subscription uint64
	Filters              []topic.Filter
	Reason               Refusal
}

func (*Revoke) Kind() Kind { return KindRevoke }

func (f *Revoke) Fields(c *Codec) {
	Uint(c, &f.Stream)
	Uint(c, &f.Subscription)
	List(c, &f.Filters, (*Codec).Filter)
	c.Refusal(&f.Reason)
}
