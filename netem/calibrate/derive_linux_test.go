package calibrate

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"example.com/tandem/netem"
	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/predict"
	"example.com/tandem/sim/scenario"
)

const us = time.Microsecond

// pretend observes a probe on a simulated machine with known constants.
func pretend(t *testing.T, p *probe, messages int, truth calibration.Calibration) {
	t.Helper()
	p.scenario.Publishers[0].Messages = messages
	result, err := predict.Run(t.Context(), p.scenario, predict.Options{Seed: 5, Calibration: truth, Shared: true, KeepSamples: true})
	if err != nil {
		t.Fatal(err)
	}
	p.seen = &netem.Observation{}
	for _, s := range result.Samples {
		p.seen.Samples = append(p.seen.Samples, latency.Sample{Sequence: uint64(s.Sequence), Due: int64(s.Due), Received: int64(s.Received)})
	}
}

func TestTheConstantsOfAKnownMachineAreFound(t *testing.T) {
	truth := calibration.Calibration{
		Cores: 2, VariationPercent: 10, Wake: 30 * us, Resume: 25 * us, Suspend: 25 * us, Upkeep: 20 * us,
		Read: 2 * us, Write: 2 * us, Segment: 3 * us, PacketOut: 2 * us, PacketIn: 12 * us, Message: 2 * us, KiB: 100, Sync: 3 * time.Millisecond,
		Chill: 400 * us, ChillEvery: 200 * time.Millisecond,
	}
	p := newProbes()
	pretend(t, &p.lone, 100, truth)
	pretend(t, &p.fan, 200, truth)
	pretend(t, &p.bulk, 100, truth)
	pretend(t, &p.wide, 30, truth)
	pretend(t, &p.tiny, 20_000, truth)
	pretend(t, &p.disk, 50, truth)
	p.fan.seen.Publishing = []time.Duration{fanOut * 4 * us}
	p.bulk.seen.Publishing = []time.Duration{3200}
	const perInterval = fanOut * (pace*74*us + 5*400*us) / 2
	p.fan.seen.SubscriberCPU = []time.Duration{0, time.Second, time.Second + perInterval, time.Second + 2*perInterval}

	found := calibration.Default()
	found.Cores = truth.Cores
	if err := p.derive(t.Context(), &found); err != nil {
		t.Fatal(err)
	}
	for i, constant := range truth.Constants()[1:] {
		want, got := *constant.Value, *found.Constants()[i+1].Value
		if (got - want).Abs() > want/3 {
			t.Errorf("%s is %v, want about %v", constant.Key, got, want)
		}
	}
	if found.VariationPercent < 5 || found.VariationPercent > 15 {
		t.Errorf("the variation is %d%%", found.VariationPercent)
	}
}

func TestAFailedProbeIsNamed(t *testing.T) {
	broken := func(context.Context, *scenario.Scenario) (*netem.Observation, error) {
		return nil, errors.New("no network")
	}
	if _, err := Measure(t.Context(), broken, func(string) {}); err == nil || !strings.Contains(err.Error(), "lone messages: no network") {
		t.Errorf("got %v", err)
	}
}
