package mqtt

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// request is a change to a connection's subscriptions. It takes several steps, each of which may
// wait. Meanwhile the client's later packets wait too, and so do its messages, so that the answer
// comes ahead of any message that the change brings.
type request struct {
	connection *connection
	// calls and filters count what the present step waits for, and next is the following step.
	calls, filters int
	next           func()

	answer packet.Suback
	// failure is why the first filter that was refused was.
	failure error
	edits   []edit
	// edited has the subscription that each edited pattern is to have, which is nil if it is to have none.
	edited map[string]*subscription
}

// edit is one filter of a request that has not been refused.
type edit struct {
	position int
	// before is nil if the subscription is new, and after if it is being removed.
	before, after *subscription
}

func (c *connection) begin() *request {
	c.request = &request{connection: c}
	return c.request
}

// then takes the next step once the present one waits for nothing.
func (r *request) then(next func()) {
	r.next = next
	r.advance()
}

func (r *request) advance() {
	if next := r.next; next != nil && r.calls+r.filters == 0 {
		r.next = nil
		next()
	}
}

// await counts a call toward the present step, and returns the function to call once it has been answered.
func (r *request) await() (done func()) {
	r.calls++
	r.connection.call()
	return func() {
		r.calls--
		r.advance()
		r.connection.answered()
	}
}

func (r *request) filterTookEffect() {
	r.filters--
	r.advance()
}

// stopAwaitingFilters follows the end of the socket, after which the edge answers no more.
func (r *request) stopAwaitingFilters() {
	if r != nil {
		r.filters = 0
		r.advance()
	}
}

// listen has a subscription's messages brought to the connection, as far as the client may read them.
func (r *request) listen(sub *subscription) {
	switch c := r.connection; {
	case c.conn.Closed():
	case sub.share != nil:
		c.consumeShare(sub)
	default:
		permitted := c.conn.Peer.Grant.CheckSubscribe(sub.filter) == nil
		if permitted {
			r.filters++
		}
		c.link.Live.Subscribe(&edge.Subscribe{Filter: sub.filter, Confirm: permitted})
	}
}

func (c *connection) takeRequest(frame packet.Frame) error {
	var p packet.Subscribe
	if err := p.Decode(frame, c.version); err != nil {
		return err
	}
	for _, f := range p.Filters {
		if isShared(f.Pattern) && f.Options.Has(packet.NoLocal) {
			return packet.Errorf(packet.ProtocolError, "a shared subscription cannot have No Local")
		}
	}
	r := c.begin()
	r.answer, r.edited = packet.Suback{Type: p.Type + 1, ID: p.ID, Reasons: make([]packet.Reason, len(p.Filters))}, map[string]*subscription{}
	if p.Type == packet.SUBSCRIBE {
		r.planSubscribe(&p)
	} else {
		r.planUnsubscribe(&p)
	}
	r.then(r.store)
	return nil
}

func (r *request) present(pattern string) *subscription {
	if sub, edited := r.edited[pattern]; edited {
		return sub
	}
	return r.connection.session.subscriptions.byPattern.Get(pattern)
}

func (r *request) refuse(position int, err error) {
	r.answer.Reasons[position], r.failure = reasonFor(err), cmp.Or(r.failure, err)
	if r.answer.Reasons[position] == packet.ShuttingDown { // Only a DISCONNECT may have that reason.
		r.answer.Reasons[position] = packet.Unspecified
	}
}

func (r *request) planSubscribe(p *packet.Subscribe) {
	c := r.connection
	all, limit := &c.session.subscriptions, c.gateway.host.Terms.Filters
	count, size := all.byPattern.Len(), all.patternBytes
	for i, f := range p.Filters {
		sub := &subscription{pattern: f.Pattern, options: f.Options, identifier: p.Properties.Number(packet.SubscriptionID, 0)}
		before, err := r.present(f.Pattern), c.checkSubscription(sub)
		if err == nil && before == nil && (count >= limit || size+len(f.Pattern) > edge.MaxNameBytes) {
			err = fmt.Errorf("%w: a session may have %d subscriptions, of %d bytes in all", message.ErrLimit, limit, edge.MaxNameBytes)
		}
		switch {
		case err != nil:
			r.refuse(i, err)
			continue
		case before != nil:
			sub.serial, sub.share = before.serial, before.share
		default:
			all.lastSerial++
			sub.serial, count, size = all.lastSerial, count+1, size+len(f.Pattern)
		}
		r.answer.Reasons[i] = packet.Reason(f.Options.QoS())
		r.edits, r.edited[f.Pattern] = append(r.edits, edit{i, before, sub}), sub
		if isShared(sub.pattern) && before == nil {
			r.joinShare(sub)
		}
	}
}

// checkSubscription sets a new subscription's filter, and returns why the client cannot have it.
func (c *connection) checkSubscription(sub *subscription) (err error) {
	sub.filter, err = filterOf(sub.pattern)
	if err := cmp.Or(err, c.gateway.host.Terms.Names().CheckFilter(sub.filter)); err != nil {
		return packet.Errorf(packet.BadFilter, "%v", err)
	}
	grant := c.conn.Peer.Grant
	if isShared(sub.pattern) {
		// A member that could not read some of a share's messages would keep those from the others.
		return grant.CheckRead(sub.filter)
	}
	err = grant.CheckSubscribe(sub.filter)
	if denied := (access.Scope{Allow: grant.Subscribe.Deny}); err != nil && denied.Covers(sub.filter) {
		// Clients of every version take this code for a filter that the broker is set to refuse.
		return packet.Errorf(packet.Unspecified, "%v", err)
	}
	return err
}

func (r *request) planUnsubscribe(p *packet.Subscribe) {
	for i, f := range p.Filters {
		if before := r.present(f.Pattern); before == nil {
			r.answer.Reasons[i] = packet.NoSuchSubscription
		} else {
			r.edits, r.edited[f.Pattern] = append(r.edits, edit{position: i, before: before}), nil
		}
	}
}

// abandon refuses some edits after all.
func (r *request) abandon(cause func(edit) error) {
	r.edits = slices.DeleteFunc(r.edits, func(e edit) bool {
		err := cause(e)
		if err == nil {
			return false
		}
		r.refuse(e.position, err)
		if e.before == nil && e.after.share != nil {
			e.after.share.leave()
		}
		return true
	})
}

// store writes a stored session's edits, and its queue's bindings with them.
func (r *request) store() {
	c := r.connection
	s := c.session
	r.abandon(func(e edit) error { return cmp.Or(e.after, e.before).share.failed() })
	var changes []durable.Change
	var added []topic.Filter
	rebinds := false
	for _, e := range r.edits {
		if s.stored && (e.before == nil || e.after == nil || *e.before != *e.after) {
			changes = append(changes, s.subscriptionChange(cmp.Or(e.before, e.after).serial, e.after))
			rebinds = rebinds || (e.before != nil && e.before.isQueued()) != (e.after != nil && e.after.isQueued())
		}
		if e.after != nil && e.after.isQueued() && r.edited[e.after.pattern] == e.after {
			added = append(added, e.after.filter)
		}
	}
	if len(changes) == 0 {
		r.apply()
		return
	}
	done := r.await()
	written := func(err error) {
		r.abandon(func(edit) error { return err })
		if err != nil && r.answer.Type == packet.UNSUBACK && c.version != packet.V5 {
			c.stop(err) // That UNSUBACK cannot report a failure.
		}
		done()
	}
	if rebinds {
		request := s.declaration(append(s.subscriptions.queued(r.edited), added...), true)
		request.Changes, c.binding = changes, added
		c.link.Manage(request, func(_ *durable.Managed, err error) { written(err) })
	} else {
		c.link.Write(changes, written)
	}
	r.then(r.apply)
}

// apply makes the edits in memory and at the edge.
func (r *request) apply() {
	c := r.connection
	all := &c.session.subscriptions
	c.binding = nil
	for _, e := range r.edits {
		c.matched.forget()
		if e.after == nil {
			all.remove(e.before.pattern)
			c.stopListening(e.before)
			continue
		}
		all.put(e.after)
		r.listen(e.after)
		if o := e.after.options; e.after.share == nil && !o.Has(packet.RetainedNever) && (e.before == nil || !o.Has(packet.RetainedIfNew)) {
			r.sendValues(e.after)
		}
	}
	r.then(r.finish)
}

func (c *connection) stopListening(sub *subscription) {
	if sub.share == nil {
		c.link.Live.Unsubscribe(&edge.Unsubscribe{Filter: sub.filter})
		return
	}
	c.stopConsumingShare(sub)
	sub.share.leave()
}

func (r *request) finish() {
	c := r.connection
	if r.failure != nil && c.wantsProblems {
		r.answer.Properties = explain(r.failure, c.maxPacketBytes-len(r.answer.Reasons))
	}
	c.request = nil
	c.send(r.answer.Append(nil, c.version))
}
