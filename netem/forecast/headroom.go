package forecast

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"example.com/tandem/netem/internal/report"
	"example.com/tandem/sim/predict"
	"example.com/tandem/sim/scenario"
)

// The search goes from 1/widestFactor to widestFactor times the file's rates, and ends
// when a factor that passes is within a share of precision of one that fails.
const (
	widestFactor = 1024
	precision    = 0.03
)

// ErrNoRate is why a scenario has no headroom to find.
var ErrNoRate = errors.New("every publisher sends flat out, so there is no rate to raise; give one a rate, such as rate: 100/s")

// Headroom is how far a scenario's rates can rise.
type Headroom struct {
	// Factor is the largest multiple of the rates that was found to pass, or 0 if none does.
	Factor float64 `json:"factor"`
	// FailsAt is the least multiple above that which was found to fail, or 0 if none does.
	FailsAt float64 `json:"fails_at,omitempty"`
	// Limit is a sentence on what goes wrong there, and Bottleneck is that topic's.
	Limit      string `json:"limit,omitempty"`
	Bottleneck string `json:"bottleneck,omitempty"`
	// Growing names a topic whose backlog already grows at Factor, so that a longer run would fail sooner.
	Growing string `json:"growing_backlog,omitempty"`
}

func (h *Headroom) String() string {
	times := func(factor float64) string { return strconv.FormatFloat(factor, 'f', -1, 64) + " times" }
	var text string
	switch {
	case h.FailsAt == 0:
		text = fmt.Sprintf("The rates can rise to at least %s the file's. By then all messages are as good as one burst, so send more to find a limit.", times(h.Factor))
	case h.Factor == 0:
		text = "There is none, however slowly the publishers send. " + h.Limit
	case h.Factor < 1:
		text = fmt.Sprintf("There is none: the rates must fall to %s the file's.\nAt %s, %s", times(h.Factor), times(h.FailsAt), h.Limit)
	default:
		text = fmt.Sprintf("The rates can rise to %s the file's.\nAt %s, %s", times(h.Factor), times(h.FailsAt), h.Limit)
	}
	if h.Bottleneck != "" {
		text += "\nIts bottleneck there is " + h.Bottleneck + "."
	}
	if h.Growing != "" {
		text += fmt.Sprintf("\nAt %s the backlog of %q is already growing, so a longer run has less headroom.", times(h.Factor), h.Growing)
	}
	return text
}

// CheckHeadroom returns ErrNoRate if a scenario has nothing for Headroom to raise.
func CheckHeadroom(s *scenario.Scenario) error {
	if !slices.ContainsFunc(s.Publishers, func(p scenario.Publisher) bool { return p.PerSecond > 0 }) {
		return ErrNoRate
	}
	return nil
}

// Headroom multiplies all rates by one factor, and finds the largest at which the objectives are met. With no
// objectives, nothing may be lost and no backlog may grow. It tells progress of each factor that it tries.
func (f *Forecast) Headroom(ctx context.Context, progress func(factor float64)) (*Headroom, error) {
	h := &Headroom{}
	h.note(1, f)
	for factor := h.next(); factor != 0 && f.slowest(factor) <= scenario.MaxDuration.Seconds(); factor = h.next() {
		progress(factor)
		trial, err := f.at(ctx, factor)
		if err != nil {
			return nil, fmt.Errorf("at %g times the rates: %w", factor, err)
		}
		h.note(factor, trial)
	}
	return h, nil
}

// next doubles or halves the factor until it has both a pass and a failure, and then closes in. It returns 0 at the end.
func (h *Headroom) next() float64 {
	switch {
	case h.FailsAt == 0 && h.Factor < widestFactor:
		return 2 * h.Factor
	case h.Factor == 0 && h.FailsAt > 1.0/widestFactor:
		return h.FailsAt / 2
	case h.Factor == 0 || h.FailsAt == 0 || h.FailsAt <= h.Factor*(1+precision):
		return 0
	}
	// Three digits are what the answer shows, so they are what is tried.
	middle, _ := strconv.ParseFloat(strconv.FormatFloat(math.Sqrt(h.Factor*h.FailsAt), 'g', 3, 64), 64)
	return middle
}

func (h *Headroom) note(factor float64, trial *Forecast) {
	if topic, limit := trial.failure(); limit != "" {
		h.FailsAt, h.Limit, h.Bottleneck = factor, limit, trial.bottleneckOf(topic)
		return
	}
	h.Factor, h.Growing = factor, ""
	for _, topic := range trial.Runs[0].Topics {
		if topic.Backlog != nil {
			h.Growing = topic.Name
		}
	}
}

// slowest returns the seconds that the longest stream takes at a multiple of its rate.
func (f *Forecast) slowest(factor float64) (seconds float64) {
	for _, p := range f.Scenario.Publishers {
		if p.PerSecond > 0 {
			seconds = max(seconds, float64(p.Messages)/(p.PerSecond*factor))
		}
	}
	return seconds
}

// at makes the forecast again at a multiple of the rates. If the first seed fails, the others are spared.
func (f *Forecast) at(ctx context.Context, factor float64) (*Forecast, error) {
	trial := &Forecast{Scenario: f.Scenario.Clone(), Options: f.Options}
	trial.Options.Seeds, trial.Options.KeepSamples, trial.Options.Progress = len(f.Runs), false, nil
	for i := range trial.Scenario.Publishers {
		trial.Scenario.Publishers[i].PerSecond *= factor
	}
	first, err := predict.Run(ctx, trial.Scenario, trial.Options.Options)
	if err != nil {
		return nil, err
	}
	trial.Runs = []*predict.Result{first}
	if _, limit := trial.failure(); limit != "" {
		return trial, nil
	}
	return trial, trial.addSeeds(ctx)
}

// failure returns a topic that fails in some seed and a sentence on how, or two empty strings.
func (f *Forecast) failure() (topic, sentence string) {
	for _, objective := range report.ObjectivesOf(f.Outcomes()) {
		if !objective.Met {
			return objective.Topic, report.Objectives{objective}.Missed()[0]
		}
	}
	if len(f.Scenario.Objectives) > 0 {
		return "", ""
	}
	for _, run := range f.Runs {
		for _, t := range run.Topics {
			if t.Backlog != nil {
				return t.Name, fmt.Sprintf("%q has a backlog that is still growing at the end.", t.Name)
			}
			if t.Lost() > 0 {
				return t.Name, fmt.Sprintf("%q loses %d of %d deliveries.", t.Name, t.Lost(), t.Expected)
			}
		}
	}
	return "", ""
}

func (f *Forecast) bottleneckOf(topic string) string {
	first := f.Runs[0]
	if first.Explanation == nil {
		return ""
	}
	return first.Explanation.Topics[first.Topic(topic).Index].TailBottleneck.String()
}
