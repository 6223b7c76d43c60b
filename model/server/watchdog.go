package server

import (
	"fmt"
	"time"

	"example.com/tandem/model/machine"
)

// DefaultDiskTimeout is the usual Config.DiskTimeout of a broker that has a disk.
const DefaultDiskTimeout = 5 * time.Second

// checksPerTimeout is how often the watchdog looks at the disk within one DiskTimeout.
const checksPerTimeout = 5

// diskWatchdog finds a disk that has stopped answering. It does so no sooner than the
// timeout after the last answer, and no later than one check after that. It counts checks
// and not time, so that a process which was itself paused does not blame its disk.
type diskWatchdog struct {
	*machine.Env
	server  *Server
	checkAt machine.Time
	// pending counts the requests in progress, and unanswered the checks that have found
	// one since the last answer.
	pending, unanswered int
	stalled             bool
}

func (w *diskWatchdog) start(s *Server) {
	w.server, w.Env = s, s.env.NewPart(w)
	if s.config.Disk && s.config.DiskTimeout > 0 {
		w.WakeAt(w.Now)
	}
}

// Tick implements machine.Part.
func (w *diskWatchdog) Tick() {
	if !w.Due(w.checkAt) {
		return
	}
	s := w.server
	w.checkAt = w.Now.Add(s.config.DiskTimeout / checksPerTimeout)
	w.WakeAt(w.checkAt)
	if w.pending == 0 {
		// An idle broker must not learn from its next publish that the disk is gone.
		w.AskDisk(&machine.DiskRequest{Op: machine.DiskWrite}, nil)
	}
	w.unanswered++
	if w.unanswered <= checksPerTimeout || w.stalled {
		return
	}
	w.Cover("server.disk-stalled")
	w.stalled = true
	cause := fmt.Errorf("the disk has not answered for %v", s.config.DiskTimeout)
	giveWay := s.member != nil && s.member.Replaceable()
	if giveWay {
		w.Log(machine.Warn, "the disk is stuck: this member takes no part until it answers", "cause", cause.Error())
	} else {
		w.Log(machine.Warn, "the disk is stuck: durable subscriptions wait until it answers", "cause", cause.Error())
	}
	s.queues.DiskStalled(cause, giveWay)
}

// answered follows each result. Only one that came in time ends a stall, so that a disk
// which takes too long over every request stays out of service.
func (w *diskWatchdog) answered() {
	if w.stalled && w.unanswered <= checksPerTimeout {
		w.stalled = false
		w.Log(machine.Info, "the disk answers again")
		w.server.queues.DiskResumed()
	}
	w.pending, w.unanswered = w.pending-1, 0
}
