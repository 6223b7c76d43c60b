package queue

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// never is a time that does not come.
const never = ledger.WallTime(durable.Forever)

// schedule is the leader's side of a queue's delayed messages. It knows only when to look.
type schedule struct {
	backlog *backlog
	// due is no later than any of them is due, apart from those that are being released.
	due ledger.WallTime
	// releasing is set from a read of the schedule's area until its messages are safely queued.
	releasing bool
	area      uint64
}

// noteDelayed follows a command as soon as it is applied. The next read of a schedule will
// see its messages, and must not begin after them.
func (s *Service) noteDelayed(arrivals []ledger.Arrival) {
	for _, arrival := range arrivals {
		if b := s.backlogs.Get(arrival.Queue); b != nil {
			b.schedule.due = min(b.schedule.due, arrival.Message.Queued)
			b.markDirty()
		}
	}
}

func (d *schedule) releaseIfDue() {
	b := d.backlog
	switch s := b.service; {
	case d.releasing || d.due == never:
	case d.due > s.wallNow():
		b.alarmAt(d.due)
	default:
		pairs := s.shareOf(busyReadAhead, s.backlogs.Len()).Messages
		s.read(b.queue.ScheduleSpan(d.due), int(pairs), pageBytes, d)
		s.preparing++
		d.due, d.releasing, d.area = never, true, b.queue.ScheduleArea()
	}
}

func (d *schedule) take(page *ledger.Page, more bool) error {
	s := d.backlog.service
	command := &ledger.Command{Kind: ledger.Release, Queue: d.backlog.queue.ID, Area: d.area}
	for len(page.Pairs) > 0 {
		item, err := page.Next()
		if err != nil {
			return err
		}
		due := item.Message.Queued
		if due > s.wallNow() || more && len(page.Pairs) == 0 {
			d.due = min(d.due, due)
		}
		if due > s.wallNow() {
			break
		}
		command.Labels = append(command.Labels, item.Message)
	}
	if len(command.Labels) == 0 {
		d.safe(nil)
		return nil
	}
	s.Cover("queue.released")
	s.propose(&proposal{mustSync: true, then: d}, command)
	return nil
}

func (d *schedule) safe(*ledger.Outcome) {
	d.releasing = false
	d.backlog.service.preparing--
	d.backlog.markDirty()
}
