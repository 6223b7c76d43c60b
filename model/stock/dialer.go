package stock

import (
	"time"

	"example.com/tandem/model/machine"
)

// The pause between a tap's dials doubles from the first to the longest.
const (
	firstPause   = 25 * time.Millisecond
	longestPause = 400 * time.Millisecond
)

// dialer keeps a tap connected.
type dialer struct {
	address string
	source  *source // nil between dials
	dialAt  machine.Time
	pause   time.Duration
	// cause is why the last dial or connection ended, until another succeeds.
	cause string
}

func (s *Service) redial(d *dialer) {
	if d.source == nil && !s.broker.Shut() && s.broker.Due(d.dialAt) {
		d.source = s.newSource(s.broker.Dial(machine.Tap, d.address), machine.Tap, d.address)
		d.source.dialer = d
	}
}

func (s *Service) tapOpened(d *dialer) {
	s.broker.Log(machine.Info, "tap connected", "address", d.address)
	d.cause, d.pause = "", 0
}

func (s *Service) tapClosed(d *dialer, cause error) {
	if d.cause == "" && !s.broker.Shut() {
		s.broker.Log(machine.Warn, "tap is down; dialling goes on", "address", d.address, "cause", cause.Error())
	}
	d.source, d.cause = nil, cause.Error()
	d.pause = min(max(2*d.pause, firstPause), longestPause)
	d.dialAt = s.broker.Now.Add(d.pause)
	s.broker.WakeAt(d.dialAt)
}
