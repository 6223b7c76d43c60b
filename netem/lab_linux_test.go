package netem

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/waittest"
	"example.com/tandem/model/message"
	"example.com/tandem/netem/internal/needs"
	"example.com/tandem/netem/internal/verdict"
	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/scenario"
)

const childMarker = "child"

// TestMain lets the test binary be the lab's children.
func TestMain(m *testing.M) {
	waittest.Overlap()
	if len(os.Args) != 3 || os.Args[1] != childMarker {
		os.Exit(m.Run())
	}
	if err := Child(os.Args[2], os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func parse(t *testing.T, format string, arguments ...any) *scenario.Scenario {
	t.Helper()
	s, err := scenario.Parse("test", fmt.Appendf(nil, format, arguments...))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func openLab(t *testing.T, options Options) *Lab {
	t.Helper()
	needs.Backend(t, options.Backend)
	t.Parallel()
	options.ChildArguments, options.Repeats, options.Calibration = []string{childMarker}, 1, calibration.Default()
	// Tests of other packages run meanwhile, and nothing here depends on speed.
	options.KeepPriority = true
	lab, err := Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := lab.Close(); err != nil {
			t.Error(err)
		}
	})
	return lab
}

// runSoundly runs a scenario, and holds it to all that noise cannot change.
func runSoundly(t *testing.T, lab *Lab, s *scenario.Scenario, deliveries int) *Result {
	t.Helper()
	result, err := lab.Run(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	if !result.ChecksPassed() || result.Expected != deliveries || result.Delivered != deliveries {
		t.Errorf("delivered %d of %d, want %d; checks: %+v", result.Delivered, result.Expected, deliveries, result.Checks)
	}
	return result
}

func TestEveryBackendDeliversEverything(t *testing.T) {
	for _, backend := range Backends {
		t.Run(backend, func(t *testing.T) {
			result := runSoundly(t, openLab(t, Options{Backend: backend}), parse(t, `
mode: direct
link: {delay: 4ms, jitter: 1ms}
publishers: [{topic: a, messages: 50, rate: 200/s}]
subscribers: [{filter: a, count: 2}]`), 100)
			if result.Measured.Min < 6000 {
				t.Errorf("the fastest message took %v µs", result.Measured.Min)
			}
		})
	}
}

func TestEveryModeDeliversEverythingDespiteLoss(t *testing.T) {
	for _, mode := range scenario.Modes() {
		t.Run(mode.String(), func(t *testing.T) {
			result := runSoundly(t, openLab(t, Options{Backend: "netns", Shaper: "tap"}), parse(t, `
mode: %s
link: {delay: 2ms, loss: 2%%, rate: 20Mbit}
publishers:
  - {topic: a/paced, messages: 100, rate: 400/s, size: 0}
  - {topic: a/burst, messages: 100, size: 2kB}
subscribers:
  - {filter: [a/+, a/paced], count: 2}
  - {filter: a/b, dialect: prefix}
  - {filter: other}`, mode), 500)
			if result.Runs[0].Frames.Lost == 0 {
				t.Errorf("no frame was lost: %+v", result.Runs[0].Frames)
			}
			checkSaved(t, result)
		})
	}
}

func TestEveryKindOfApplicationRunsInEveryMode(t *testing.T) {
	for _, mode := range scenario.Modes() {
		t.Run(mode.String(), func(t *testing.T) {
			result := runSoundly(t, openLab(t, Options{Backend: "netns"}), parse(t, `
mode: %s
link: {delay: 1ms}
switches: {name: far, link: {delay: 10ms}}
publishers:
  - {host: robot, topic: camera, messages: 10, rate: 50/s, size: 1B..50kB, never-wait: true}
  - {host: robot, topic: pose, messages: 40, rate: 200/s, arrivals: poisson, burst: 4, urgency: 1, expiry: 1m}
  - {host: desk, topic: plan, request: true, timeout: 1m, messages: 20, rate: 100/s}
  - {host: desk, topic: orders, confirm: true, messages: 30}
  - {host: desk, topic: settings, retain: true, messages: 5, rate: 50/s}
subscribers:
  - {host: robot, filter: [plan, settings], reply: 1kB, urgency: 2}
  - {filter: [camera, orders], switch: far, queue-size: 8MiB, stall: 1m}
  - {filter: pose, group: planners, count: 2}
expect: {lost: 0}`, mode), 105)
			camera, plan, orders := result.Topics[0], result.Topics[2], result.Topics[3]
			if camera.Measured.Min < 12_000 || plan.Measured.Min < 4000 || orders.MeasuredConfirmation.Count != 30 || !result.ObjectivesMet {
				t.Errorf("got %s", result.Page().Text())
			}
			checkSaved(t, result)
		})
	}
}

// A busy machine may begin or end a fault late, so this asks only for what no timing can change.
func TestEveryBackendRunsTheFaultsOfProcesses(t *testing.T) {
	for _, backend := range Backends {
		t.Run(backend, func(t *testing.T) {
			result, err := openLab(t, Options{Backend: backend}).Run(t.Context(), parse(t, `
mode: direct
link: {delay: 1ms}
publishers: {topic: a, messages: 300, rate: 100/s}
subscribers: [{name: crashed, filter: a}, {name: paused, filter: a}]
faults:
  - {at: 500ms, kind: crash, host: crashed, for: 1s}
  - {at: 2s, kind: drift, host: [broker, publisher, crashed], by: 20%%}
  - {at: 0, kind: pause, host: paused, for: 2s}`))
			if err != nil {
				t.Fatal(err)
			}
			got, slowest := map[string]int{}, map[string]time.Duration{}
			for _, sample := range result.Runs[0].samples {
				got[sample.Subscriber]++
				slowest[sample.Subscriber] = max(slowest[sample.Subscriber], sample.Latency())
			}
			if !result.ChecksPassed() || got["crashed-1"] >= 300 || got["paused-1"] != 300 || slowest["paused-1"] < 100*time.Millisecond {
				t.Errorf("got %v, at worst after %v; checks: %+v", got, slowest, result.Checks)
			}
		})
	}
}

func TestAClusterConfirmsEverythingThroughACrashAndAPartition(t *testing.T) {
	result, err := openLab(t, Options{Backend: "netns"}).Run(t.Context(), parse(t, `
link: {delay: 1ms}
broker: {count: 3}
publishers: {topic: a, confirm: true, messages: 100, rate: 50/s}
subscribers: {filter: a}
faults:
  - {at: 200ms, kind: crash, host: broker-1, for: 500ms}
  - {at: 1s, kind: partition, host: subscriber, for: 300ms}`))
	if err != nil {
		t.Fatal(err)
	}
	if confirmed := result.Topics[0].MeasuredConfirmation; !result.ChecksPassed() || confirmed == nil || confirmed.Count != 100 {
		t.Errorf("confirmed %+v; checks: %+v", confirmed, result.Checks)
	}
}

func checkSaved(t *testing.T, result *Result) {
	directory := t.TempDir()
	stale := filepath.Join(directory, "samples-2.csv")
	if err := os.WriteFile(stale, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := result.Save(directory); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(stale); err == nil {
		t.Error("the samples of an earlier result are still there")
	}
	text, err := os.ReadFile(filepath.Join(directory, "samples-1.csv"))
	if err != nil {
		t.Fatal(err)
	}
	samples, err := latency.Read("samples", strings.NewReader(string(text)))
	if err != nil || latency.Of(samples).Summary() != result.Measured {
		t.Errorf("the saved samples do not give the printed figures: %v", err)
	}
	if slices.ContainsFunc(samples, func(s latency.Sample) bool { return s.Sent < s.Due }) {
		t.Error("a message was sent before it was due")
	}
}

// A busy machine slows the measurement towards the wrong prediction, so this
// compares the prediction with the least that the links allow.
func TestTheNegativeControlIsAQuarterOff(t *testing.T) {
	s := parse(t, `{mode: direct, link: {delay: 200ms}, publishers: [{topic: a, messages: 5, rate: 20/s}], subscribers: [{filter: a}]}`)
	result := runSoundly(t, openLab(t, Options{Backend: "netns", NegativeControl: true}), s, 5)
	if result.Predicted.Min < 500_000 || result.Predicted.Min > 505_000 || s.Broker.Link.Delay != 200*time.Millisecond {
		t.Errorf("predicted %v µs for links of %v", result.Predicted.Min, s.Broker.Link.Delay)
	}
	if result.Measured.P50 < 450_000 && result.Verdict != verdict.Mismatch {
		t.Errorf("got %+v", result.Judgement)
	}
}

func TestWhatTheLabCannotBuildIsRefusedByName(t *testing.T) {
	for extra, want := range map[string]string{
		"subscribers: [{filter: a, count: 1021}]": "not 1023",
		"subscribers: [{filter: a, count: 1000}]": "not 21 runs",
	} {
		if err := Supports(parse(t, "{publishers: [{topic: a}], %s}", extra), 21); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", extra, err)
		}
	}
}

func TestShippedScenariosCoverEveryKindInEveryMode(t *testing.T) {
	scenarios, err := Shipped()
	if err != nil {
		t.Fatal(err)
	}
	covered := map[string]bool{}
	for _, s := range scenarios {
		if err := Supports(s, 3); err != nil {
			t.Error(err)
		}
		covered[fmt.Sprint(s.Mode, ", ", verdict.ToleranceFor(s).Kind)] = true
	}
	for _, mode := range scenario.Modes() {
		for _, kind := range []string{"no loss", "loss", "burst"} {
			if !covered[fmt.Sprint(mode, ", ", kind)] {
				t.Errorf("no scenario for %s, %s", mode, kind)
			}
		}
	}
}

func TestASweepDoublesUpToItsLargestSize(t *testing.T) {
	scenarios, err := SweepPlan{Modes: []message.Mode{message.Direct}, MostSubscribers: 5, Messages: 10}.Scenarios()
	var got []string
	for _, s := range scenarios {
		got = append(got, fmt.Sprint(patternOf(s), s.Expected()))
	}
	if want := "paced10 paced20 paced40 paced50 burst10 burst20 burst40 burst50"; err != nil || strings.Join(got, " ") != want {
		t.Errorf("got %v, %v", got, err)
	}
}
