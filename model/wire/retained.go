package wire

import "example.com/tandem/model/message"

// The frames by which a subscription gets the retained values that its filters match.

// Value is a topic's retained message.
type Value struct {
	Topic, Sender string
	ID            message.ID
	Record        Record
	// Ends is when the value expires, or zero. A broker keeps it as Unix nanoseconds, and
	// sends it as a time on the receiver's clock.
	Ends int64
}

// valueOverheadBytes stands for the memory that a value takes beyond its content.
const valueOverheadBytes = 128

// Cost returns what the value counts toward the limits on retained bytes.
func (v *Value) Cost() int {
	return len(v.Topic) + len(v.Record.Headers) + len(v.Record.Payload) + valueOverheadBytes
}

// ValueFields codes a value.
func ValueFields(c *Codec, v *Value) {
	c.String(&v.Topic)
	c.String(&v.Sender)
	Uint(c, &v.ID.Publisher)
	Uint(c, &v.ID.Sequence)
	Uint(c, &v.Ends)
	c.Bits(&v.Record.UnixNanos)
	c.Bytes(&v.Record.Headers)
	c.Bytes(&v.Record.Payload)
}

// Retaining goes ahead of the Reply to a Subscribe, if that version of the filters may
// have values that are yet to be sent.
type Retaining struct{ Subscription, Version uint64 }

func (*Retaining) Kind() Kind { return KindRetaining }

func (f *Retaining) Fields(c *Codec) {
	Uint(c, &f.Subscription)
	Uint(c, &f.Version)
}

// Values is a page of a subscription's values. The next page waits for a MoreValues.
type Values struct {
	Subscription uint64
	// Completes is the version of the filters for which no more pages need be awaited, or zero.
	Completes uint64
	Values    []Value
}

func (*Values) Kind() Kind { return KindValues }

func (f *Values) Fields(c *Codec) {
	Uint(c, &f.Subscription)
	Uint(c, &f.Completes)
	List(c, &f.Values, ValueFields)
}

// MoreValues confirms a subscription's last page, and asks for the next.
type MoreValues struct{ Subscription uint64 }

func (*MoreValues) Kind() Kind { return KindMoreValues }

func (f *MoreValues) Fields(c *Codec) { Uint(c, &f.Subscription) }

// Retains reports whether the message sets or clears its topic's retained value.
func (r *Record) Retains() bool {
	for tag := range allHeaders(r.Headers) {
		if tag == tagRetain {
			return true
		}
	}
	return false
}

// Clears reports whether the message is an empty one that retains.
func (r *Record) Clears() bool {
	payload, _ := r.Sizes()
	return payload == 0 && r.Retains()
}
