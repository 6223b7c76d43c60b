package ledger

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// Priorities is the most lanes that a queue has.
const Priorities = durable.Lanes

// WallTime is a reading of the leader's wall clock, in Unix nanoseconds. Unlike
// machine.Time, it means something after a restart.
type WallTime int64

// Add returns the time d after t, or the latest possible time if that overflows.
func (t WallTime) Add(d time.Duration) WallTime {
	return t + min(WallTime(d), WallTime(durable.Forever)-t)
}

// Summary is as much of a message as is needed to find and count it.
type Summary struct {
	Key      string
	Size     int64
	Priority uint8
	// HeaderBytes is the part of Size that is headers. It is zero unless the message went to a queue with LimitsPayloads.
	HeaderBytes int64
	// Transient says that the payload is in the leader's memory only.
	Transient bool
	// Private says that a gateway sent the message to this queue, and that its topic is only a label.
	Private bool
	// Body is the number under which the record is stored, or zero if the message has it.
	// Format 1 has no such field, so it is coded at the end of whatever holds a summary.
	Body uint64
}

func summaryFields(c *wire.Codec, s *Summary) {
	c.String(&s.Key)
	wire.Uint(c, &s.Size)
	wire.Uint(c, &s.Priority)
	hasHeaderBytes := s.HeaderBytes != 0
	c.Flags(&s.Transient, &s.Private, &hasHeaderBytes)
	if hasHeaderBytes {
		wire.Uint(c, &s.HeaderBytes)
	}
}

func pointerFields(c *wire.Codec, s *Summary) {
	summaryFields(c, s)
	wire.Trailing(c, &s.Body)
}

// Message is a message as a queue keeps it. One that has a Body in place of a Record is a label.
type Message struct {
	Summary
	ID     uint64
	Queued WallTime
	Expiry time.Duration
	Dead   durable.DeadLetter
	Topic  string
	Sender string
	Record wire.Record
}

func messageFields(c *wire.Codec, m *Message) {
	summaryFields(c, &m.Summary)
	wire.Uint(c, &m.ID)
	wire.Uint(c, &m.Queued)
	wire.Uint(c, &m.Expiry)
	durable.DeadLetterFields(c, &m.Dead)
	c.String(&m.Topic)
	c.String(&m.Sender)
	durable.RecordFields(c, &m.Record)
}

func entryFields(c *wire.Codec, m *Message) {
	messageFields(c, m)
	wire.Trailing(c, &m.Body)
}

func labelFields(c *wire.Codec, m *Message) {
	messageFields(c, m)
	wire.Uint(c, &m.Body)
}

func labelPointerFields(c *wire.Codec, m **Message) {
	if *m == nil {
		*m = new(Message)
	}
	labelFields(c, *m)
}

// Progress is what has been tried with a message. Most never have any stored.
type Progress struct {
	// Attempts counts the deliveries that an application saw and did not ack.
	Attempts int
	// Excused is how many of those ended with a consumer that was lost while
	// working on several messages, so that this one may be blameless.
	Excused int
	// Losses counts the consumers that were lost while they held it.
	Losses int
	// NotBefore is the end of its back-off.
	NotBefore WallTime
	// Lease is the ack deadline of a consumer that may hold it, in an
	// exactly-once queue. A new leader waits that long.
	Lease time.Duration
}

func progressFields(c *wire.Codec, p *Progress) {
	wire.Uint(c, &p.Attempts)
	wire.Uint(c, &p.Excused)
	wire.Uint(c, &p.Losses)
	wire.Uint(c, &p.NotBefore)
	wire.Uint(c, &p.Lease)
}

// Item is a message at its place in a queue, as read from the disk.
type Item struct {
	Place   uint64
	Message *Message
	// Pointer says that only the message's Summary is here.
	Pointer  bool
	Progress Progress
	// HasProgress says that Progress is stored.
	HasProgress bool
}

// Page reads items from the result of a disk read.
type Page struct {
	Pairs machine.Changes
	// Resume is the key after that of the last item returned.
	Resume []byte
}

// Next returns the next item, whose message points into the page. Its Message
// is nil at the end.
func (p *Page) Next() (Item, error) {
	var item Item
	for pair, ok := p.Pairs.Next(); ok; pair, ok = p.Pairs.Next() {
		if len(pair.Key) < placeAndPartBytes {
			return Item{}, fmt.Errorf("%w: the key %q is not a message's", wire.ErrMalformed, pair.Key)
		}
		tail := pair.Key[len(pair.Key)-placeAndPartBytes:]
		item.Place = binary.BigEndian.Uint64(tail)
		which := part(tail[placeAndPartBytes-1])
		if which == progressPart {
			item.HasProgress = true
			if err := wire.DecodeFields(pair.Value, &item.Progress, progressFields); err != nil {
				return Item{}, err
			}
			continue
		}
		p.Resume = append(append(p.Resume[:0], pair.Key...), 0)
		item.Message, item.Pointer = new(Message), which == pointerPart
		if item.Pointer {
			return item, wire.DecodeFields(pair.Value, &item.Message.Summary, pointerFields)
		}
		return item, wire.DecodeFields(pair.Value, item.Message, entryFields)
	}
	return Item{}, nil
}

// Detached returns a copy of m that does not keep a page or a command alive.
func (m *Message) Detached() *Message {
	detached := *m
	detached.Record.Headers, detached.Record.Payload = slices.Clone(m.Record.Headers), slices.Clone(m.Record.Payload)
	return &detached
}
