package verdict

import (
	"math"
	"testing"

	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/scenario"
)

// shaped returns 100 latencies: 95 at body and 5 at tail.
func shaped(body, tail float64) latency.Distribution {
	d := make(latency.Distribution, 100)
	for i := range d {
		d[i] = body
		if i >= 95 {
			d[i] = tail
		}
	}
	return d
}

func one(seed latency.Distribution) Prediction {
	return Prediction{Seeds: []latency.Distribution{seed}, Expected: 100}
}

func TestVerdicts(t *testing.T) {
	type runs = []latency.Distribution
	quiet := runs{shaped(10_000, 20_000), shaped(10_000, 20_000)}
	noisyTail := runs{shaped(10_000, 20_000), shaped(10_000, 40_000)}
	for name, c := range map[string]struct {
		predicted latency.Distribution
		runs      runs
		tolerance Tolerance
		want      Verdict
	}{
		"at the edge":              {shaped(10_500, 17_000), quiet, steady, Match},
		"body just over":           {shaped(10_501, 20_000), quiet, steady, Mismatch},
		"tail just under":          {shaped(10_000, 16_999), quiet, steady, Mismatch},
		"short times get a floor":  {shaped(275, 600), runs{shaped(200, 300)}, steady, Match},
		"over the floor":           {shaped(276, 600), runs{shaped(200, 300)}, steady, Mismatch},
		"over the tail's floor":    {shaped(275, 601), runs{shaped(200, 300)}, steady, Mismatch},
		"beyond the noise":         {shaped(10_000, 70_000), noisyTail, steady, Mismatch},
		"loss":                     {shaped(11_000, 26_000), quiet, lossy, Match},
		"loss, over":               {shaped(11_001, 26_000), quiet, lossy, Mismatch},
		"burst":                    {shaped(11_500, 25_000), quiet, burst, Match},
		"burst, over":              {shaped(11_500, 25_001), quiet, burst, Mismatch},
		"noise hides a good guess": {shaped(10_000, 40_000), noisyTail, steady, Inconclusive},
		"noise excuses no other":   {shaped(12_500, 40_000), noisyTail, steady, Mismatch},
		"nothing delivered":        {shaped(10_000, 20_000), runs{nil, nil}, steady, Mismatch},
	} {
		if got := Judge(one(c.predicted), c.runs, c.tolerance); got.Verdict != c.want {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}

func TestAnErrorBeyondTheToleranceNamesItsExcuse(t *testing.T) {
	tails := func(values ...float64) (all []latency.Distribution) {
		for _, tail := range values {
			all = append(all, shaped(10_000, tail))
		}
		return all
	}
	ranged := Prediction{Seeds: tails(20_000, 50_000, 90_000), IsRange: true, Expected: 100}
	for name, c := range map[string]struct {
		prediction Prediction
		runs       []latency.Distribution
		want       Verdict
		excuse     Excuse
	}{
		"most runs in the range": {ranged, tails(19_000, 21_000, 22_000), Match, InRange},
		"most runs below it":     {ranged, tails(18_000, 19_000, 21_000), Mismatch, ""},
		"near enough":            {ranged, tails(91_000, 92_000, 93_000), Match, ""},
		"noise":                  {one(shaped(10_000, 20_000)), tails(20_000, 40_000), Inconclusive, Noise},
	} {
		if j := Judge(c.prediction, c.runs, lossy); j.Verdict != c.want || j.Quantiles[2].Excuse != c.excuse {
			t.Errorf("%s: got %+v", name, j)
		}
	}
}

func TestTheRightLatencyOfTooFewDeliveriesIsAMismatch(t *testing.T) {
	flat := shaped(10_000, 10_000)
	for delivered, want := range map[int]Verdict{95: Match, 94: Mismatch} {
		if j := Judge(one(flat), []latency.Distribution{flat[:delivered]}, steady); j.Verdict != want {
			t.Errorf("%d of 100: got %+v", delivered, j)
		}
	}
}

func TestDistances(t *testing.T) {
	j := Judge(one(latency.Distribution{1, 2, 3, 4}), []latency.Distribution{{3, 4, 5, 6}, {3, 4, 5, 6}}, steady)
	if j.Distance.KolmogorovSmirnov != 0.5 || math.Abs(j.Distance.Wasserstein-2) > 1e-9 || j.BetweenRuns != (Distance{}) {
		t.Errorf("got %+v", j)
	}
}

func TestDistancesOfLargeDistributionsCountTheirTails(t *testing.T) {
	flat, tailed := make(latency.Distribution, 1_000_000), make(latency.Distribution, 1_000_000)
	tailed[len(tailed)-1] = 3_000_000
	if got := distance(flat, tailed).Wasserstein; math.Abs(got-3) > 1e-6 {
		t.Errorf("got %v, want 3", got)
	}
}

func TestTheScenarioPicksTheTolerance(t *testing.T) {
	for file, want := range map[string]Tolerance{
		"{publishers: [{topic: a, rate: 5}], subscribers: [{filter: a}]}":                                    steady,
		"{publishers: [{topic: a, rate: 5}], subscribers: [{filter: a, link: {loss: 1%}}]}":                  lossy,
		"{switches: {name: b, link: {loss: 1%}}, publishers: {topic: a, rate: 5}, subscribers: {filter: a}}": lossy,
		"{publishers: [{topic: a}], subscribers: [{filter: a}]}":                                             burst,
		"{link: {loss: 1%}, publishers: [{topic: a}], subscribers: [{filter: a}]}":                           lossyBurst,
	} {
		s, err := scenario.Parse("test", []byte(file))
		if err != nil {
			t.Fatal(err)
		}
		if got := ToleranceFor(s); got != want {
			t.Errorf("%s: got %v", file, got)
		}
	}
}
