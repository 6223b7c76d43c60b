package pubsub

import (
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/machine"
)

const (
	// maxResponseMessages is Google's limit. A pull stops short of it at maxPullBytes, which is within what clients accept by default.
	maxResponseMessages = 1000
	maxPullBytes        = 2 << 20
	// longestPull is how long a pull waits for a first message.
	longestPull = 20 * time.Second
	// A backlog may be on its way from the disk, or may be in back-off. A pull that is to return
	// immediately gives it immediateWait, and one that has some messages gives the next gatherWait.
	immediateWait = 250 * time.Millisecond
	gatherWait    = 25 * time.Millisecond
)

// pull is a Pull in progress. It implements receiver.
type pull struct {
	conn   *conn
	id     uint64
	env    *machine.Env
	reader *reader

	wanted    int
	immediate bool
	// answerAt is when the pull is answered with whatever it has.
	answerAt machine.Time
	leases   []*lease
	messages []api.Message
}

func (c *conn) startPull(call *api.Call) error {
	s, err := c.subscriptionFor(call)
	if err != nil {
		return err
	}
	if call.MaxMessages < 1 {
		return invalid("The value for max_messages is %d; it must be positive.", call.MaxMessages)
	}
	wait := longestPull
	if call.ReturnImmediately {
		wait = immediateWait
	}
	if call.Patience > 0 { // An empty answer in time is of more use than a missed deadline.
		wait = min(wait, call.Patience-call.Patience/10)
	}
	p := &pull{conn: c, id: call.ID, wanted: int(min(call.MaxMessages, maxResponseMessages)), immediate: call.ReturnImmediately, answerAt: c.Env.Now.Add(wait)}
	p.env = c.Env.NewPart(p)
	p.reader = s.newReader(p, c.Peer.Grant, s.AckDeadline, durable.Consume{Prefetch: p.wanted, Batches: true})
	c.receivers.Put(p.id, p)
	p.reader.follow()
	p.wake()
	return nil
}

func (p *pull) full() bool { return len(p.leases) >= p.wanted || p.reader.bytes >= maxPullBytes }

func (p *pull) wake() {
	for !p.full() {
		l, m := p.reader.next()
		if l == nil {
			break
		}
		p.leases, p.messages, p.answerAt = append(p.leases, l), append(p.messages, m), p.env.Now.Add(gatherWait)
	}
	p.Tick()
}

// Tick implements machine.Part.
func (p *pull) Tick() {
	s := p.reader.subscription
	exhausted := s.queue.Messages <= int64(len(s.leases))
	if p.full() || exhausted && (p.immediate || len(p.leases) > 0) || p.env.Due(p.answerAt) {
		p.conn.markReady(p.id)
	}
}

func (p *pull) fill(out *machine.Outgoing) {
	answer := api.Answer{ID: p.id}
	for i, l := range p.leases {
		if l.held() {
			answer.Messages = append(answer.Messages, p.messages[i])
		}
	}
	out.Buffer = api.AppendAnswer(out.Buffer, &answer)
	p.conn.session.Live.Count(0, len(answer.Messages))
	p.leases = nil
	p.end(nil)
}

// end gives back what the client has not been sent.
func (p *pull) end(err error) {
	for _, l := range p.leases {
		if l.held() {
			l.giveBack(durable.Requeue)
		}
	}
	p.env.Retire()
	p.reader.leave()
	p.conn.forget(p.id, err)
}
