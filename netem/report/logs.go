package report

import (
	"fmt"
	"strconv"

	"example.com/tandem/netem/latency"
)

const clockWarning = "Each latency is the difference between two machines' clocks, so any offset between them adds to it. " +
	"NTP leaves up to several milliseconds. The spread within one publisher and subscriber is not affected by a steady offset."

// OfLogs returns the page for samples from a network whose clocks are not known to agree.
func OfLogs(source string, samples []latency.Sample) *Page {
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
