package forecast

import (
	"strings"
	"testing"

	"example.com/tandem/sim/predict"
	"example.com/tandem/sim/scenario"
)

func forecastOf(t *testing.T, options Options, text string) *Forecast {
	t.Helper()
	s, err := scenario.Parse("test", []byte("{"+text+"}"))
	if err != nil {
		t.Fatal(err)
	}
	options.Explain = true
	f, err := Make(t.Context(), s, options)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

const lossy = "link: {delay: 5ms, loss: 1%}, publishers: {topic: t, messages: 100, rate: 100/s, arrivals: poisson}, subscribers: {filter: t}"

func TestUnderLossAPredictionIsARangeThatHoldsEachSeed(t *testing.T) {
	answer := forecastOf(t, Options{}, lossy).Answer()
	within := answer.Topics[0].Range
	if within.Seeds != mostSeeds || within.P99[0] >= within.P99[1] {
		t.Fatalf("got %+v", within)
	}
	least, most := within.P99[1], within.P99[0]
	for seed := range uint64(mostSeeds) {
		alone := forecastOf(t, Options{Options: predict.Options{Seed: seed}, Seeds: 1}, lossy).Answer().Predicted.P99
		least, most = min(least, alone), max(most, alone)
	}
	if within.P99 != [2]float64{least, most} {
		t.Errorf("the range is %v, and the seeds alone give %v to %v", within.P99, least, most)
	}
	if steady := forecastOf(t, Options{}, strings.Replace(lossy, "1%", "0", 1)).Answer(); steady.Seeds != 1 || steady.Topics[0].Range != nil {
		t.Errorf("with no loss: %+v", steady)
	}
}

func TestHeadroomIsWhereTheLinkFills(t *testing.T) {
	// A message is 1,100 bytes on the wire, so the link carries about 1,140 a second.
	const network = "link: {delay: 1ms}, subscribers: {filter: t, link: {rate: 10Mbit}}, publishers: {topic: t, messages: 1000, size: 1000B, "
	for _, c := range []struct {
		rest, limit string
		low, high   float64
	}{
		{"rate: 200/s}, expect: {p99: 10ms}", "misses its objective for p99", 5.4, 6},
		{"rate: 2000/s}, expect: {p99: 10ms}", "the rates must fall", 0.54, 0.6},
		{"rate: 200/s}", "still growing", 5.4, 6},
		{"rate: 200/s}, expect: {p99: 1ms}", "none, however slowly", 0, 0},
		{"rate: 200/s}, expect: {lost: 0}", "at least 1024 times", widestFactor, widestFactor},
	} {
		h, err := forecastOf(t, Options{}, network+c.rest).Headroom(t.Context(), func(float64) {})
		if err != nil {
			t.Fatal(err)
		}
		if h.Factor < c.low || h.Factor > c.high || !strings.Contains(h.String(), c.limit) {
			t.Errorf("%s: got %s", c.rest, h)
		}
		if c.low < c.high && (h.FailsAt > h.Factor*(1+precision) || !strings.Contains(h.Bottleneck, "core to subscriber-1")) {
			t.Errorf("%s: got %+v", c.rest, *h)
		}
	}
}
