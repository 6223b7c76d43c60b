package scenario

import (
	"math"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/topic"
	"example.com/tandem/model/units"
	"example.com/tandem/model/yamlfile"
)

// Objective is a limit on one figure of one topic.
type Objective struct {
	Topic string
	// Figure is Lost, or the name of a quantile of latency.
	Figure string
	// A quantile has its Thousandths and may be up to Latency. Lost may be up to Messages.
	Thousandths int
	Latency     time.Duration
	Messages    int
}

// Lost is the figure that counts the deliveries which were expected and not made.
const Lost = "lost"

var objectiveQuantiles = []Objective{
	{Figure: "p50", Thousandths: 500}, {Figure: "p90", Thousandths: 900}, {Figure: "p95", Thousandths: 950},
	{Figure: "p99", Thousandths: 990}, {Figure: "p99.9", Thousandths: 999}, {Figure: "max", Thousandths: 1000},
}

func (s *Scenario) readObjectives(v value) {
	keys := []string{"topic", Lost}
	for _, quantile := range objectiveQuantiles {
		keys = append(keys, quantile.Figure)
	}
	topics := slices.DeleteFunc(s.Topics(), func(t Topic) bool { return t.Expected == 0 })
	for _, item := range v.List(MaxObjectives) {
		f := item.Fields(keys...)
		if !slices.ContainsFunc(keys[1:], func(key string) bool { return f[key].Present() }) {
			item.Fail("states no objective; add one, such as p99: 20ms or lost: 0")
		}
		for _, t := range chooseTopics(f["topic"], topics) {
			for _, o := range objectiveQuantiles {
				if f[o.Figure].Present() {
					o.Topic, o.Latency = t.Name, positiveDuration(f[o.Figure], 0)
					s.Objectives = append(s.Objectives, o)
				}
			}
			if f[Lost].Present() {
				s.Objectives = append(s.Objectives, Objective{Topic: t.Name, Figure: Lost, Messages: readLost(f[Lost], t.Expected)})
			}
		}
	}
}

// chooseTopics returns the topics that a filter matches, or all if there is none. An objective
// that applied to nothing would always be met, so that is a mistake.
func chooseTopics(v value, topics []Topic) (chosen []Topic) {
	if !v.Present() {
		return topics
	}
	filter := readFilter(v, topic.MQTT)
	if v.Err() != nil {
		return nil
	}
	var names []string
	for _, t := range topics {
		names = append(names, t.Name)
		if filter.Matches(t.Name) {
			chosen = append(chosen, t)
		}
	}
	if chosen == nil {
		v.Fail("%q matches no topic that has both a publisher and a subscriber; %s", filter.Pattern, yamlfile.Suggest(filter.Pattern, names))
	}
	return chosen
}

// readLost reads a number of deliveries, or a share of those that are expected.
func readLost(v value, expected int) int {
	if !strings.Contains(v.Text(""), "%") {
		return int(quantity(v, units.ParseCount, 0, 0, MaxDeliveries, "from 0 to 50 million"))
	}
	const parts = 1_000_000_000 // Whole numbers keep 29% of 100 from coming out as 28.
	share := quantity(v, units.ParsePercent, 0, 0, 1, "from 0% to 100%")
	return int(int64(math.Round(share*parts)) * int64(expected) / parts)
}
