//go:build unix

package soak

import (
	"flag"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
)

var (
	duration = flag.Duration("duration", 4*time.Second, "how long to publish")
	clients  = flag.Int("clients", 40, "how many clients stay throughout")
	modeName = flag.String("mode", "direct", "the broker's mode")
)

const (
	// workers is the processes that share the clients. The even ones get frozen.
	workers = 10
	// groupSize is the clients to a topic, and publishersPerGroup how many of them publish.
	groupSize, publishersPerGroup = 20, 2
	// heartbeat is slow enough for a thousand clients to share a small machine.
	heartbeat = 2 * time.Second
	// longestFreeze is well past the lease, so that some peers expire and return.
	longestFreeze = 10 * heartbeat

	// round is the time between samples of memory. Each has one freeze.
	round = 25 * time.Second
	// judgedFrom is the shortest run in which memory has time to settle.
	judgedFrom = 5 * time.Minute
	// allowedGrowth is from the second quarter of the run to the last.
	allowedGrowth = 1.10
)

func TestSoak(t *testing.T) {
	var mode broker.Mode
	if err := mode.UnmarshalText([]byte(*modeName)); err != nil {
		t.Fatal(err)
	}
	server := start(t, "broker")
	address := server.call(order{Do: serve, Mode: mode}).Address
	var crew []*child
	for range workers {
		crew = append(crew, start(t, "worker"))
	}
	callAll(crew, order{Do: join, Address: address, Clients: *clients})
	t.Log("all have subscribed")
	callAll(crew, order{Do: publish})
	brokerMemory, clientMemory, freezes := disturb(t, server, crew)

	sent, visits := map[string]uint64{}, 0
	for _, stopped := range callAll(crew, order{Do: stop}) {
		visits += stopped.Visits
		for topic, count := range stopped.Sent {
			sent[topic] += count
		}
	}
	t.Log("all have stopped publishing")
	var total account
	for _, settled := range callAll(crew, order{Do: settle, Sent: sent}) {
		total.Delivered += settled.Delivered
		total.Lost += settled.Lost
		total.Expected += settled.Expected
	}
	t.Logf("%s mode, %d clients, %v, %d freezes, %d visits: sent %d = delivered %d + gaps %d",
		mode, *clients, *duration, freezes, visits, total.Expected, total.Delivered, total.Lost)
	if total.Delivered == 0 || visits == 0 || *duration >= judgedFrom && total.Lost == 0 {
		t.Error("the run was too tame to show anything")
	}
	judge(t, "broker", brokerMemory)
	judge(t, "clients", clientMemory)
}

// disturb freezes one worker after another, and takes samples of memory in between.
func disturb(t *testing.T, server *child, crew []*child) (brokerMemory, clientMemory []memory, freezes int) {
	began := time.Now()
	for time.Since(began) < *duration {
		pause := min(*duration/2, round)
		victim, frozen := crew[2*rand.IntN(workers/2)], rand.N(min(pause, longestFreeze))
		victim.signal(syscall.SIGSTOP)
		time.Sleep(frozen)
		victim.signal(syscall.SIGCONT)
		time.Sleep(pause - frozen)
		freezes++

		var sum memory
		for _, sample := range callAll(crew, order{Do: measure}) {
			sum.HeapBytes += sample.HeapBytes
			sum.Goroutines += sample.Goroutines
		}
		own := server.call(order{Do: measure}).memory
		brokerMemory, clientMemory = append(brokerMemory, own), append(clientMemory, sum)
		t.Logf("%4.0f s: broker %+v, clients %+v", time.Since(began).Seconds(), own, sum)
	}
	return brokerMemory, clientMemory, freezes
}

func judge(t *testing.T, who string, series []memory) {
	if *duration < judgedFrom {
		return
	}
	for name, of := range map[string]func(memory) float64{
		"heap bytes": func(m memory) float64 { return float64(m.HeapBytes) },
		"goroutines": func(m memory) float64 { return float64(m.Goroutines) },
	} {
		median := func(part []memory) float64 {
			var values []float64
			for _, m := range part {
				values = append(values, of(m))
			}
			slices.Sort(values)
			return values[len(values)/2]
		}
		early, late := median(series[len(series)/4:len(series)/2]), median(series[3*len(series)/4:])
		t.Logf("%s of the %s: %.0f in the second quarter, %.0f in the last", name, who, early, late)
		if late > allowedGrowth*early {
			t.Errorf("%s of the %s grew", name, who)
		}
	}
}
