package client

import (
	"cmp"
	"fmt"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// attachment is one subscription's tie to one source. It is where contact is
// judged: whenever the source may have messages that cannot get here, the
// attachment is interrupted, or is within the reach time of being so.
type attachment struct {
	sub    *subscription
	source *source

	// intake has channel 0 while none has been asked for on this connection.
	intake     flow.Intake
	firstLimit uint64
	attached   bool
	// want is the version of the filters that the source must apply, and have
	// the last that it has confirmed.
	want, have uint64
	// activity is the connection's count at the last pulse.
	activity uint64

	// listed says that the broker has introduced the source on this connection.
	listed bool
	// closed says that the broker has told of the source's clean close.
	closed      bool
	interrupted bool
	reachBy     machine.Time
	// giveUpAt is set while neither the broker nor a channel speaks for the source.
	giveUpAt machine.Time
	// trustedUntil is set while only a channel does, under a secured broker.
	trustedUntil machine.Time
}

func (a *attachment) current() bool { return a.source.relayed() || a.attached && a.have >= a.want }

func (c *Client) attachment(sub *subscription, s *source) *attachment {
	a := sub.attachments.Get(s.id)
	if a == nil {
		a = &attachment{sub: sub, source: s, reachBy: machine.Never, giveUpAt: machine.Never, trustedUntil: machine.Never}
		if known := sub.publishers.Get(s.id); known != nil {
			a.interrupted, known.interrupted = known.interrupted, false
		}
		sub.attachments.Put(s.id, a)
		s.attachments.Put(sub.id(), a)
	}
	return a
}

func (c *Client) introduce(notice *wire.Introduce) error {
	if notice.Publisher == 0 {
		return fmt.Errorf("%w: an introduction to nobody", wire.ErrMalformed)
	}
	sub := c.subscriptions.Get(notice.Subscription)
	if sub == nil {
		return nil
	}
	if known := sub.publishers.Get(notice.Publisher); known != nil && known.ended >= notice.Version {
		return nil
	}
	a := c.attachment(sub, c.follow(notice))
	a.listed, a.giveUpAt = true, machine.Never
	switch {
	case notice.Absent:
		c.interrupt(a, "the broker has lost its link to the publisher")
	case a.source.relayed():
		if notice.Late {
			c.doubt(a, "the publisher was out of contact while the broker changed its mode")
		}
		c.resume(a)
	default:
		if notice.Late && a.have < notice.Version {
			c.Cover("subscriber.late-publisher")
			c.interrupt(a, "the publisher was out of contact with the broker")
		}
		c.require(a, notice.Version)
	}
	return nil
}

// require has a direct source confirm a version of the filters.
func (c *Client) require(a *attachment, version uint64) {
	if version > a.want {
		a.want = version
		c.attach(a)
	}
	c.redial(a.source)
	if !a.current() {
		a.reachBy = min(a.reachBy, c.Now.Add(c.terms.Reach))
		c.WakeAt(a.reachBy)
	}
}

// attach asks for a channel, or for the wanted version on the one there is.
func (c *Client) attach(a *attachment) {
	k := a.source.conn
	if k == nil {
		return
	}
	if a.intake.Channel == 0 {
		c.lastChannel++
		a.firstLimit = uint64(a.sub.room())
		a.intake, a.activity = flow.NewIntake(c.lastChannel, a.firstLimit), k.activity
		k.channels.Put(c.lastChannel, a)
	}
	k.link.Send(&wire.Attach{Channel: a.intake.Channel, Subscription: a.sub.id(), Version: a.want, Limit: a.firstLimit})
}

func (k *conn) attached(attached *wire.Attached) error {
	c, a := k.client, k.channels.Get(attached.Channel)
	if a == nil {
		return nil
	}
	a.attached, a.have, a.giveUpAt = true, attached.Version, machine.Never
	if a.source != c.broker {
		a.source.pause, a.source.cause = 0, ""
		if a.current() {
			a.reachBy = machine.Never
			c.resume(a)
		}
	}
	a.reportIfDue()
	return nil
}

// detached follows the loss of the source's connection. A dial that fails
// before any channel was open is not reported until the reach time is up: the
// publisher may have closed cleanly, with the broker's notice on its way.
func (c *Client) detached(a *attachment) {
	if a.closed {
		c.Cover("subscriber.ended-by-the-broker")
		a.intake = flow.Intake{}
		c.end(a)
		return
	}
	if a.attached {
		c.interrupt(a, a.source.cause)
		if !a.listed && a.sub.confirmed > 0 {
			c.startGivingUp(a)
		}
	}
	if a.source == c.broker && a.attached {
		a.sub.replaying = c.mode == message.Routing
	}
	a.intake, a.attached = flow.Intake{}, false
}

func (c *Client) startGivingUp(a *attachment) {
	a.giveUpAt = min(a.giveUpAt, c.Now.Add(c.terms.Lease))
	c.WakeAt(a.giveUpAt)
}

func (k *conn) ended(ended *wire.Ended) error {
	if a := k.channels.Get(ended.Channel); a != nil && a.source != k.client.broker {
		k.client.end(a)
	}
	return nil
}

// end lets go of a direct publisher that closed with everything confirmed.
func (c *Client) end(a *attachment) {
	a.sub.publisher(a.source.id).ended = a.have
	c.departed(a.sub, a.source.id)
	c.remove(a, false, causeClosed)
}

const causeClosed = "the publisher closed"

// dismiss takes the broker's word that a publisher has gone. A channel that is
// open knows better, and stays until it ends by itself.
func (c *Client) dismiss(notice *wire.Dismiss) error {
	sub := c.subscriptions.Get(notice.Subscription)
	if sub == nil || notice.Publisher == 0 {
		return nil
	}
	switch a := sub.attachments.Get(notice.Publisher); {
	case a == nil:
	case a.attached:
		a.listed, a.closed = false, notice.Clean
	case notice.Clean:
		if !notice.Resent {
			c.departed(sub, notice.Publisher)
		}
		c.remove(a, false, causeClosed)
	default:
		c.giveUp(a, "the publisher expired, or closed with messages unconfirmed")
	}
	return nil
}

// dropUnlisted follows the answer to a Subscribe, by when the broker has
// introduced every publisher that it knows.
func (c *Client) dropUnlisted(sub *subscription) {
	for _, a := range sub.attachments.All() {
		switch {
		case a.listed || a.source == c.broker || a.attached:
		case a.source.relayed():
			c.giveUp(a, causeUnlisted)
		default:
			c.startGivingUp(a)
		}
	}
}

const causeUnlisted = "the broker no longer lists the publisher"

func (c *Client) sweepAttachment(a *attachment) {
	if c.sweepTrust(a) {
		return
	}
	if c.Due(a.reachBy) {
		c.Cover("subscriber.publisher-unreached")
		a.reachBy = machine.Never
		c.interrupt(a, cmp.Or(a.source.cause, fmt.Sprintf("no confirmation within %v", c.terms.Reach)))
	}
	if c.Due(a.giveUpAt) {
		c.Cover("subscriber.gave-up")
		c.giveUp(a, causeUnlisted)
	}
}

// giveUp leaves an interruption open, which only a new introduction can end.
func (c *Client) giveUp(a *attachment, cause string) {
	c.interrupt(a, cmp.Or(a.source.cause, cause))
	c.remove(a, false, cause)
}

// remove unties a subscription from a source, finally if it is the subscription
// that has ended.
func (c *Client) remove(a *attachment, final bool, cause string) {
	s := a.source
	if channel := a.intake.Channel; channel != 0 {
		s.conn.channels.Delete(channel)
		s.conn.link.Send(&wire.Detach{Subscription: a.sub.id(), Final: final})
	}
	if a.interrupted && !final {
		a.sub.publisher(s.id).interrupted = true
	}
	a.sub.attachments.Delete(s.id)
	s.attachments.Delete(a.sub.id())
	c.release(s, cause)
}

func (c *Client) interrupt(a *attachment, cause string) {
	if !a.interrupted {
		a.interrupted = true
		c.recovering = c.recovering || a.source == c.broker
		c.tell(a.sub, message.Event{Kind: message.Interrupted, Peer: a.source.id, Address: a.source.address, Cause: cause})
	}
}

func (c *Client) resume(a *attachment) {
	if a.interrupted {
		a.interrupted = false
		c.tell(a.sub, message.Event{Kind: message.Resumed, Peer: a.source.id, Address: a.source.address})
	}
}

// doubt reports a loss of unknown size that is already over.
func (c *Client) doubt(a *attachment, cause string) {
	if !a.interrupted {
		c.Cover("subscriber.doubt")
		c.interrupt(a, cause)
		c.resume(a)
	}
}

// advanceRecovery ends the broker's interruption for each subscription that is
// as fully in effect as when Subscribe first returned.
func (c *Client) advanceRecovery() {
	if !c.recovering || !c.session.ready {
		return
	}
	c.recovering = false
	for _, a := range c.broker.attachments.All() {
		if a.interrupted && a.sub.inEffect(a.sub.spec.Version) {
			c.resume(a)
		}
		c.recovering = c.recovering || a.interrupted
	}
}
