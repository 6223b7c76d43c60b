package queue

import (
	"cmp"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/status"
)

// hiddenEndpoint stands for a push endpoint, which may hold a secret, before
// anybody but an admin.
const hiddenEndpoint = "(hidden)"

// counts are totals since the broker started. Section says what each means.
type counts struct {
	queued, refused, unstored, schemaViolations, failedPushes, diskFailures int64
	schemaUnchecked                                                         int64
	steps                                                                   [ledger.Redrive + 1]int64
}

func (s *Service) info(q *ledger.Queue, grant access.Grant) durable.QueueInfo {
	backlog := q.Backlog()
	info := durable.QueueInfo{
		Config: shownConfig(q.Config), Messages: backlog.Messages, Bytes: backlog.Bytes, Totals: q.Totals, Delayed: q.Delayed.Messages, Retained: q.Retained(),
	}
	if q.Config.PushEndpoint != "" && s.mayAdminister(grant, &q.Config) != nil {
		info.Config.PushEndpoint = hiddenEndpoint
	}
	if !s.Serving() || !s.backlogs.Has(q.ID) {
		return info
	}
	b := s.backlogs.Get(q.ID)
	info.InFlight, info.Consumers = int64(b.inFlight()), b.attachedConsumers()
	return info
}

func (b *backlog) attachedConsumers() int64 {
	return int64(machine.Count(b.consumers.All(), func(c *consumer) bool { return c.state == attached }))
}

// inFlight counts the messages that consumers have yet to answer.
func (b *backlog) inFlight() int {
	count := b.loans.Len() + b.committing
	for c := range b.consumers.All() {
		if !c.NoAck {
			count += c.unacked.Len()
		}
	}
	return count
}

// Health returns why durable calls are being refused, or nil. A low disk is not
// ill health: consumers must still be sent here to free it.
func (s *Service) Health() error { return durable.Err(s.disk.trouble()) }

// Section is the service's part of the broker's status and metrics.
func (s *Service) Section(grant access.Grant, limit int) status.Section {
	section := status.Section{Name: "queues", Columns: []string{"QUEUE", "MESSAGES", "BYTES", "IN FLIGHT", "CONSUMERS", "DEAD-LETTERED"}}
	queues := s.Visible(grant)
	slices.SortFunc(queues, func(a, b durable.QueueInfo) int {
		return cmp.Or(cmp.Compare(b.Messages, a.Messages), cmp.Compare(a.Config.Name, b.Config.Name))
	})
	var sum durable.QueueInfo
	for i, q := range queues {
		sum.Messages, sum.Bytes = sum.Messages+q.Messages, sum.Bytes+q.Bytes
		sum.InFlight, sum.Consumers = sum.InFlight+q.InFlight, sum.Consumers+q.Consumers
		if i < limit {
			section.Rows = append(section.Rows, status.Row(q.Config.Name, q.Messages, q.Bytes, q.InFlight, q.Consumers, q.Totals.DeadLettered))
		}
	}
	c := &s.counts
	section.Figures = []status.Figure{
		status.Gauge("serving", status.OneIf(s.Serving()), "1 while this broker serves durable subscriptions."),
		status.Gauge("disk_low", status.OneIf(s.disk.low), "1 while publishes are refused for lack of disk space."),
		status.Gauge("declared", len(queues), "Durable subscriptions."),
		status.Gauge("backlog_messages", sum.Messages, "Messages not yet acknowledged."),
		status.Gauge("backlog_bytes", sum.Bytes, "The size of those messages."),
		status.Gauge("in_flight_messages", sum.InFlight, "Messages that consumers hold."),
		status.Gauge("consumers", sum.Consumers, "Attached consumers."),
		status.Counter("queued", c.queued, "Messages put in a queue, once for each queue."),
		status.Counter("acked", c.steps[ledger.Acknowledge], "Messages acknowledged."),
		status.Counter("retried", c.steps[ledger.Retry], "Failed attempts after which the message stayed."),
		status.Counter("dead_lettered", c.steps[ledger.DeadLetter], "Messages moved to a dead-letter queue."),
		status.Counter("dropped", c.steps[ledger.Drop], "Messages taken by retention or by drop-oldest."),
		status.Counter("refused", c.refused, "Confirmed publishes that were refused."),
		status.Counter("unstored", c.unstored, "Plain publishes kept out of the queues by a schema, the disk or their publisher's overflow."),
		status.Counter("schema_misfits", c.schemaViolations, "Messages that did not fit their topic's schema."),
		status.Counter("schema_unchecked", c.schemaUnchecked, "Messages refused because their check went over a limit or could not be made."),
		status.Counter("failed_pushes", c.failedPushes, "Pushes that failed."),
		status.Counter("disk_failures", c.diskFailures, "Times that storage failed and was reopened."),
	}
	return section
}
