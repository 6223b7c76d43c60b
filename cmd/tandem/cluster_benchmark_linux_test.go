package main

import (
	"bufio"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"testing"

	"example.com/tandem/impl/client"
)

// BenchmarkLargeMessages confirms ten messages of 16 MiB on three members. It fails at an
// election, and at a member whose peak memory is 256 MiB or more.
func BenchmarkLargeMessages(benchmark *testing.B) {
	const messages, size, memoryLimit = 10, 16 * mebibyte, 256
	for benchmark.Loop() {
		members, all := startMeasuredCluster(benchmark)
		b := members[0]
		term := func() uint64 {
			view, err := client.ClusterStatus(b.Context(), all)
			b.must(err)
			return view.Term
		}
		b.create(client.QueueConfig{Name: "q"})
		before := term()
		b.publishEach(messages, messages, size, nil)
		elections, most := term()-before, 0.0
		for _, member := range members {
			peak := member.kill()
			b.Logf("a member peaked at %.0f MiB", peak)
			most = max(most, peak)
		}
		b.ReportMetric(float64(elections), "elections")
		b.ReportMetric(most, "MiB-memory")
		if elections > 0 || most >= memoryLimit {
			b.Errorf("%d elections were held, and a member took %.0f MiB", elections, most)
		}
	}
}

// startMeasuredCluster returns three members with default settings, and their addresses.
func startMeasuredCluster(benchmark *testing.B) (members []measuredBroker, all string) {
	names := []string{"a", "b", "c"}
	addresses, pairs := placeMembers(benchmark, names)
	all = strings.Join(addresses, ",")
	for _, name := range names {
		b := measuredBroker{B: benchmark}
		binary, err := os.Executable()
		b.must(err)
		b.command = exec.CommandContext(b.Context(), binary, "broker", "--name", name, "--data", b.TempDir(), "--cluster", strings.Join(pairs, ","), "--bootstrap")
		b.command.Env = append(os.Environ(), "TANDEM_TEST_MAIN=1")
		stderr, err := b.command.StderrPipe()
		b.must(err)
		b.must(b.command.Start())
		for lines := bufio.NewScanner(stderr); lines.Scan() && !strings.HasPrefix(lines.Text(), "ready"); {
		}
		members = append(members, b)
	}
	for i := range members {
		var err error
		members[i].client, err = client.Connect(benchmark.Context(), all, client.WithLogger(slog.New(slog.DiscardHandler)))
		members[i].must(err)
	}
	return members, all
}
