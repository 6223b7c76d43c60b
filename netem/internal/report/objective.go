package report

import (
	"fmt"
	"strconv"

	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/scenario"
	"example.com/tandem/sim/tally"
)

// Objective is how one objective fared, in the form that JSON gives it.
type Objective struct {
	Topic string `json:"topic"`
	// Figure is "lost", or a quantile such as "p99_us".
	Figure string  `json:"figure"`
	Limit  float64 `json:"limit"`
	// Got is nil for a quantile of a topic that had no delivery.
	Got *float64 `json:"got"`
	Met bool     `json:"met"`

	name string
}

// Objectives is how all of a scenario's objectives fared.
type Objectives []Objective

// ObjectivesOf returns the outcomes as a report gives them.
func ObjectivesOf(outcomes []tally.Outcome) Objectives {
	all := Objectives{}
	for _, outcome := range outcomes {
		o := Objective{Topic: outcome.Topic, Figure: outcome.Figure, Limit: float64(outcome.Messages), Got: new(float64(outcome.Lost)), Met: outcome.Met, name: outcome.Figure}
		if o.name != scenario.Lost {
			o.Figure, o.Limit, o.Got = o.name+"_us", latency.Microseconds(outcome.Latency), new(latency.Microseconds(outcome.Got))
			if outcome.Silent {
				o.Got = nil
			}
		}
		all = append(all, o)
	}
	return all
}

// Missed returns a sentence for each objective that was missed.
func (all Objectives) Missed() (sentences []string) {
	for _, o := range all {
		if !o.Met {
			got := "it had no delivery"
			if o.Got != nil {
				got = o.write(o.Got) + " at worst"
			}
			sentences = append(sentences, fmt.Sprintf("%q misses its objective for %s: %s, where the limit is %s.", o.Topic, o.name, got, o.write(&o.Limit)))
		}
	}
	return sentences
}

func (o *Objective) write(value *float64) string {
	switch {
	case value == nil:
		return "no delivery"
	case o.name == scenario.Lost:
		return strconv.Itoa(int(*value))
	default:
		return Milliseconds(*value) + " ms"
	}
}

func (all Objectives) table() (t Table) {
	t.Header = []string{"objective", "figure", "limit", "at worst", "outcome"}
	for _, o := range all {
		outcome := "MISSED"
		if o.Met {
			outcome = "met"
		}
		t.Add(o.Topic, o.name, o.write(&o.Limit), o.write(o.Got), outcome)
	}
	return t
}
