package queue

import (
	"cmp"
	"slices"
	"strconv"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/status"
)

// hiddenEndpoint stands for a push endpoint, which may hold a secret, before
// anybody but an admin.
const hiddenEndpoint = "(hidden)"

// counts are totals since the broker started; figures says what each means.
type counts struct {
	queued, refused, unstored, misfits, failedPushes, diskFailures int64
	steps                                                          [ledger.Redrive + 1]int64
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
		if c.state == attached {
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

// Health returns why durable calls are being refused, or nil. A low disk is not
// ill health: consumers must still be sent here to free it.
func (s *Service) Health() error { return durable.Err(s.disk.refusal) }

// Section is the service's part of the broker's status and metrics.
func (s *Service) Section(grant access.Grant, limit int) status.Section {
	section := status.Section{Name: "queues", Columns: []string{"QUEUE", "MESSAGES", "BYTES", "IN FLIGHT", "CONSUMERS", "DEAD-LETTERED"}}
	var queues []durable.QueueInfo
	var sum durable.QueueInfo
	if s.ledger != nil {
		for _, q := range s.visibleQueues(grant) {
			queues = append(queues, q)
			sum.Messages, sum.Bytes = sum.Messages+q.Messages, sum.Bytes+q.Bytes
			sum.InFlight, sum.Consumers = sum.InFlight+q.InFlight, sum.Consumers+q.Consumers
		}
	}
	slices.SortFunc(queues, func(a, b durable.QueueInfo) int {
		return cmp.Or(cmp.Compare(b.Messages, a.Messages), cmp.Compare(a.Config.Name, b.Config.Name))
	})
	for _, q := range queues[:min(len(queues), limit)] {
		row := []status.Text{status.Text(q.Config.Name)}
		for _, n := range []int64{q.Messages, q.Bytes, q.InFlight, q.Consumers, q.Totals.DeadLettered} {
			row = append(row, status.Text(strconv.FormatInt(n, 10)))
		}
		section.Rows = append(section.Rows, row)
	}
	gauge := func(name, help string, value int64) {
		section.Figures = append(section.Figures, status.Figure{Name: name, Help: help, Value: float64(value)})
	}
	gauge("serving", "1 while this broker serves durable subscriptions.", oneIf(s.Serving()))
	gauge("disk_low", "1 while publishes are refused for lack of disk space.", oneIf(s.disk.low))
	gauge("declared", "Durable subscriptions.", int64(len(queues)))
	gauge("backlog_messages", "Messages not yet acknowledged.", sum.Messages)
	gauge("backlog_bytes", "The size of those messages.", sum.Bytes)
	gauge("in_flight_messages", "Messages that consumers hold.", sum.InFlight)
	gauge("consumers", "Attached consumers.", sum.Consumers)
	section.Figures = append(section.Figures, s.counts.figures()...)
	return section
}

func (c *counts) figures() []status.Figure {
	counter := func(name, help string, value int64) status.Figure {
		return status.Figure{Name: name, Help: help, Value: float64(value), Counter: true}
	}
	return []status.Figure{
		counter("queued", "Messages put in a queue, once for each queue.", c.queued),
		counter("acked", "Messages acknowledged.", c.steps[ledger.Acknowledge]),
		counter("retried", "Failed attempts after which the message stayed.", c.steps[ledger.Retry]),
		counter("dead_lettered", "Messages moved to a dead-letter queue.", c.steps[ledger.DeadLetter]),
		counter("dropped", "Messages taken by retention or by drop-oldest.", c.steps[ledger.Drop]),
		counter("refused", "Confirmed publishes that were refused.", c.refused),
		counter("unstored", "Plain publishes kept out of the queues by a schema, the disk or their publisher's overflow.", c.unstored),
		counter("schema_misfits", "Messages that did not fit their topic's schema.", c.misfits),
		counter("failed_pushes", "Pushes that failed.", c.failedPushes),
		counter("disk_failures", "Times that storage failed and was reopened.", c.diskFailures),
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
