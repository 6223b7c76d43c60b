package netem

import (
	"context"
	"slices"
	"time"

	"example.com/tandem/netem/internal/role"
)

const (
	// settleTime lets the traffic of joining die down before the first message.
	settleTime = 300 * time.Millisecond
	// Talking to the hosts takes cores from them. So the lab leaves them alone until quietPeriod
	// after the last delivery should have come, and from then on asks once in a progressPoll.
	quietPeriod  = 50 * time.Millisecond
	progressPoll = 500 * time.Millisecond
)

// patience is how long the lab waits for a run's deliveries.
type patience struct {
	// slowest is how long the slowest should take.
	slowest time.Duration
	// silence is how long nothing may move, once the schedule is over, before the rest counts as missing.
	silence time.Duration
}

// execute runs the scenario and gathers the hosts' logs.
func (d *deployment) execute(p patience) (err error) {
	if err := d.network.StartWatch(); err != nil {
		return err
	}
	if err := d.join(); err != nil {
		return err
	}
	if err := d.measure(p); err != nil {
		return err
	}
	if err := d.gather(); err != nil {
		return err
	}
	d.frames, err = d.network.StopShaper()
	return err
}

func (h *labHost) subscribes() bool { return len(h.Subscribers) > 0 }
func (h *labHost) publishes() bool  { return len(h.Streams) > 0 }

// clientsThat returns the clients for which a test gives the wanted answer.
func (d *deployment) clientsThat(test func(*labHost) bool, wanted bool) []*labHost {
	return slices.DeleteFunc(slices.Clone(d.clients), func(h *labHost) bool { return test(h) != wanted })
}

// join has the clients subscribe, and then register.
func (d *deployment) join() error {
	if err := d.startSpares(); err != nil {
		return err
	}
	if err := d.each("subscribing", d.clientsThat((*labHost).subscribes, true), d.instruct); err != nil {
		return err
	}
	return d.each("registering", d.clientsThat((*labHost).publishes, true), func(h *labHost) (err error) {
		if !h.subscribes() {
			err = d.instruct(h)
		}
		if err == nil {
			_, err = h.ask(role.Step{Action: role.Register})
		}
		return err
	})
}

// measure lasts from the scenario's time 0 until every delivery is accounted for, or the patience is at an end.
func (d *deployment) measure(p patience) error {
	if _, err := d.network.LongestStall(); err != nil { // This discards the stalls before time 0.
		return err
	}
	lastDue := d.scenario.LastDue()
	d.zero = time.Now().Add(settleTime)
	if err := d.startDrifts(); err != nil {
		return err
	}
	err := d.each("beginning", d.clientsThat((*labHost).publishes, true), func(h *labHost) error {
		_, err := h.ask(role.Step{Action: role.Begin, Zero: d.zero})
		return err
	})
	if err != nil {
		return err
	}
	stopFaults := d.scheduleFaults()
	err = d.await(lastDue, p)
	d.end = time.Now()
	stopFaults()
	if err == nil {
		d.stall, err = d.network.LongestStall()
	}
	return err
}

func (d *deployment) await(lastDue time.Duration, p patience) error {
	busyUntil, expected := lastDue, d.scenario.Expected()
	for _, fault := range d.scenario.Faults {
		busyUntil = max(busyUntil, fault.At+fault.For)
	}
	var before role.Progress
	giveUp := d.zero.Add(busyUntil + p.silence)
	for next := d.zero.Add(lastDue + p.slowest + quietPeriod); sleepUntil(d.ctx, next); next = time.Now().Add(progressPoll) {
		progress, err := d.progress()
		if err != nil || progress.Covered >= expected && progress.Unfinished == 0 {
			return err
		}
		if later := time.Now().Add(p.silence); progress != before && later.After(giveUp) {
			giveUp = later
		}
		before = progress
		if time.Now().After(giveUp) {
			return nil
		}
	}
	return context.Cause(d.ctx)
}

// progress adds up that of the clients. It asks one at a time, which disturbs them least.
func (d *deployment) progress() (total role.Progress, err error) {
	for _, h := range d.clients {
		err = d.with("running", h, func(h *labHost) (err error) {
			var answer role.Answer
			if h.crashes+h.pauses == 0 {
				answer, err = h.ask(role.Step{Action: role.Report})
			}
			total.Covered += h.covered + answer.Progress.Covered
			total.Unfinished += answer.Progress.Unfinished
			return err
		})
		if err != nil {
			break
		}
	}
	return total, err
}

// gather has the clients leave, those that publish first. After faults they may have no
// way to the broker, so then they only hand over their logs.
func (d *deployment) gather() error {
	if len(d.scenario.Faults) > 0 {
		return d.each("handing over its log", d.clients, (*labHost).stop)
	}
	leave := func(h *labHost) error {
		answer, err := h.ask(role.Step{Action: role.Leave})
		h.logs = append(h.logs, answer.Log)
		return err
	}
	if err := d.each("closing", d.clientsThat((*labHost).publishes, true), leave); err != nil {
		return err
	}
	return d.each("unsubscribing", d.clientsThat((*labHost).publishes, false), leave)
}

// sleepUntil reports whether the time came before ctx ended.
func sleepUntil(ctx context.Context, at time.Time) bool {
	select {
	case <-time.After(time.Until(at)):
		return true
	case <-ctx.Done():
		return false
	}
}
