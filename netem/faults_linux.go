package netem

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"example.com/tandem/netem/internal/role"
	"example.com/tandem/sim/scenario"
)

// startSpares starts the processes that will follow crashes. A container takes too long to do that on time.
func (d *deployment) startSpares() error {
	for _, fault := range d.scenario.Faults {
		if fault.Kind != scenario.Crash || fault.For == 0 {
			continue
		}
		for _, i := range fault.Hosts {
			spare, err := d.network.AddProcess(d.hosts[i].node)
			if err != nil {
				return err
			}
			d.hosts[i].spares = append(d.hosts[i].spares, spare)
		}
	}
	return nil
}

// driftsOf returns a host's drifts that begin at a time in the scenario or later.
func (d *deployment) driftsOf(h *labHost, from time.Duration) []scenario.Fault {
	return slices.DeleteFunc(slices.Clone(d.scenario.Faults), func(fault scenario.Fault) bool {
		return fault.Kind != scenario.Drift || fault.At < from || !slices.Contains(fault.Hosts, slices.Index(d.hosts, h))
	})
}

// startDrifts tells the processes that have drifts when time 0 is. They keep to the times by themselves.
func (d *deployment) startDrifts() error {
	drifting := slices.DeleteFunc(slices.Clone(d.hosts), func(h *labHost) bool { return len(d.driftsOf(h, 0)) == 0 })
	return d.each("starting drifts", drifting, func(h *labHost) error {
		_, err := h.ask(role.Step{Action: role.Drift, Zero: d.zero})
		return err
	})
}

// scheduleFaults begins and ends each fault at its time, until stop is called. Faults in force then stay so.
func (d *deployment) scheduleFaults() (stop func()) {
	ctx, cancel := context.WithCancel(d.ctx)
	var running sync.WaitGroup
	for _, fault := range d.scenario.Faults {
		running.Go(func() {
			if !sleepUntil(ctx, d.zero.Add(fault.At)) {
				return
			}
			end, err := d.begin(fault)
			if err == nil && fault.For > 0 && sleepUntil(ctx, d.zero.Add(fault.At+fault.For)) {
				err = end()
			}
			if err != nil {
				d.abort(fmt.Errorf("the %s at %v: %w", fault.Kind, fault.At, err))
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// begin begins a fault, and returns the function that ends it.
func (d *deployment) begin(fault scenario.Fault) (end func() error, err error) {
	var begin func(*labHost) (end func() error, err error)
	switch fault.Kind {
	case scenario.Crash:
		begin = d.crash
	case scenario.Pause:
		begin = pause
	case scenario.Drift: // See startDrifts.
		return func() error { return nil }, nil
	default:
		return d.network.Begin(fault)
	}
	var hosts []*labHost
	for _, i := range fault.Hosts {
		hosts = append(hosts, d.hosts[i])
	}
	var ends sync.Map
	err = d.each("beginning a "+string(fault.Kind), hosts, func(h *labHost) error {
		end, err := begin(h)
		ends.Store(h, end)
		return err
	})
	return func() error {
		return d.each("ending a "+string(fault.Kind), hosts, func(h *labHost) error {
			end, _ := ends.Load(h)
			return end.(func() error)()
		})
	}, err
}

// crash kills a host's process. The next one starts when the last of the crashes that overlap has ended.
func (d *deployment) crash(h *labHost) (end func() error, err error) {
	if h.crashes == 0 {
		err = errors.Join(h.stop(), h.node.Signal(unix.SIGKILL))
		h.pauses = 0
	}
	h.crashes++
	return func() error {
		h.crashes--
		if h.crashes > 0 {
			return nil
		}
		h.node.Wait() // A broker's port and data directory must be free.
		h.node, h.spares = h.spares[0], h.spares[1:]
		return d.instruct(h)
	}, err
}

// stop takes the log of a client's process, which does no more work afterwards.
func (h *labHost) stop() error {
	if h.crashes > 0 || h.IsBroker() {
		return nil
	}
	if err := h.node.Signal(unix.SIGCONT); err != nil {
		return err
	}
	answer, err := h.ask(role.Step{Action: role.Stop})
	h.logs, h.covered = append(h.logs, answer.Log), h.covered+answer.Progress.Covered
	return err
}

// pause stops a host's process. It does nothing to one that has crashed, or to the one that follows.
func pause(h *labHost) (end func() error, err error) {
	node := h.node
	change := func(by int) error {
		if h.node != node || h.crashes > 0 {
			return nil
		}
		h.pauses += by
		if h.pauses > 0 {
			return node.Signal(unix.SIGSTOP)
		}
		return node.Signal(unix.SIGCONT)
	}
	return func() error { return change(-1) }, change(1)
}
