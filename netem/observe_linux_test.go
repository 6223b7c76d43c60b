package netem

import (
	"os"
	"slices"
	"testing"
)

func TestObserveSeesEveryCallAndTheCPU(t *testing.T) {
	lab := openLab(t, Options{Backend: Backends[0], Shaper: Shapers[0]})
	seen, err := lab.Observe(t.Context(), parse(t, "{link: {delay: 1ms}, publishers: {topic: a, messages: 50, rate: 50/s}, subscribers: {filter: a, count: 2}}"))
	if err != nil {
		t.Fatal(err)
	}
	if len(seen.Samples) != 100 || len(seen.Publishing) != 50 || len(seen.SubscriberCPU) == 0 {
		t.Fatalf("saw %d samples, %d calls and %d readings", len(seen.Samples), len(seen.Publishing), len(seen.SubscriberCPU))
	}
	if _, err := os.Stat("/proc/self/schedstat"); err == nil && slices.Max(seen.SubscriberCPU) <= 0 {
		t.Errorf("the subscribers used no CPU time: %v", seen.SubscriberCPU)
	}
}
