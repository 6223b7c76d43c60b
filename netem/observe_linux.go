package netem

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/scenario"
)

// Observation is one run of a scenario, seen closely enough to calibrate by.
type Observation struct {
	Samples []latency.Sample
	// Publishing is how long each call of the first publisher took.
	Publishing []time.Duration
	// SubscriberCPU holds readings of the CPU time that the subscribers had
	// used together, taken at even intervals from their start to their end.
	SubscriberCPU []time.Duration
}

// CPUInterval is the time between two readings of Observation.SubscriberCPU.
const CPUInterval = 500 * time.Millisecond

// Observe runs a scenario once, with no prediction and no verdict. It needs
// the netns back end, whose hosts are the lab's own children.
func (l *Lab) Observe(ctx context.Context, s *scenario.Scenario) (*Observation, error) {
	var o Observation
	runtime.GC() // Collect before the run, when the hosts do not need the cores.
	err := l.deploy(ctx, s, l.options.Seed, func(d *deployment) error {
		executed := make(chan error)
		go func() { executed <- d.execute(patience{silence: leastSilence}) }()
		ticker := time.NewTicker(CPUInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				o.SubscriberCPU = append(o.SubscriberCPU, cpuTime(d.clientsThat((*labHost).subscribes, true)))
			case err := <-executed:
				if err != nil {
					return err
				}
				o.Samples = d.account().samples
				for _, call := range d.clients[0].logs[0].Streams[0].Sends {
					o.Publishing = append(o.Publishing, time.Duration(call.Returned-call.Called))
				}
				return nil
			}
		}
	})
	if err == nil && len(o.Samples) != s.Expected() {
		err = fmt.Errorf("%d of %d messages arrived", len(o.Samples), s.Expected())
	}
	return &o, err
}

// cpuTime adds up the scheduler's account of each thread. It is zero on a
// kernel that keeps none.
func cpuTime(hosts []*labHost) (total time.Duration) {
	for _, m := range hosts {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", m.node.ID()))
		for _, path := range threads {
			var used time.Duration
			text, _ := os.ReadFile(path) // The thread may have ended.
			if _, err := fmt.Sscan(string(text), &used); err == nil {
				total += used
			}
		}
	}
	return total
}
