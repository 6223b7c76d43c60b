package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"example.com/tandem/netem/latency"
)

const clockWarning = "Each latency is the difference between two machines' clocks, so any offset between them adds to it. " +
	"NTP leaves up to several milliseconds. The spread within one publisher and subscriber is not affected by a steady offset."

// OfLogs returns the page for samples from the simulator, from a network whose clocks
// are not known to agree, or from both. The two kinds are never pooled.
func OfLogs(source string, samples []latency.Sample) *Page {
	var predicted []latency.Sample
	samples = slices.DeleteFunc(slices.Clone(samples), func(s latency.Sample) bool {
		if s.Predicted() {
			predicted = append(predicted, s)
			return true
		}
		return false
	})
	page := ofSamples(source, samples)
	if len(samples) == 0 {
		page = ofSamples(source, predicted)
		page.Title, page.Simulated, page.Warnings = "Predicted latency", true, []string{predictionWarning}
	} else if len(predicted) > 0 {
		page.Title = "Measured and predicted latency"
	}
	page.Topics = topicsOf(predicted, samples)
	return page
}

// topicsOf returns the topics of a log's samples, in order of name.
func topicsOf(predicted, measured []latency.Sample) []Topic {
	byName := map[string]*[2]latency.Distribution{}
	for kind, samples := range [][]latency.Sample{predicted, measured} {
		for i := range samples {
			name := samples[i].Topic
			if byName[name] == nil {
				byName[name] = new([2]latency.Distribution)
			}
			byName[name][kind] = append(byName[name][kind], latency.Microseconds(samples[i].Latency()))
		}
	}
	var topics []Topic
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		prediction, measurement := byName[name][0], byName[name][1]
		slices.Sort(prediction)
		slices.Sort(measurement)
		topic := Topic{Topic: name, Prediction: prediction}
		if len(prediction) > 0 {
			topic.Delivered, topic.Predicted = len(prediction), new(prediction.Summary())
		}
		if len(measurement) > 0 {
			topic.Delivered, topic.Measured = len(measurement), new(measurement.Summary())
		}
		topics = append(topics, topic)
	}
	return topics
}

const predictionWarning = "These times are a prediction of the simulator's. No message crossed a real network."

func ofSamples(source string, samples []latency.Sample) *Page {
	publishers, subscribers := map[string]bool{}, map[string]bool{}
	negative := 0
	for i := range samples {
		publishers[samples[i].Publisher], subscribers[samples[i].Subscriber] = true, true
		if samples[i].Latency() < 0 {
			negative++
		}
	}
	page := &Page{
		Title: "Measured latency", Warnings: []string{clockWarning}, Runs: [][]latency.Sample{samples},
		Facts: []Fact{
			{"from", source},
			{"publishers", strconv.Itoa(len(publishers))},
			{"subscribers", strconv.Itoa(len(subscribers))},
		},
	}
	if negative > 0 {
		page.Warnings = append(page.Warnings, fmt.Sprintf(
			"%d messages seem to have come before they were sent: the clock offset is at least %s ms.",
			negative, Milliseconds(-latency.Of(samples)[0])))
	}
	return page
}
