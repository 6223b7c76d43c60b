package queue

import (
	"iter"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// The ledger applies the limits on each user. The leader puts them in each command as it
// proposes it, so a change to the rules counts from the next command on.

func (s *Service) policy() *access.Policy { return s.broker.Config().Access }

// limitsOf returns a creator's limits. Where there are users, an unknown creator is none of them.
func (s *Service) limitsOf(creator ledger.Creator) access.Limits {
	if !creator.Known && s.policy().HasRules() {
		return access.Limits{}
	}
	return s.policy().User(creator.Name).Limits
}

// addQuota completes a command that is about to be proposed.
func (s *Service) addQuota(p *proposal, command *ledger.Command) {
	operation := command.Request.Operation
	switch {
	case max(s.ledger.Format(), s.upgradingTo) < ledger.QuotaFormat:
	case command.Kind == ledger.Upgrade:
		command.Quota.Present = true
	case command.Kind == ledger.Manage && (operation == durable.CreateQueue || operation == durable.UpdateQueue):
		command.Quota = p.session.declarationQuota(&command.Request)
		s.declaring.Put(p, command.Quota.Creator)
	case len(command.Offers) > 0:
		command.Quota = s.publishQuota(p, command.Offers)
	}
}

// creator returns whom the things that the session makes count against.
func (c *Session) creator() ledger.Creator {
	if !c.service.policy().HasRules() {
		return ledger.Creator{}
	}
	return ledger.Creator{Known: true, Name: c.user.Name}
}

func (c *Session) declarationQuota(request *durable.Manage) ledger.Quota {
	s, config := c.service, &request.Queue
	quota := ledger.Quota{Present: true, ByReader: durable.IsHidden(config.Name) || config.Exclusive && !c.administers(request)}
	if request.Operation == durable.UpdateQueue {
		quota.Creator = s.ledger.Queue(request.Name).Creator
	} else {
		quota.Creator = c.creator()
	}
	if config.PushEndpoint != "" {
		quota.PushedFor = c.creator()
	}
	quota.MaxQueues = s.limitsOf(quota.Creator).Queues
	return quota
}

// administers reports whether the session administers a queue that it declares.
func (c *Session) administers(request *durable.Manage) bool {
	s, grant := c.service, c.user.Grant
	if goesByName(&request.Queue, request.Traits) {
		return grant.CheckAdmin(s.nameFilter(request.Name)) == nil
	}
	return s.mayAdminister(grant, &request.Queue) == nil
}

// candidates visits the queues that some offers could go to, and may visit one twice.
func (s *Service) candidates(offers []ledger.Offer) iter.Seq[*ledger.Queue] {
	return func(yield func(*ledger.Queue) bool) {
		topics, names := map[string]bool{}, map[string]bool{}
		for i := range offers {
			if name := offers[i].Topic; !offers[i].Private && !topics[name] {
				topics[name] = true
				for q := range s.ledger.Candidates(name) {
					if !yield(q) {
						return
					}
				}
			}
			for _, name := range offers[i].Queues {
				if q := s.ledger.Queue(name); q != nil && !names[name] && !yield(q) {
					return
				}
				names[name] = true
			}
		}
	}
}

func (s *Service) publishQuota(p *proposal, offers []ledger.Offer) ledger.Quota {
	quota := ledger.Quota{
		Present:     true,
		SpareDisk:   max(s.log.Room(s.disk.room)-s.reservedBytes+p.reservedBytes, 0),
		SpareMemory: max(maxTransientBytes-s.transientBytes+p.transientBytes, 0),
	}
	seen := map[ledger.Creator]bool{}
	allow := func(creator ledger.Creator) {
		if seen[creator] {
			return
		}
		seen[creator] = true
		if limit := s.limitsOf(creator).StoredBytes; limit > 0 {
			quota.Allowances = append(quota.Allowances, ledger.Allowance{Creator: creator, Bytes: limit})
		}
	}
	if s.policy() != nil { // Otherwise nobody has a limit.
		for q := range s.candidates(offers) {
			allow(q.Creator)
		}
	}
	for _, creator := range s.declaring.All() {
		allow(creator) // The queue may match by the time that the command is applied.
	}
	return quota
}

// hasLostAdmin reports whether the session has an exclusive queue that can refuse others'
// messages, or is declaring one, and no longer administers it.
func (c *Session) hasLostAdmin() (lost bool) {
	s := c.service
	for _, q := range s.ledger.Owned(uint64(c.user.ID)) {
		lost = lost || !q.ByReader && s.mayAdminister(c.user.Grant, &q.Config) != nil
	}
	for p := range s.declaring.All() {
		lost = lost || p.session == c && p.request.Queue.Exclusive && !c.administers(p.request)
	}
	return lost
}
