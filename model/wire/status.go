package wire

import (
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// The frames by which operators inspect a deployment. A client reports only when
// it is probed and once as it leaves, so reports cost nothing while nobody asks.
const (
	KindAsk Kind = iota + 40
	KindAnswer
	KindProbe
	KindReport
)

// Subject is what a question is about.
type Subject uint8

// The subjects, each with the fields of Question that it reads.
const (
	// AboutStatus (Limit) is the whole deployment.
	AboutStatus Subject = iota + 1
	// AboutTopics (Filter, From, Limit) is a page of the topics that match.
	AboutTopics
	// AboutFilter (Filter) is why a filter receives no messages.
	AboutFilter
	// AboutSummary (Limit) is the totals, for which only some clients are probed.
	AboutSummary
	// AboutClients (From, Limit) is the status of the peers whose description contains From.
	AboutClients
	// AboutMap (Filter, Limit) is who sends to whom on the topics that match.
	AboutMap
	// AboutTree (Filter, From, Limit) is one level of the topics that begin with the filter's pattern.
	AboutTree
	// AboutValues (Filter, From, Limit) is a page of the retained values that match.
	AboutValues

	// LastSubject is the highest that this version knows.
	LastSubject = AboutValues
)

// Question is what an operator wants to know.
type Question struct {
	About  Subject
	Filter topic.Filter
	// From is the least topic, in byte order, that a page may hold.
	From string
	// Limit bounds each list in the answer.
	Limit int
}

// Ask puts a question to the broker. Answers may come in any order.
type Ask struct {
	ID uint64
	Question
}

func (*Ask) Kind() Kind { return KindAsk }

func (f *Ask) Fields(c *Codec) {
	Uint(c, &f.ID)
	Uint(c, &f.About)
	c.Filter(&f.Filter)
	c.String(&f.From)
	Uint(c, &f.Limit)
}

// Answer answers the Ask with the same ID.
type Answer struct {
	ID      uint64
	Refusal Refusal
	JSON    string
}

func (*Answer) Kind() Kind { return KindAnswer }

func (f *Answer) Fields(c *Codec) {
	Uint(c, &f.ID)
	c.Refusal(&f.Refusal)
	c.String(&f.JSON)
}

// Probe asks a client for a Report.
type Probe struct{}

func (*Probe) Kind() Kind { return KindProbe }

func (*Probe) Fields(*Codec) {}

// The limits that make a Report fit a frame.
const (
	MaxReportRows     = 8192
	MaxReportFailures = 128
	MaxCauseBytes     = 256
)

// Tally counts messages.
type Tally struct{ Published, Delivered, Dropped uint64 }

// Add adds more to t.
func (t *Tally) Add(more Tally) {
	t.Published += more.Published
	t.Delivered += more.Delivered
	t.Dropped += more.Dropped
}

// Report holds the counts and queue sizes that only the client knows.
type Report struct {
	// Tally counts what has happened since the client's last Report.
	Tally
	Streams  []StreamReport
	Inboxes  []InboxReport
	Feeds    []FeedReport
	Failures []FailureReport
	// DirectBytes is the size of what the client has published outside routing mode since its
	// last Report, and Traffic divides that among the streams that it still has.
	DirectBytes uint64
	Traffic     []TrafficReport
}

// TrafficReport is what has been published on one stream since the last Report.
type TrafficReport struct{ Stream, Messages, Bytes uint64 }

// StreamReport is one registration.
type StreamReport struct{ Stream, Published uint64 }

// InboxReport is a subscription's queue at its subscriber.
type InboxReport struct {
	Subscription       uint64
	QueuedBytes        uint32
	Delivered, Dropped uint64
}

// FeedReport is a subscription's queue at one of its sources.
type FeedReport struct {
	Subscriber                 message.PeerID
	Subscription               uint64
	QueuedBytes                uint32
	Dropped                    uint64
	Attached, Holding, Stalled bool
}

// FailureReport is a publisher that the client has failed to connect to.
type FailureReport struct {
	Publisher message.PeerID
	Cause     string
}

func (*Report) Kind() Kind { return KindReport }

func (f *Report) Fields(c *Codec) {
	Uint(c, &f.Published)
	Uint(c, &f.Delivered)
	Uint(c, &f.Dropped)
	List(c, &f.Streams, func(c *Codec, r *StreamReport) {
		Uint(c, &r.Stream)
		Uint(c, &r.Published)
	})
	List(c, &f.Inboxes, func(c *Codec, r *InboxReport) {
		Uint(c, &r.Subscription)
		Uint(c, &r.QueuedBytes)
		Uint(c, &r.Delivered)
		Uint(c, &r.Dropped)
	})
	List(c, &f.Feeds, func(c *Codec, r *FeedReport) {
		Uint(c, &r.Subscriber)
		Uint(c, &r.Subscription)
		Uint(c, &r.QueuedBytes)
		Uint(c, &r.Dropped)
		c.Bool(&r.Attached)
		c.Bool(&r.Holding)
		c.Bool(&r.Stalled)
	})
	List(c, &f.Failures, func(c *Codec, r *FailureReport) {
		Uint(c, &r.Publisher)
		c.String(&r.Cause)
	})
	if c.More(f.DirectBytes != 0 || len(f.Traffic) > 0) {
		Uint(c, &f.DirectBytes)
		List(c, &f.Traffic, func(c *Codec, r *TrafficReport) {
			Uint(c, &r.Stream)
			Uint(c, &r.Messages)
			Uint(c, &r.Bytes)
		})
	}
}
