package reference

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/props/suite"
)

// Referee judges all the brokers of one run, and records what clients may be told.
type Referee struct {
	trial *suite.Trial
	// broker names the broker that is being judged.
	broker string
	// wall is the clock of the broker that last led.
	wall time.Duration
	// log is the commands that any broker has applied, by rising index.
	log []*logEntry

	// Policy is the brokers' rules.
	Policy *access.Policy

	// Terms is the periods in which a leader served, in the order in which they began.
	Terms []*Period
	// Receipts is by label. A message has one for each time that a leader was given it.
	Receipts map[string][]*Receipt
	// HeldIn has, by label, the term in which a plain message waited for a schema check.
	HeldIn map[string]*Period
	// Replies has one for each time that a leader was given a Manage.
	Replies map[CallKey][]*Reply
	// BodiesReadAt is when a leader's deliveries last waited for their bodies to come from its disk.
	BodiesReadAt time.Duration
	// Commits has one for each Commit that a leader was given.
	Commits map[CallKey]*Commitment
	// tight names the brokers whose disks have had little room at some time.
	tight map[string]bool
	// Attachments is by client, and Handouts has every delivery.
	Attachments map[message.PeerID][]*Attachment
	Handouts    []*Handout
}

// New returns a referee that ends the trial at the first violation.
func New(trial *suite.Trial) *Referee {
	return &Referee{
		trial: trial, Receipts: map[string][]*Receipt{}, Replies: map[CallKey][]*Reply{}, Commits: map[CallKey]*Commitment{},
		HeldIn: map[string]*Period{}, tight: map[string]bool{}, Attachments: map[message.PeerID][]*Attachment{},
	}
}

// Wall returns what the leader's clock last showed, as Unix time.
func (r *Referee) Wall() time.Duration { return r.wall }

func (r *Referee) failf(name, format string, args ...any) {
	r.trial.Failf(name, r.broker, format, args...)
}

// Period is when a leader served, in the run's true time.
type Period struct {
	Began, Ended time.Duration
	// Bound has the filters that its queues had, each time that they changed.
	Bound []*Bound
}

// Bound is the settings of all queues from some time on. Answered is when the leader
// answered the request that led to them, or Never.
type Bound struct {
	Since, Answered time.Duration
	Queues          []durable.QueueConfig
}

// CallKey is a client, and one of the numbers that it chose.
type CallKey struct {
	Client message.PeerID
	Number uint64
}

// Receipt is the right answer to a publish. No client may hear it before it is Safe.
type Receipt struct {
	ID    uint64
	Err   error
	Safe  bool
	Plain bool
	Term  *Period
}

// Reply is the right answer to a Manage. No client may hear it before it is Safe.
type Reply struct {
	Request *durable.Manage
	Answer  durable.Managed
	Err     error
	Safe    bool
	// Changed says that the request may have had an effect.
	Changed bool

	// MayBeTrimmed is, by queue, how many of its retained messages are past their retention.
	MayBeTrimmed map[string]int64

	bound *Bound
	// search is set for a request that the leader answers from its disk.
	search *search
}

// Attachment is one Consume, or one consumer of the push gateway.
type Attachment struct {
	durable.Consume
	Client message.PeerID
	// Granted says that it was not refused. Err is the kind of the error with which the
	// broker refused or cancelled it, and Left says that its client ended it.
	Granted, Left bool
	Err           error
	// Lapsed is when its lease ran out while it was connected, or zero.
	Lapsed   time.Duration
	Deadline time.Duration
	// LateRenewal is when the leader last confirmed a report that had waited behind the log
	// until the next was due. Until then the client could not know that it had a lease.
	LateRenewal time.Duration
	// Endpoints is where it has been told to push.
	Endpoints []string
	// Handouts is by tag, from 1, and Taken is the last that its client has reported.
	Handouts []*Handout
	Taken    uint64
}

// Handout is one delivery, from the broker's choice to the consumer's verdict.
type Handout struct {
	*durable.Deliver
	To     *Attachment
	Broker string
	Label  string
	// Lease is zero unless the delivery is under an exactly-once lease.
	Lease Lease
	// Verdict is the one that the broker took, or zero, and AnsweredAt is when.
	Verdict    durable.Verdict
	AnsweredAt time.Duration
	// Unsafe counts the steps for the delivery or its verdict that are not yet safe, and
	// SafeAt is when the last of them became so.
	Unsafe int
	SafeAt time.Duration
	// Key is its ordering key, and Recalled says that the broker took it back with its batch.
	Key      string
	Recalled bool

	entry *entry
}

// Lease is the same for the deliveries of one message from one queue with unchanged settings.
type Lease struct {
	position
	// id tells a message from a transient one that had its place and was lost.
	id      uint64
	updates int
}

// kinds is the errors that a caller can tell apart.
var kinds = []error{
	durable.ErrInDoubt, durable.ErrStaleAck, durable.ErrNotFound, durable.ErrExists, durable.ErrInUse, durable.ErrUnroutable,
	durable.ErrNoConsumer, durable.ErrQueueFull, durable.ErrDiskFull, durable.ErrSchema, durable.ErrUnavailable, durable.ErrEmpty,
	message.ErrDenied, message.ErrInvalid, message.ErrLimit,
}

func kindOf(err error) error {
	if i := slices.IndexFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }); i >= 0 {
		return kinds[i]
	}
	return err
}

// logEntry is a command, and what the first ledger to apply it made of it.
type logEntry struct {
	index   uint64
	data    []byte
	command *ledger.Command
	// ids has the ID that each offer was stored under.
	ids      map[int]uint64
	arrivals []position
	// following is how many kept messages are at or after a seek's or a snapshot's position,
	// or are left by a trim.
	following int
	// safe says that a leader has let clients hear of it.
	safe bool
}

type position struct{ queue, place uint64 }

// record adds an applied command to the log. If it takes another's place, that one and
// all after it were lost in a crash.
func (r *Referee) record(index uint64, data []byte, outcome *ledger.Outcome) *logEntry {
	at, known := slices.BinarySearchFunc(r.log, index, func(e *logEntry, index uint64) int { return cmp.Compare(e.index, index) })
	if known && bytes.Equal(r.log[at].data, data) {
		return r.log[at]
	}
	for _, lost := range r.log[at:] {
		if lost.safe && !mayBeLost(lost.command) {
			r.failf(NoConfirmedLoss, "command %d was called safe, and is lost", lost.index)
		}
	}
	e := &logEntry{index: index, data: bytes.Clone(data), command: &ledger.Command{}, ids: map[int]uint64{}, following: int(outcome.Following)}
	if len(data) > 0 {
		e.command, _ = ledger.DecodeCommand(e.data) // The ledger has just decoded it.
	}
	for _, accepted := range outcome.Accepted {
		e.ids[accepted.Offer] = accepted.ID
	}
	for _, arrival := range outcome.Arrivals {
		e.arrivals = append(e.arrivals, position{arrival.Queue, arrival.Place})
	}
	r.log = append(r.log[:at], e)
	return e
}

// mayBeLost reports whether a command concerns only what ends with its leader anyway.
func mayBeLost(command *ledger.Command) bool {
	lasts := slices.ContainsFunc(command.Offers, func(offer ledger.Offer) bool {
		var m message.Message
		offer.Record.Fill(&m)
		return offer.Refusal.Code == 0 && (!m.Transient || m.Delay > 0)
	}) || slices.ContainsFunc(command.Steps, func(step ledger.Step) bool { return !step.Transient || step.Action == ledger.DeadLetter })
	lasting := []ledger.CommandKind{ledger.Begin, ledger.Manage, ledger.Upgrade, ledger.Transact, ledger.Release, ledger.Use, ledger.Retire}
	return !lasts && !slices.Contains(lasting, command.Kind) && (command.Kind != ledger.Locate || command.Position == ledger.InPlace)
}

// replay returns the store that the log produces up to an index.
func (r *Referee) replay(through uint64) *store {
	s := newStore(r)
	for _, e := range r.log {
		if e.index <= through {
			s.apply(e)
		}
	}
	return s
}

// Accepted counts, by label, how often each message was taken in the log as it stands.
func (r *Referee) Accepted() map[string]int { return r.replay(^uint64(0)).accepted }
