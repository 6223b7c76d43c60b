package queue

import (
	"cmp"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// hiddenEndpoint stands for a push endpoint, which may hold a secret, before
// anybody but an admin.
const hiddenEndpoint = "(hidden)"

// Counts are totals since the broker started.
type Counts struct {
	// Misfits is the messages that did not fit their topic's schema.
	Misfits int64
	// Unstored is the unconfirmed messages that matched a binding and were not
	// queued: for a schema, a full disk, or a publisher's own overflow.
	Unstored     int64
	FailedPushes int64
}

// Status is what operators are shown of the service.
type Status struct {
	Serving bool
	// Trouble is why it is not, if that is known.
	Trouble string
	DiskLow bool
	Counts
	// Queues is those that the asker may see, by name.
	Queues []durable.QueueInfo
}

// Status describes the service to the holder of a grant.
func (s *Service) Status(grant access.Grant) Status {
	status := Status{Serving: s.Serving(), DiskLow: s.disk.low, Counts: s.counts}
	if !status.Serving {
		status.Trouble = s.suspension().Refusal.Text
	}
	if s.ledger != nil {
		for _, info := range s.visibleQueues(grant) {
			status.Queues = append(status.Queues, info)
		}
		slices.SortFunc(status.Queues, func(a, b durable.QueueInfo) int { return cmp.Compare(a.Config.Name, b.Config.Name) })
	}
	return status
}

func (s *Service) info(q *ledger.Queue, grant access.Grant) durable.QueueInfo {
	info := durable.QueueInfo{Config: q.Config, Messages: q.Messages, Bytes: q.Bytes, Totals: q.Totals}
	if q.Config.PushEndpoint != "" && s.mayAdminister(grant, &q.Config) != nil {
		info.Config.PushEndpoint = hiddenEndpoint
	}
	if !s.Serving() || !s.backlogs.Has(q.ID) {
		return info
	}
	b := s.backlogs.Get(q.ID)
	info.InFlight = int64(b.inFlight())
	for c := range b.consumers.All() {
		if !c.detached {
			info.Consumers++
		}
	}
	return info
}

// inFlight counts the messages that consumers have yet to answer.
func (b *backlog) inFlight() (count int) {
	for c := range b.consumers.All() {
		if !c.NoAck {
			count += c.lent.Len()
		}
	}
	return count
}
