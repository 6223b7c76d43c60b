package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
	"example.com/tandem/model/wire"
)

const (
	// adminPatience is how long a broker may be silent before the next is tried.
	adminPatience = 5 * time.Second
	// adminPause is the wait between rounds, and between heartbeats.
	adminPause = 100 * time.Millisecond
	// adminPageBytes is room for a page of a backup that ends in the largest message.
	adminPageBytes = 1<<30 + 3<<20
)

// adminState is how far an Admin has come. An answer or a refusal leads from
// searching to finished. So does any failure in a later state, because a backup
// cannot go on from another broker.
//
//	searching --a page--> writing <--> fetching --the last page--> finished
type adminState uint8

const (
	searching adminState = iota // brokers are tried in rounds, each once a round
	writing                     // the caller has, or is about to take, a page
	fetching                    // the broker owes a page
	finished
)

// Admin is a machine that takes one operator's call from broker to broker until
// one of them deals with it. It has no session, since it must also work on a
// cluster that has no leader. Its Notify says to call Next.
type Admin struct {
	*machine.Env

	call   wire.Frame
	terms  wire.Terms
	search leaderSearch
	state  adminState
	// conn is nil between rounds, and dialAt is then when the next round starts.
	conn    *link.Conn
	address string
	dialAt  machine.Time
	// tried is the addresses of this round, and led says that one named a leader.
	tried []string
	led   bool

	// answer waits for Next. While searching, it is a follower's view of the
	// cluster, which will do if the leader is not found in this round.
	answer *AdminAnswer
	// err is the last failure.
	err error
}

// AdminAnswer is the cluster that answers an Operate, or a page of a backup.
type AdminAnswer struct {
	Cluster status.Cluster
	wire.Fetched
}

// NewAdmin returns a machine for a call that is a *wire.Operate or, for a backup,
// a *wire.Fetch. There must be at least one broker.
func NewAdmin(brokers []string, call wire.Frame) *Admin {
	return &Admin{
		Env: machine.NewEnv(0), call: call, search: leaderSearch{given: brokers, turn: -1},
		terms: wire.Terms{Heartbeat: adminPause, Lease: adminPatience, PayloadBytes: adminPageBytes},
	}
}

// Next returns the next answer, or ErrWait, or why the call failed. After an
// answer with More, calling Next again fetches the next page.
func (a *Admin) Next(now machine.Time) (*AdminAnswer, error) {
	a.Now = now
	switch answer := a.answer; {
	case answer != nil && a.state != searching:
		a.answer = nil
		return answer, nil
	case a.state == finished:
		return nil, a.err
	case a.state == writing:
		a.state, a.conn.Heard = fetching, now
		a.conn.Send(a.call)
	}
	return nil, ErrWait
}

// Cancel ends the call with the best that is known so far, or else with cause.
func (a *Admin) Cancel(now machine.Time, cause error) {
	a.Now = now
	if a.state == searching {
		a.endRound()
	}
	if a.state == finished {
		return
	}
	if a.err != nil {
		cause = fmt.Errorf("%w: %w", cause, a.err)
	}
	a.answer = nil
	a.finish(cause)
}

// Handle implements machine.Machine.
func (a *Admin) Handle(now machine.Time, event machine.Event) {
	a.Now = now
	if a.state == writing {
		a.conn.Heard = now // The broker owes nothing while the caller is slow.
	}
	if event.Kind == machine.Tick {
		a.ClearAlarm()
		a.TickParts()
	} else if owner := a.Owner(event.Conn); owner != nil {
		owner.Handle(event)
	}
	if a.state == searching && a.conn == nil && a.Due(a.dialAt) {
		a.dialNext()
	}
}

// PollSend implements machine.Machine.
func (a *Admin) PollSend(now machine.Time, id machine.ConnID, out *machine.Outgoing) {
	a.Now = now
	out.Reset()
	if owner := a.Owner(id); owner != nil {
		owner.PollSend(out)
	}
}

// Frame implements link.Handler.
func (a *Admin) Frame(kind wire.Kind, fields []byte) error {
	switch _, isBackup := a.call.(*wire.Fetch); {
	case a.state == finished || a.state == writing:
	case kind == wire.KindMembers:
		return wire.Apply(fields, func(frame *wire.Members) {
			a.search.hear(frame, a.address)
			a.led = a.led || frame.Leader != ""
		})
	case kind == wire.KindOperated && !isBackup:
		return wire.Handle(fields, a.handleOperated)
	case kind == wire.KindFetched && isBackup:
		return wire.Apply(slices.Clone(fields), a.handleFetched)
	}
	return nil
}

var errFollower = errors.New("not the leader's answer")

func (a *Admin) handleOperated(frame *wire.Operated) error {
	answer := new(AdminAnswer)
	if err := json.Unmarshal([]byte(frame.JSON), &answer.Cluster); err != nil {
		return err
	}
	a.answer = answer
	if a.call.(*wire.Operate).Operation == wire.ShowMembers && answer.Cluster.Leader != answer.Cluster.From {
		return errFollower
	}
	a.finish(nil)
	return nil
}

func (a *Admin) handleFetched(page *wire.Fetched) {
	a.state, a.answer, a.err = finished, &AdminAnswer{Fetched: *page}, nil
	if page.More {
		a.state = writing
	}
	a.Notify(TokenResults)
}

// Disconnected implements link.Handler.
func (a *Admin) Disconnected(cause error) {
	if a.state == finished {
		return
	}
	// A broker always refuses by hanging up, so only its reason is worth showing.
	reason := wire.Refuse(cause)
	reason.Text = strings.TrimPrefix(reason.Text, "closed by the peer: ")
	a.conn, a.err = nil, fmt.Errorf("%s: %w", a.address, reason.Err())
	if a.state != searching || isRefusal(cause) || errors.Is(cause, message.ErrInvalid) {
		a.answer = nil
		a.finish(a.err)
	}
}

// dialNext dials an address that this round has not tried, or ends the round.
func (a *Admin) dialNext() {
	for range len(a.search.addresses()) + 1 { // The one more is for a hint.
		if address := a.search.next(); !slices.Contains(a.tried, address) {
			a.address, a.tried = address, append(a.tried, address)
			a.conn = link.DialConn(a.Env, &a.terms, address, a)
			a.conn.Greet()
			a.conn.Send(a.call)
			return
		}
	}
	a.endRound()
}

func (a *Admin) endRound() {
	switch {
	case a.answer != nil:
		a.finish(nil)
	case a.search.refusal != "" && !a.led:
		a.finish(a.search.unavailable())
	default:
		a.search.found()
		a.tried, a.led, a.dialAt = nil, false, a.Now.Add(adminPause)
		a.WakeAt(a.dialAt)
	}
}

// finish leaves the connection to the driver, which closes it along with the machine.
func (a *Admin) finish(err error) {
	a.state, a.err = finished, err
	a.Notify(TokenResults)
}
