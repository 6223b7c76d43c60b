package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/explain"
)

// maxTopicRows is the most topics that tables list. JSON has them all.
const maxTopicRows = 1000

// section is a table with its heading and the sentences that go with it. Text and HTML show the same ones.
type section struct {
	Heading string
	Table
	Notes []string
}

// Text returns the page's tables for a terminal.
func (p *Page) Text() string {
	var out strings.Builder
	for _, s := range p.sections() {
		fmt.Fprintf(&out, "\n%s\n%s", s.Heading, s.Markdown())
		for _, note := range s.Notes {
			fmt.Fprintln(&out, strings.ReplaceAll(note, "\n", `\n`))
		}
	}
	return out.String()
}

func (p *Page) sections() []section {
	shown := p.Topics[:min(len(p.Topics), maxTopicRows)]
	latencies := section{Heading: "Latency by topic", Table: latencyTable(shown)}
	if more := len(p.Topics) - len(shown); more > 0 {
		latencies.Notes = []string{fmt.Sprintf("%d more topics are in the JSON.", more)}
	}
	all := []section{latencies, rangeSection(shown), timeSection(shown), queueSection(shown), p.comparisonSection(shown), {Heading: "Objectives", Table: p.Objectives.table()}}
	if len(p.Runs) > 0 {
		all = slices.Insert(all, 1, section{Heading: "Statistics", Table: p.statistics(shown)})
	}
	return slices.DeleteFunc(all, func(s section) bool { return len(s.Rows) == 0 })
}

// latencyTable has a row for each topic's prediction and measurement, and for those of its confirmations.
func latencyTable(topics []Topic) (t Table) {
	t.Labels, t.Header = 2, []string{"topic, ms", "", "delivered", "lost", "p50", "p90", "p99", "max", "backlog"}
	for _, topic := range topics {
		add := func(what, delivered, lost string, s *latency.Summary, backlog *Backlog) {
			if s == nil {
				return
			}
			row := []string{topic.Topic, what, delivered, lost, "-", "-", "-", "-", ""}
			if s.Count > 0 {
				copy(row[4:], []string{Milliseconds(s.P50), Milliseconds(s.P90), Milliseconds(s.P99), Milliseconds(s.Max)})
			}
			if backlog != nil {
				row[8] = "GROWING"
			}
			t.Add(row...)
		}
		delivered, lost, what := strconv.Itoa(topic.Delivered), "unknown", ""
		if topic.Losses != nil {
			delivered, lost = fmt.Sprintf("%d/%d", topic.Delivered, topic.Expected), strconv.Itoa(topic.Lost)
		}
		if topic.RoundTrip {
			what = " round trip"
		}
		switch {
		case topic.Measured == nil:
			add(predictedName+what, delivered, lost, topic.Predicted, topic.Backlog)
		case topic.Judgement == nil:
			add(predictedName+what, "", "", topic.Predicted, nil)
		default:
			made := topic.Deliveries.Predicted
			missing := [2]int{topic.Expected - made[1], topic.Expected - made[0]}
			add(predictedName+what, between(made, strconv.Itoa)+"/"+strconv.Itoa(topic.Expected), between(missing, strconv.Itoa), topic.Predicted, topic.PredictedBacklog)
		}
		add(measuredName+what, delivered, lost, topic.Measured, topic.Backlog)
		add(predictedName+" confirmation", "", "", topic.PredictedConfirmation, nil)
		add(measuredName+" confirmation", "", "", topic.MeasuredConfirmation, nil)
	}
	return t
}

// rangeSection leaves out the topics that deliver nothing, and the measured ones, whose ranges are in the comparison.
func rangeSection(topics []Topic) (s section) {
	s.Header = []string{"topic, ms", "delivered", "p50", "p90", "p99"}
	for _, topic := range topics {
		if r := topic.Range; r != nil && r.Delivered[1] > 0 && topic.Judgement == nil {
			s.Heading = fmt.Sprintf("Range over %d seeds", r.Seeds)
			s.Add(topic.Topic, between(r.Delivered, strconv.Itoa), between(r.P50, Milliseconds), between(r.P90, Milliseconds), between(r.P99, Milliseconds))
			if r.Growing > 0 {
				s.Notes = append(s.Notes, fmt.Sprintf("The backlog of %s was still growing at the end in %d of them.", topic.Topic, r.Growing))
			}
		}
	}
	return s
}

const tailName = "slowest 1%"

// timeSection has a column for each cause that took any time.
func timeSection(topics []Topic) section {
	s := section{Heading: "Where the predicted time goes", Table: Table{Labels: 2, Header: []string{"topic, ms", ""}}}
	causes := slices.DeleteFunc(slices.Clone(explain.Causes), func(cause explain.Cause) bool {
		return !slices.ContainsFunc(topics, func(t Topic) bool { return slices.ContainsFunc(t.Time, func(p Part) bool { return p.Cause == cause }) })
	})
	for _, cause := range causes {
		s.Header = append(s.Header, string(cause))
	}
	for _, topic := range topics {
		if topic.Bottleneck == "" {
			continue
		}
		means, tails := []string{topic.Topic, "mean"}, []string{topic.Topic, tailName}
		for _, cause := range causes {
			var mean, tail float64
			for _, part := range topic.Time {
				if part.Cause == cause {
					mean, tail = mean+part.Mean, tail+part.Tail
				}
			}
			means, tails = append(means, Milliseconds(mean)), append(tails, Milliseconds(tail))
		}
		s.Rows = append(s.Rows, means, tails)
		s.Notes = append(s.Notes, fmt.Sprintf("The bottleneck of %s is %s.", topic.Topic, topic.Bottleneck))
		if topic.TailBottleneck != topic.Bottleneck {
			s.Notes = append(s.Notes, fmt.Sprintf("  For its %s it is %s.", tailName, topic.TailBottleneck))
		}
	}
	return s
}

// queueSection names the queues that take a noticeable share of a topic's mean or of its tail.
// Back-pressure is left out of those, since it can grow without limit behind the queues that cause it.
func queueSection(topics []Topic) section {
	const noticeable = 0.02
	s := section{Heading: "Which queues", Table: Table{Labels: 2, Header: []string{"topic, ms", "queue", "mean", tailName}}}
	for _, topic := range topics {
		var mean, tail float64
		for _, part := range topic.Time {
			if part.Cause != explain.BackPressure {
				mean, tail = mean+part.Mean, tail+part.Tail
			}
		}
		for _, part := range topic.Time {
			if part.Cause == explain.Queue && (part.Mean > noticeable*mean || part.Tail > noticeable*tail) {
				s.Add(topic.Topic, part.Where, Milliseconds(part.Mean), Milliseconds(part.Tail))
			}
		}
	}
	return s
}

// comparisonSection tabulates the grounds of each topic's verdict.
func (p *Page) comparisonSection(topics []Topic) section {
	s := section{Heading: "Prediction against measurement"}
	s.Header = []string{"topic, ms", "", predictedName, measuredName, "error", "tolerance", "noise", "verdict"}
	const rangeColumn = 3
	ranged := slices.ContainsFunc(topics, func(t Topic) bool { return t.Judgement != nil && t.Quantiles[0].Range != nil })
	if ranged {
		s.Header = slices.Insert(s.Header, rangeColumn, "range of seeds", "runs in it")
	}
	for _, topic := range topics {
		if topic.Judgement == nil {
			continue
		}
		for _, q := range topic.Quantiles {
			noise := "unknown"
			if len(p.Runs) > 1 {
				noise = "±" + Milliseconds(q.Noise)
			}
			row := []string{topic.Topic, q.Name, Milliseconds(q.Predicted), Milliseconds(q.Measured), Error(q), "±" + Milliseconds(q.Tolerance), noise, string(q.Verdict)}
			if ranged {
				row = slices.Insert(row, rangeColumn, between(*q.Range, Milliseconds), fmt.Sprintf("%d of %d", *q.RunsWithin, len(p.Runs)))
			}
			s.Add(row...)
		}
		s.Notes = append(s.Notes, fmt.Sprintf("%s: %s. %s.", topic.Topic, topic.Verdict, distances(topic.Judgement, len(p.Runs))))
	}
	return s
}

// statistics tabulates each topic's prediction, its measurement, and each run of that.
func (p *Page) statistics(topics []Topic) Table {
	t := Table{Labels: 2, Header: []string{
		"topic, ms", "", "count", "mean", "std dev", "min", "p25", "p50", "p75", "p90", "p99", "max", "most common bucket",
	}}
	runs := p.runsByTopic()
	for _, topic := range topics {
		for _, d := range p.distributions(topic.Prediction, runs[topic.Topic]) {
			s := d.Summary()
			row := []string{topic.Topic, d.name, strconv.Itoa(s.Count)}
			for _, value := range []float64{s.Mean, s.StandardDeviation, s.Min, s.P25, s.P50, s.P75, s.P90, s.P99, s.Max} {
				row = append(row, Milliseconds(value))
			}
			t.Add(append(row, fmt.Sprintf("%g to %g (%.0f%%)",
				s.MostCommon.From/1000, s.MostCommon.To/1000, 100*float64(s.MostCommon.Count)/float64(max(1, s.Count))))...)
		}
	}
	return t
}
