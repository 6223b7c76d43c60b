package queue

import (
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/wire"
)

// DiskStalled says that the disk has stopped answering. New sessions are refused with the
// cause until DiskResumed.
//
// With giveWay the service also drops its state and stops its log, so that another broker
// can take over. A broker that nobody can replace keeps its state, since dropping it would
// lose transient messages and exclusive queues for nothing.
func (s *Service) DiskStalled(cause error, giveWay bool) {
	s.disk.stall = durable.Refuse(fmt.Errorf("%w: %w", durable.ErrUnavailable, cause))
	if giveWay && s.disk.phase == loaded {
		s.drop(stalled)
	}
}

// DiskResumed undoes DiskStalled.
func (s *Service) DiskResumed() {
	s.disk.stall = wire.Refusal{}
	if s.disk.phase == stalled {
		s.load()
	}
}

// trouble returns why new sessions are refused, if that has lasted.
func (d *disk) trouble() wire.Refusal {
	if d.stall.Code != 0 {
		return d.stall
	}
	return d.refusal
}
