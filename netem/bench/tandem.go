package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

// TandemRig returns a rig for a worker command that knows its broker. Its topics
// are new, so that measurements do not receive one another's messages.
func TandemRig(worker []string) Rig {
	base := fmt.Sprintf("bench/%08x", rand.Uint32())
	return Rig{Worker: worker, Forth: Path{base + "/forth", base + "/forth"}, Back: Path{base + "/back", base + "/back"}}
}

// Summary is a broker's rate and latencies over several repeats.
type Summary struct {
	Lost         int64  `json:"lost"`
	PerSecond    Spread `json:"deliveries_per_second"`
	PacedP50     Spread `json:"paced_p50_us"`
	PacedP99     Spread `json:"paced_p99_us"`
	RoundTripP50 Spread `json:"round_trip_p50_us"`
	RoundTripP99 Spread `json:"round_trip_p99_us"`
}

// Summarize measures a broker. Each repeat sends flat out, then at the load's rate,
// and then makes round trips. Progress is told each repeat's number, from 1.
func Summarize(ctx context.Context, worker []string, load Load, repeats int, progress func(repeat int)) (s Summary, err error) {
	flatOut := load
	flatOut.Rate = 0
	measure := func(run func(Rig, context.Context, Load) (Sample, error), load Load) (sample Sample) {
		if err == nil {
			sample, err = run(TandemRig(worker), ctx, load)
			s.Lost += sample.Lost
		}
		return sample
	}
	var rates []float64
	var latencies [4][]float64
	for repeat := 1; repeat <= repeats && err == nil; repeat++ {
		progress(repeat)
		rates = append(rates, measure(Rig.Stream, flatOut).PerSecond)
		paced, roundTrip := measure(Rig.Stream, load), measure(Rig.RoundTrip, flatOut)
		for i, latency := range []time.Duration{paced.P50, paced.P99, roundTrip.P50, roundTrip.P99} {
			latencies[i] = append(latencies[i], float64(latency)/float64(time.Microsecond))
		}
	}
	s.PerSecond, s.PacedP50, s.PacedP99 = SpreadOf(rates), SpreadOf(latencies[0]), SpreadOf(latencies[1])
	s.RoundTripP50, s.RoundTripP99 = SpreadOf(latencies[2]), SpreadOf(latencies[3])
	return s, err
}
