package topic

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
)

const benchSubscriptions = 1_000_000

func benchTopic(n int) string {
	return fmt.Sprintf("site%d/device%d/metric%d", n/10_000, n/10%1000, n%10)
}

// benchFilter gives one subscription in ten a wildcard.
func benchFilter(n int) Filter {
	switch n % 20 {
	case 0:
		return Filter{Pattern: fmt.Sprintf("site%d/device%d/#", n/10_000, n/10%1000)}
	case 10:
		return Filter{Pattern: fmt.Sprintf("+/device%d/metric%d", n/10%1000, n/10_000)}
	}
	return Filter{Pattern: benchTopic(n)}
}

func liveBytes() float64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc)
}

func BenchmarkMillionSubscriptions(b *testing.B) {
	before, trie := liveBytes(), NewTrie[int](DefaultLimits())
	for n := range benchSubscriptions {
		mustAdd(b, trie, benchFilter(n), n)
	}
	bytesEach := (liveBytes() - before) / benchSubscriptions

	// Enough different topics that the processor's caches cannot hold them.
	picks := rand.New(rand.NewPCG(1, 2)).Perm(benchSubscriptions)[:1<<17]
	names, patterns := make([]string, len(picks)), make([]Filter, len(picks))
	for i, n := range picks {
		names[i], patterns[i] = benchTopic(n), benchFilter(n)
	}
	b.Run("match", func(b *testing.B) {
		b.ReportAllocs()
		var into []int
		for i := 0; b.Loop(); i = (i + 1) % len(picks) {
			into = trie.Match(names[i], into[:0])
		}
		b.ReportMetric(bytesEach, "B/subscription")
	})
	b.Run("update", func(b *testing.B) {
		for i := 0; b.Loop(); i = (i + 1) % len(picks) {
			trie.Remove(patterns[i], picks[i])
			if err := trie.Add(patterns[i], picks[i]); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkUpdateAmongMembers(b *testing.B) {
	for _, members := range []int{100, 100_000} {
		b.Run(fmt.Sprint(members), func(b *testing.B) {
			trie, filter := NewTrie[int](DefaultLimits()), Filter{Pattern: "a/#"}
			for value := range members {
				mustAdd(b, trie, filter, value)
			}
			for value := 0; b.Loop(); value++ {
				trie.Remove(filter, value)
				if err := trie.Add(filter, value+members); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
