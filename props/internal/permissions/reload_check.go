package permissions

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
)

const (
	// promptly is how long new rules may take to reach every link. The network's delay is 2 ms.
	promptly = 100 * time.Millisecond
	// unvouched is how long a direct link may last if one of its ends cannot hear the broker: the
	// longest fault, a lease to come back, and the time of trust.
	unvouched = lease + resume/2 + lease + max(resume, lease) + lease/2
)

func judgeReloads(p plan, trial *suite.Trial) *guarantee.Violation {
	r := playReloads(p, trial)
	for _, party := range r.parties {
		err := cmp.Or(r.checkArrivals(party), r.checkAuthors(party))
		if err == nil && r.isCalm() && !party.Deaf {
			err = cmp.Or(r.checkTold(party), r.checkPermittedArrive(party), r.checkUndisturbed(party))
		}
		if err != nil {
			return guarantee.Violated(Name, r.Now(), party.name, "%v", err)
		}
	}
	return nil
}

func (e era) admits(p *party) bool {
	return e.policy == nil || p.id == 0 || slices.Contains(e.policy.Credentials[p.login.User], p.login.Credential)
}

func (e era) grant(p *party) access.Grant {
	switch {
	case e.policy == nil:
		return access.Unrestricted()
	case e.admits(p):
		return e.policy.Users[p.login.User]
	}
	return access.Grant{}
}

// ever reports whether some era that overlaps a span has a property.
func (r *reloadRun) ever(from, until time.Duration, has func(era) bool) bool {
	return slices.ContainsFunc(r.eras, func(e era) bool { return e.from <= until && e.until >= from && has(e) })
}

func (r *reloadRun) grace() time.Duration {
	if len(r.Faults) > 0 && r.Mode != message.Routing {
		return unvouched
	}
	return promptly
}

// checkArrivals searches every byte that a party was sent. A fault can hold up bytes
// that have left, so with faults it goes by when their message was published.
func (r *reloadRun) checkArrivals(p *party) error {
	for _, conn := range slices.Sorted(maps.Keys(p.streams)) {
		stream := p.streams[conn]
		for _, found := range numbered.FindAllSubmatchIndex(stream.data, -1) {
			number, _ := strconv.Atoi(string(stream.data[found[2]:found[3]]))
			m, arrived := r.published[number], stream.arrival(found[1])
			since := arrived
			if len(r.Faults) > 0 {
				since = m.at
			}
			if m.by.Deaf && r.Mode != message.Routing {
				continue // Nothing can keep a publisher from giving its own messages away.
			}
			if !r.ever(since-r.grace(), arrived, func(e era) bool { return permits(e.grant(p).Subscribe, m.topic) }) {
				return fmt.Errorf("at %v it was sent message %d, on %s, which it may not read", arrived, number, m.topic)
			}
		}
	}
	return nil
}

// checkAuthors finds messages that were published with no right. One that waited to be
// sent may have gained the right meanwhile.
func (r *reloadRun) checkAuthors(p *party) error {
	for _, number := range slices.Sorted(maps.Keys(p.received)) {
		m, until := r.published[number], r.Now()
		if r.isCalm() && !m.by.Deaf && !m.by.Released {
			until = m.at + promptly
		}
		// A client that ignores the broker as well has no way to hear that it should not take the message.
		if !p.Deaf && !r.ever(m.at-r.grace(), until, func(e era) bool { return permits(e.grant(m.by).Publish, m.topic) }) {
			return fmt.Errorf("it was given message %d, which %s had no right to publish on %s at %v", number, m.by.name, m.topic, m.at)
		}
	}
	return nil
}

// checkTold has a client learn of what it has lost. One that does not know Revoke
// learns of a withdrawn login only from the cause of an interruption.
func (r *reloadRun) checkTold(p *party) error {
	loggedOut := r.ever(0, r.Now(), func(e era) bool { return !e.admits(p) })
	if p.id == 0 || p.Released && loggedOut {
		return nil
	}
	blind := r.ever(0, r.Now(), func(e era) bool { return e.grant(p).Subscribe.IsEmpty() }) && !matches(p.filters, message.ReplyTopic(p.id))
	if p.subscribed && (loggedOut || blind) && !errors.Is(p.ended, message.ErrDenied) {
		return fmt.Errorf("its subscription has lost its rights, and it was told %w", cmp.Or(p.ended, errors.New("nothing")))
	}
	if p.consuming {
		lost := r.ever(0, r.Now(), func(e era) bool { return !permits(e.grant(p).Subscribe, pick(topics, p.Consumes-1)) })
		if lost != errors.Is(p.consumerEnded, message.ErrDenied) || !lost && p.consumerEnded != nil {
			return fmt.Errorf("its consumer was told %w; that it has lost its right is %t", cmp.Or(p.consumerEnded, errors.New("nothing")), lost)
		}
	}
	learns := promptly
	if p.Released { // It is refused only on its next connection, for which it may try each broker in turn.
		learns += time.Duration(len(r.Brokers)) * r.Config.Client.Redial
	}
	for _, m := range r.published {
		if m.by == p && !r.ever(m.at-learns, m.at, func(e era) bool { return permits(e.grant(p).Publish, m.topic) }) {
			return fmt.Errorf("at %v its Publish took a message on %s, on which it may not publish", m.at, m.topic)
		}
	}
	return nil
}

// checkPermittedArrive has a subscription get, once, every message that both ends had the rights for.
func (r *reloadRun) checkPermittedArrive(p *party) error {
	if !p.subscribed || r.hasDeafRelay() {
		return nil
	}
	for number, m := range r.published {
		until := m.at + promptly
		if p.Slow {
			until = r.Now()
		}
		forbidden := r.ever(m.at-promptly, until, func(e era) bool {
			return !permits(e.grant(p).Subscribe, m.topic) || !permits(e.grant(m.by).Publish, m.topic)
		})
		cutOff := m.by.Deaf || r.ever(0, until, func(e era) bool { return !e.admits(m.by) })
		if count := p.received[number]; count > 1 || count == 0 && !forbidden && !cutOff && r.stillFollows(p, m.topic, until) {
			return fmt.Errorf("it got message %d, which %s published on %s at %v, %d times", number, m.by.name, m.topic, m.at, count)
		}
	}
	return nil
}

// stillFollows reports whether a filter for the topic has surely lasted until then. A client that
// does not know Revoke may lose its whole subscription with one filter.
func (r *reloadRun) stillFollows(p *party, name string, until time.Duration) bool {
	lost := func(f topic.Filter) bool {
		return r.ever(0, until, func(e era) bool { return isUseless(f, e.grant(p).Subscribe) })
	}
	return matches(slices.DeleteFunc(slices.Clone(p.filters), lost), name) && (!p.Released || !slices.ContainsFunc(p.filters, lost))
}

// hasDeafRelay reports whether the ring has a node that ignores its table, and so may break anybody's circuit.
func (r *reloadRun) hasDeafRelay() bool {
	return r.Mode == message.Overlay && slices.ContainsFunc(r.parties, func(p *party) bool { return p.Deaf && r.eras[0].relays(p) })
}

func (e era) relays(p *party) bool { return e.grant(p).Publish.IsAll() && e.grant(p).Subscribe.IsAll() }

// checkUndisturbed lets a bystander hear only of a publisher that has lost a connection.
func (r *reloadRun) checkUndisturbed(p *party) error {
	changed := func(p *party) bool {
		return r.ever(0, r.Now(), func(e era) bool { return !e.admits(p) || !e.grant(p).SameRights(r.eras[0].grant(p)) })
	}
	if changed(p) || r.hasDeafRelay() {
		return nil
	}
	for _, event := range p.events {
		excused := slices.ContainsFunc(r.parties, func(peer *party) bool {
			cutOff := peer.Deaf || peer.Released && changed(peer) || r.ever(0, r.Now(), func(e era) bool { return !e.admits(peer) })
			return peer.id != 0 && peer.id == event.Peer && cutOff
		})
		if !excused {
			return fmt.Errorf("its rights have not changed, and it was told: %v", event)
		}
	}
	return nil
}
