package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"example.com/tandem/netem/bench"
)

// idleTime lets a few heartbeats pass before memory is read.
const idleTime = 3 * time.Second

// idleRow reads a server's resident memory while each client has one
// subscription of its own and nothing to say.
func idleRow() *row {
	contend := func(name string, start func(*trial) string) *contender {
		return &contender{name: name, run: func(t *trial) ([]float64, int64, error) {
			address := start(t)
			if t.err != nil {
				return nil, 0, t.err
			}
			clients, err := bench.Start(t.ctx, []string{t.driver, "idle", name, address})
			if err != nil {
				return nil, 0, err
			}
			defer clients.Stop()
			if err := clients.Await("ready"); err != nil {
				return nil, 0, err
			}
			time.Sleep(idleTime)
			resident, err := residentMiB(t.servers[0].Process.Pid)
			return []float64{resident}, 0, err
		}}
	}
	return &row{
		name: "10,000 idle clients", figures: []figure{{"MiB resident", 1, true}},
		contenders: []*contender{
			contend("Tandem", func(t *trial) string { return t.startTandem() }),
			contend("NATS", (*trial).startNATS),
		},
	}
}

func residentMiB(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	var kib float64
	_, rest, _ := strings.Cut(string(status), "VmRSS:")
	_, err = fmt.Sscan(rest, &kib)
	return kib / 1024, err
}
