package edge

import "example.com/tandem/model/wire"

// The frames of a trunk. It also carries wire.Batch and package durable's frames.
const (
	KindTrunk wire.Kind = iota + 112
	KindSelect
	KindOpen
	KindClose
	KindEnded
	KindSubscribe
	KindSubscribed
	KindUnsubscribe
	KindPublishCredit
	KindProgress
	KindStop
	KindRegrant
	KindWatchDemand
	KindDemand
)

// Version is that of the trunk's protocol.
const Version = 1

// Trunk is the first frame each way.
type Trunk struct {
	Version uint64
	// Regrants says that a leader acts on Regrant.
	Regrants bool
	// Pieces says that the sender takes large frames in pieces.
	Pieces bool
	// TellsDemand says that a leader acts on WatchDemand.
	TellsDemand bool
}

func (*Trunk) Kind() wire.Kind { return KindTrunk }

func (f *Trunk) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Version)
	if c.Later() {
		c.Bool(&f.Regrants)
		c.Bool(&f.Pieces)
	}
	if c.Later() {
		c.Bool(&f.TellsDemand)
	}
}

// Select names the session that the frames after it belong to.
type Select struct{ Session uint64 }

func (*Select) Kind() wire.Kind { return KindSelect }

func (f *Select) Fields(c *wire.Codec) { wire.Uint(c, &f.Session) }

// Open starts the selected session, under a number that the follower never reuses.
type Open struct {
	Peer Peer
	// Outbox has no bytes if the session has no outbox. Its stall time is not
	// sent, because only the follower can see the peer's socket.
	Outbox Limits
}

func (*Open) Kind() wire.Kind { return KindOpen }

func (f *Open) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Peer.ID)
	wire.Uint(c, &f.Peer.Port)
	c.String(&f.Peer.User)
	c.String(&f.Peer.Address)
	grantFields(c, &f.Peer.Grant)
	c.Bool(&f.Peer.Pusher)
	wire.Uint(c, &f.Outbox.Bytes)
	wire.Uint(c, &f.Outbox.Overflow)
}

// Close is a session's last frame from the follower.
type Close struct{}

func (*Close) Kind() wire.Kind { return KindClose }

func (*Close) Fields(*wire.Codec) {}

func (*Ended) Kind() wire.Kind { return KindEnded }

func (f *Ended) Fields(c *wire.Codec) { c.Refusal(&f.Reason) }

func (*Subscribe) Kind() wire.Kind { return KindSubscribe }

func (f *Subscribe) Fields(c *wire.Codec) {
	c.Filter(&f.Filter)
	c.Bool(&f.Confirm)
}

func (*Subscribed) Kind() wire.Kind { return KindSubscribed }

func (f *Subscribed) Fields(c *wire.Codec) {
	c.Filter(&f.Filter)
	c.Refusal(&f.Refusal)
	wire.Uint(c, &f.Unreached)
}

func (*Unsubscribe) Kind() wire.Kind { return KindUnsubscribe }

func (f *Unsubscribe) Fields(c *wire.Codec) { c.Filter(&f.Filter) }

// WatchDemand is the call of that name.
type WatchDemand struct{}

func (*WatchDemand) Kind() wire.Kind { return KindWatchDemand }

func (*WatchDemand) Fields(*wire.Codec) {}

func (*Demand) Kind() wire.Kind { return KindDemand }

func (f *Demand) Fields(c *wire.Codec) {
	c.String(&f.Prefix)
	wire.Uint(c, &f.Change)
}

// PublishCredit is the leader's credit for a session's publishes.
type PublishCredit struct {
	Limit uint64
	// Taken counts the session's messages that the leader has passed on.
	Taken uint64
}

func (*PublishCredit) Kind() wire.Kind { return KindPublishCredit }

func (f *PublishCredit) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Limit)
	wire.Uint(c, &f.Taken)
}

// Stop says that its sender is shutting down. The receiver sends it back after the
// session's last batch.
type Stop struct{}

func (*Stop) Kind() wire.Kind { return KindStop }

func (*Stop) Fields(*wire.Codec) {}

// Progress is the follower's credit for a session's messages and deliveries, and
// the state of its outbox.
type Progress struct {
	Limit              uint64
	QueuedBytes        int
	Delivered, Dropped uint64
	Stalled            bool
}

func (*Progress) Kind() wire.Kind { return KindProgress }

func (f *Progress) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Limit)
	wire.Uint(c, &f.QueuedBytes)
	wire.Uint(c, &f.Delivered)
	wire.Uint(c, &f.Dropped)
	c.Bool(&f.Stalled)
}
