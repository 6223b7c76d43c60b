package pubsub

import (
	"errors"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// lapseGrid rounds the times at which a reader looks through its leases, which bounds that work.
const lapseGrid = machine.Time(100 * time.Millisecond)

// client is what a reader serves: a pull, a stream or a push endpoint.
type client interface {
	// wake says that the reader may have a delivery, or fewer leases.
	wake()
	// end stops the client and has it leave its reader. The error is nil if nobody is left to hear it.
	end(err error)
}

// reader is a consumer of a subscription's queue. It outlasts its client for as long as it has
// leases, since a message's ack deadline does not depend on the call that delivered it.
type reader struct {
	subscription *subscription
	env          *machine.Env
	session      *gateway.Session
	// request's Consumer is zero while the reader is not attached, as during a seek.
	request durable.Consume
	// client is nil once it has left. grant is its rights, and deadline is that of its new leases.
	client   client
	grant    access.Grant
	deadline time.Duration

	// leases is by tag. keys has those of each ordering key, in order.
	leases ordered.Map[uint64, *lease]
	keys   map[string][]*lease
	bytes  int64
	// answers and extended wait for flush.
	answers  []durable.Answer
	extended []uint64
	longest  time.Duration
}

// newReader returns a reader that has yet to attach. A push has no deadline.
func (s *subscription) newReader(c client, grant access.Grant, deadline time.Duration, request durable.Consume) *reader {
	r := &reader{subscription: s, client: c, grant: grant, deadline: deadline, request: request, keys: map[string][]*lease{}}
	r.request.Queue = s.queue.Config.Name
	r.env, r.session = s.gateway.env.NewPart(r), s.gateway.host.OpenOwn(r)
	s.readers.Put(r, struct{}{})
	return r
}

// follow brings the reader into line with its subscription's settings.
func (r *reader) follow() {
	s := r.subscription
	refused := s.checkPullable()
	if _, pushes := r.client.(*pusher); pushes {
		refused = s.checkAttached()
	}
	switch {
	case r.client == nil:
	case refused != nil:
		r.client.end(refused)
	case r.request.Consumer == 0 && !s.replaying():
		// The queue hands out nothing until it knows how long a lease it has to record.
		paused := r.request
		paused.Prefetch = 0
		r.request.Consumer = r.session.Consume(&paused)
		r.setDeadline(r.deadline)
		r.session.Adjust(&durable.Adjust{Consumer: r.request.Consumer, Limit: r.request.Prefetch})
	}
}

func (r *reader) setDeadline(deadline time.Duration) {
	r.deadline = deadline
	if r.request.Consumer != 0 && deadline > 0 {
		r.session.Adjust(&durable.Adjust{Consumer: r.request.Consumer, Lease: deadline})
	}
}

func (r *reader) setPrefetch(prefetch int) {
	changed := prefetch != r.request.Prefetch
	r.request.Prefetch = prefetch
	if changed && r.request.Consumer != 0 {
		r.session.Adjust(&durable.Adjust{Consumer: r.request.Consumer, Limit: prefetch})
	}
}

// next leases the next message, or returns nil. The client may have been ended when it returns.
func (r *reader) next() (*lease, api.Message) {
	s := r.subscription
	for r.client != nil {
		d := r.session.NextDelivery()
		if d == nil {
			break
		}
		m := messageOf(d.ID, &d.Record)
		l := r.addLease(d, &m)
		switch {
		case !r.grant.Subscribe.Permits(d.Topic):
			// A native client can bind the queue to other topics, or send it dead letters.
			l.fail()
			r.client.end(api.Errorf(api.PermissionDenied, "The subscription holds messages that %s may not read.", r.grant.Holder))
		case d.Redelivered && s.lateAcks.remove(m.ID):
			r.env.Cover("pubsub.late-ack")
			l.ack()
			r.flush()
		default:
			s.gateway.counts.delivered++
			return l, m
		}
	}
	return nil, api.Message{}
}

// leave follows the end of the client. What has not been taken goes to other readers.
func (r *reader) leave() {
	r.client = nil
	if r.request.Consumer != 0 {
		r.session.Adjust(&durable.Adjust{Consumer: r.request.Consumer, Stop: true})
	}
	r.flush()
}

// flush tells the queue what has happened to leases.
func (r *reader) flush() {
	consumer, answers, extended := r.request.Consumer, r.answers, r.extended
	r.answers, r.extended = nil, nil
	if len(extended) > 0 {
		r.session.Adjust(&durable.Adjust{Consumer: consumer, Lease: r.longest, Tags: extended})
		r.longest = 0
	}
	if len(answers) > 0 {
		r.session.Settle(&durable.Report{Consumer: consumer, Answers: answers})
	}
	switch {
	case r.client == nil && r.leases.Len() == 0:
		r.session.Close()
		r.env.Retire()
		r.subscription.readers.Delete(r)
	case r.client != nil && len(answers) > 0:
		r.subscription.gateway.host.Later(r.Wake)
	}
}

// detach forgets the leases, which the queue has taken back.
func (r *reader) detach() {
	r.request.Consumer, r.answers, r.extended = 0, nil, nil
	clear(r.keys)
	for _, l := range r.leases.All() {
		l.remove()
	}
}

// abandon ends the reader and its client.
func (r *reader) abandon(reason error) {
	r.detach()
	if r.client != nil {
		r.client.end(reason)
	}
	r.flush()
}

// Answer implements gateway.Listener.
func (r *reader) Answer(frame wire.Frame) {
	switch frame := frame.(type) {
	case *edge.Ended:
		r.abandon(gateway.ErrStopping)
	case *durable.Cancelled:
		if reason := durable.Err(frame.Reason); !errors.Is(reason, durable.ErrStaleAck) {
			r.abandon(reason)
			return
		}
		r.env.Cover("pubsub.reader-reset")
		r.detach()
		r.follow()
		r.flush()
		r.Wake()
	}
}

// Wake implements gateway.Listener.
func (r *reader) Wake() {
	if r.client != nil {
		r.client.wake()
	}
}

// Tick implements machine.Part. It ends the leases whose deadlines have passed.
func (r *reader) Tick() {
	var lapsed []*lease
	for _, l := range r.leases.All() {
		if l.ends <= r.env.Now {
			lapsed = append(lapsed, l)
		} else {
			l.setEnd(l.ends)
		}
	}
	for _, l := range inOrder(lapsed) {
		if l.held() {
			r.env.Cover("pubsub.lease-lapsed")
			r.subscription.gateway.counts.lapsed++
			l.fail()
		}
	}
	r.flush()
}

func (r *reader) audit(a *machine.Audit) {
	var bytes int64
	for _, l := range r.leases.All() {
		bytes += l.size
		a.Require(l.key == "" || !r.keys[l.key][0].acked, "an ack waits only for an earlier message with its key")
	}
	a.Require(bytes == r.bytes, "a reader counts the bytes of its leases")
	a.Require(len(r.answers)+len(r.extended) == 0, "a reader has told its queue of every answer")
	a.Require(r.client != nil || r.leases.Len() > 0, "a reader with no client lasts only while it has leases")
	a.Require(r.client == nil || r.request.Consumer != 0 || r.subscription.replaying(), "a reader is attached, except during a seek")
}
