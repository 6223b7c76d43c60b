package reference

import (
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

const (
	// messageOverhead is what a message counts for against its queue's creator, beyond its size.
	messageOverhead = 64
	// transientMemory is how much a broker has for transient messages.
	transientMemory = 64 << 20
)

// storedBytes returns what a queue counts for, and the part of that which is transient.
func (q *queue) storedBytes() (all, transient int64) {
	var kept int64
	for _, m := range q.messages {
		if !m.lost {
			all += m.size + messageOverhead
		}
		if !m.lost && m.transient {
			transient += m.size + messageOverhead
		}
	}
	for _, m := range q.history[max(q.keptFrom, q.chargedFrom):] {
		if !m.transient {
			kept += m.size + messageOverhead
		}
	}
	all = max(all, kept)
	for _, m := range q.delayed {
		all += m.size + messageOverhead
	}
	return all, transient
}

func allowanceOf(quota *ledger.Quota, creator ledger.Creator) int64 {
	if at := slices.IndexFunc(quota.Allowances, func(a ledger.Allowance) bool { return a.Creator == creator }); at >= 0 {
		return quota.Allowances[at].Bytes
	}
	return 0
}

// affords reports whether a queue's creator has room for a message, beside those that have
// been added to each queue and are not yet in it.
func (s *store) affords(q *queue, next addition, added map[*queue][]addition, quota *ledger.Quota) bool {
	limit := allowanceOf(quota, q.creator)
	if limit == 0 && !q.byReader {
		return true
	}
	total := next.size + messageOverhead
	alike := total // This is what the creator's reader's queues hold where the message would go.
	for _, other := range s.queues {
		if other.creator != q.creator {
			continue
		}
		all, transient := other.storedBytes()
		for _, pending := range added[other] {
			all += pending.size + messageOverhead
			if pending.transient {
				transient += pending.size + messageOverhead
			}
		}
		total += all
		if other.byReader && next.transient {
			alike += transient
		} else if other.byReader {
			alike += all - transient
		}
	}
	spare := quota.SpareDisk
	if next.transient {
		spare = quota.SpareMemory
	}
	return (limit == 0 || total <= limit) && (!q.byReader || alike <= spare)
}

// admit returns the queues that take an offer, or the kind of its refusal. A full queue
// refuses a confirmed message for all of them, unless it is a reader's, and misses a plain one.
func (s *store) admit(command *ledger.Command, offer *ledger.Offer, added map[*queue][]addition) (takers []*queue, refusal error) {
	_, next, matching := s.read(offer)
	if len(matching) == 0 && offer.Mandatory {
		return nil, durable.ErrUnroutable
	}
	for _, q := range matching {
		if q.hasRoom(next, added[q]) && s.affords(q, next, added, &command.Quota) {
			takers, added[q] = append(takers, q), append(added[q], next)
			continue
		}
		q.totals.Refused++
		switch {
		case q.byReader:
		case command.Kind == ledger.Transact:
			return nil, durable.ErrQueueFull
		case command.Publisher != "":
			refusal = durable.ErrQueueFull
		}
	}
	if len(takers) == 0 && offer.Mandatory {
		refusal = durable.ErrQueueFull
	}
	return takers, refusal
}

// mayCreate reports whether a user is short of the limit on queues.
func (s *store) mayCreate(quota *ledger.Quota) bool {
	has := 0
	for _, q := range s.queues {
		if q.creator == quota.Creator {
			has++
		}
	}
	return quota.MaxQueues == 0 || has < quota.MaxQueues
}

func limitsOf(policy *access.Policy, creator ledger.Creator) access.Limits {
	if creator.Known || !policy.HasRules() {
		return policy.User(creator.Name).Limits
	}
	return access.Limits{}
}

// checkQuota judges what a leader says of users in a command that it proposes.
func (t *term) checkQuota(c *session, command *ledger.Command) {
	quota, request := &command.Quota, &command.Request
	t.hasQuotas = t.hasQuotas || command.Kind == ledger.Upgrade && quota.Present || t.store != nil && t.store.hasQuotas
	declares := command.Kind == ledger.Manage && (request.Operation == durable.CreateQueue || request.Operation == durable.UpdateQueue)
	switch {
	case !declares && len(command.Offers) == 0:
	case quota.Present != t.hasQuotas:
		t.failf(UserLimits, "a command of kind %d has a quota: %t, against the format of the log", command.Kind, quota.Present)
	case !quota.Present:
	case declares:
		var creator ledger.Creator
		if request.Operation == durable.UpdateQueue {
			creator = t.store.named(request.Name).creator
		} else if t.Policy.HasRules() {
			creator = ledger.Creator{Known: true, Name: c.Name}
		}
		byReader := request.Queue.Exclusive && !t.store.covers(c.Grant.Admin, &request.Queue)
		if quota.Creator != creator || quota.ByReader != byReader || quota.MaxQueues != limitsOf(t.Policy, creator).Queues {
			t.failf(UserLimits, "%s is declared with the quota %+v, and is %v's, who is only a reader: %t", request.Name, *quota, creator, byReader)
		}
	case quota.SpareDisk > t.diskRoom || quota.SpareDisk < ampleRoom/4 && !t.mayLackRoom() || quota.SpareMemory > transientMemory:
		t.failf(UserLimits, "the leader counts on %d bytes of disk and %d of memory, with room for %d", quota.SpareDisk, quota.SpareMemory, t.diskRoom)
	}
}

// checkAllowances checks that a command which is about to be applied has the limit of each
// creator whom it concerns.
func (t *term) checkAllowances(command *ledger.Command) {
	for i := 0; i < len(command.Offers) && command.Quota.Present; i++ {
		_, _, matching := t.store.read(&command.Offers[i])
		for _, q := range matching {
			if got, want := allowanceOf(&command.Quota, q.creator), limitsOf(t.Policy, q.creator).StoredBytes; got != want {
				t.failf(UserLimits, "a message for %s comes with a limit of %d bytes for %v, who has one of %d", q.Name, got, q.creator, want)
			}
		}
	}
}

// noteTrim learns how much a queue has let go of, which must all be past its retention.
func (s *store) noteTrim(q *queue, following int) {
	if !q.KeepAcked {
		return
	}
	q.chargedFrom = len(q.history) - following
	if q.chargedFrom < q.keptFrom || q.chargedFrom > q.trimmedTo {
		s.failf(Replay, "%s keeps its messages from number %d on, which should be from %d to %d", q.Name, q.chargedFrom, q.keptFrom, q.trimmedTo)
	}
}
