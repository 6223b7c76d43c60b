package client

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// maxMembers bounds the addresses that a client takes from a cluster.
const maxMembers = 16

// cluster is what a client knows of brokers that act as one. The leader serves
// it. A leader can die in silence, so the client also keeps a lookout: an idle
// connection to another member, which speaks up when there is a new one.
type cluster struct {
	members []string
	term    uint64
	leader  string
	// hint is where to dial next, and hurried the last term for which that was
	// done without a pause.
	hint    string
	hurried uint64

	dialled machine.Time
	// misses counts the dials since the last Welcome.
	misses int
	// refusal is a member's word that it has no leader, and refusedAt the count
	// of misses then.
	refusal   string
	refusedAt int

	lookout        *link.Link
	lookoutAddress string
	lookoutTurn    int
	lookoutAt      machine.Time
}

var (
	errNewLeader = errors.New("the cluster has a new leader")
	errNoAnswer  = errors.New("no answer; trying another broker")
)

// brokers returns the addresses that were given, and then those that were learnt.
func (c *Client) brokers() []string {
	all := slices.Clip(c.config.Brokers)
	for _, address := range c.cluster.members {
		if !slices.Contains(all, address) {
			all = append(all, address)
		}
	}
	return all
}

// nextAddress returns the leader, if one has been named, or else the next in turn.
func (c *Client) nextAddress() string {
	if hint := c.cluster.hint; hint != "" {
		c.cluster.hint = ""
		return hint
	}
	all := c.brokers()
	c.session.nextBroker = (c.session.nextBroker + 1) % len(all)
	return all[c.session.nextBroker]
}

// members takes the word of the broker that the client has dialled.
func (c *Client) members(frame *wire.Members) error {
	k := &c.cluster
	k.term, k.leader, k.hint = frame.Term, frame.Leader, ""
	if frame.Leader != c.broker.address {
		k.hint = frame.Leader
	}
	if len(frame.Addresses) > 0 {
		k.members = frame.Addresses[:min(len(frame.Addresses), maxMembers)]
	}
	if frame.Leader != "" {
		k.refusal = ""
	} else if frame.Refusal != "" && k.refusal == "" {
		k.refusal, k.refusedAt = frame.Refusal, k.misses
	}
	c.WakeAt(c.Now)
	return nil
}

func (k *cluster) welcomed() { k.misses, k.refusal, k.hint = 0, "", "" }

// missed follows the loss of the broker, and reports whether that was only a
// new client being shown the way.
func (c *Client) missed() (redirected bool) {
	k := &c.cluster
	k.misses++
	if err := c.leaderless(); err != nil {
		c.Cover("cluster.client-refused")
		c.session.refusal, c.broker.cause = err, err.Error()
	}
	if k.hint == "" || k.hurried == k.term {
		return false
	}
	k.hurried, c.broker.dialAt = k.term, c.Now
	c.WakeAt(c.Now)
	return c.session.epoch == 0
}

// leaderless returns an error once a member has refused, and every other has
// been tried since.
func (c *Client) leaderless() error {
	k := &c.cluster
	if k.refusal == "" || k.misses-k.refusedAt < len(c.brokers()) {
		return nil
	}
	return fmt.Errorf("%w: %s", durable.ErrUnavailable, k.refusal)
}

func (c *Client) sweepCluster() {
	k := &c.cluster
	if count := len(c.brokers()); count > 1 && !c.broker.down() && !c.session.welcomed {
		// Each round is more patient, in case they are all merely slow.
		patience := c.terms.Reach * time.Duration(1+k.misses/count)
		if c.Due(k.dialled.Add(patience)) {
			c.disconnect(c.broker.conn, errNoAnswer)
		}
	}
	if k.lookout != nil {
		if err := k.lookout.Sweep(); err != nil || k.lookoutAddress == k.leader && c.session.welcomed ||
			c.awaits(k.lookoutAddress) && !k.lookout.Greeted() {
			c.dropLookout()
		}
	}
	if k.lookout == nil && len(k.members) > 1 && c.closing.stage < leaving && c.Due(k.lookoutAt) {
		c.postLookout()
	}
}

// awaits reports whether the client has dialled a broker there, and had no answer.
// That one may be dead, so a lookout is of more use anywhere else.
func (c *Client) awaits(address string) bool {
	return !c.session.welcomed && !c.broker.down() && c.broker.address == address
}

func (c *Client) postLookout() {
	k := &c.cluster
	others := slices.DeleteFunc(slices.Clone(k.members), func(address string) bool { return address == k.leader || c.awaits(address) })
	if len(others) == 0 {
		return
	}
	k.lookoutTurn++
	k.lookoutAddress = others[(uint64(c.id)>>1+uint64(k.lookoutTurn))%uint64(len(others))]
	k.lookout = link.Dial(c.Env, &c.terms, k.lookoutAddress, 0)
	k.lookout.Send(&wire.Watch{})
}

func (c *Client) dropLookout() {
	if k := &c.cluster; k.lookout != nil {
		k.lookout.Close(nil)
		k.lookout, k.lookoutAt = nil, c.Now.Add(c.config.Redial/2)
		c.WakeAt(k.lookoutAt)
	}
}

func (k *cluster) isLookout(id machine.ConnID) bool { return k.lookout != nil && k.lookout.ID == id }

func (c *Client) handleLookout(event machine.Event) {
	l := c.cluster.lookout
	if event.Kind == machine.Connected {
		l.Opened(event)
		return
	}
	if event.Kind == machine.Closed || l.Receive(event.Data, c.lookoutFrame) != nil {
		c.dropLookout()
	}
}

func (c *Client) lookoutFrame(kind wire.Kind, fields []byte) error {
	if kind != wire.KindMembers {
		return nil
	}
	c.cluster.lookout.Greet()
	return wire.Handle(fields, c.sighted)
}

// sighted takes the lookout's word, which may be older than the broker's.
func (c *Client) sighted(frame *wire.Members) error {
	k := &c.cluster
	switch {
	case frame.Refusal != "":
		c.dropLookout() // It would be the last to hear.
		return nil
	case frame.Leader == "" || frame.Term <= k.term && (c.session.welcomed || frame.Term < k.term):
		return nil
	case frame.Term == k.term && frame.Leader == c.broker.address && !c.broker.down():
		// A dial from before the election is no use: its refusal may be on the way.
		return nil
	}
	c.Cover("cluster.client-moved")
	k.term, k.leader, k.hint, k.refusal = frame.Term, frame.Leader, frame.Leader, ""
	if !c.broker.down() {
		c.disconnect(c.broker.conn, errNewLeader)
	}
	c.broker.dialAt = c.Now
	c.WakeAt(c.Now)
	return nil
}
