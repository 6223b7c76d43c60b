package main

import "testing"

func TestOnlyAHeapThatIsCheapToCollectGrowsByLess(t *testing.T) {
	for _, c := range []struct {
		live, scanned uint64
		want          int
	}{{0, 0, 100}, {20 << 20, 1 << 20, 100}, {128 << 20, 4 << 20, 25}, {4 << 30, 4 << 20, 10}, {4 << 30, 2 << 30, 100}} {
		if got := gcPercent(c.live, c.scanned); got != c.want {
			t.Errorf("a heap of %d bytes, of which %d are scanned, may grow by %d%%, want %d%%", c.live, c.scanned, got, c.want)
		}
	}
}

func TestOnlyAQuietBrokerWithMuchToSpareReleasesMemory(t *testing.T) {
	const mib = 1 << 20
	if !worthReleasing(0, 200*mib, 300*mib) || worthReleasing(10*mib, 200*mib, 300*mib) || worthReleasing(0, 200*mib, 220*mib) || worthReleasing(0, mib, 10*mib) {
		t.Error("memory is released at the wrong times")
	}
}
