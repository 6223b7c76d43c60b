package scenario

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"example.com/tandem/model/units"
	"example.com/tandem/model/yamlfile"
)

type value = yamlfile.Value

var format = yamlfile.Format{
	MaxBytes: MaxFileBytes,
	TooLarge: "use count for hosts that are alike",
	Empty:    "a scenario needs publishers and subscribers",
	// These keys are what other tools call the same things, or belong one level down.
	Hints: map[string]yamlfile.Hint{
		"latency": {Key: "delay"}, "bandwidth": {Key: "rate"}, "bw": {Key: "rate"}, "speed": {Key: "rate"}, "limit": {Key: "queue"},
		"topic": {Key: "filter"}, "filter": {Key: "topic"}, "payload": {Key: "size"}, "duration": {Key: "for"}, "type": {Key: "kind"},
		"tcp": {Key: "congestion"}, "congctl": {Key: "congestion"}, "burst": {Key: "loss-burst"}, "loss-burst": insideLink("loss-burst"),
		"priority": {Key: "urgency"}, "deadline": {Key: "expiry"}, "ttl": {Key: "expiry"}, "queue": {Key: "queue-size"}, "confirmed": {Key: "confirm"},
		"members": {Key: "count"}, "cluster": {Text: "a cluster is several brokers, as in broker: {count: 3}"}, "objectives": {Key: "expect"},
		"reply": {Key: "request", Text: "write request: true here, and reply: 256B on the subscriber that answers"},
		"delay": insideLink("delay"), "jitter": insideLink("jitter"), "loss": insideLink("loss"), "rate": insideLink("rate"),
	},
}

func insideLink(key string) yamlfile.Hint {
	return yamlfile.Hint{Key: "link", Text: fmt.Sprintf("it belongs inside a link, as in link: {%s: ...}", key)}
}

// Load reads the scenario in a file. A mistake in it is an *yamlfile.Error.
func Load(path string) (*Scenario, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the scenario: %w", err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the scenario: %w", err)
	}
	return Parse(path, data)
}

// Parse reads a scenario from data, naming file in any *yamlfile.Error.
func Parse(file string, data []byte) (*Scenario, error) {
	root, err := format.Read(file, data)
	if err != nil {
		return nil, err
	}
	s := readScenario(file, root)
	if err := root.Err(); err != nil {
		return nil, err
	}
	return s, nil
}

// quantity reads a value with parse and holds it within limits.
func quantity[T int64 | float64 | time.Duration](v value, parse func(string) (T, error), fallback, low, high T, limits string) T {
	if !v.Present() {
		return fallback
	}
	text := v.Text("0")
	number, err := parse(text)
	switch {
	case err != nil:
		v.Fail("%v", err)
	case number < low || number > high:
		v.Fail("%q is out of range; it must be %s", text, limits)
	default:
		return number
	}
	return fallback
}

func duration(v value, fallback, limit time.Duration) time.Duration {
	return quantity(v, units.ParseDuration, fallback, 0, limit, "at most "+limit.String())
}

func positiveDuration(v value, fallback time.Duration) time.Duration {
	return quantity(v, units.ParseDuration, fallback, 1, MaxDuration, "above zero and at most "+MaxDuration.String())
}

const sizeLimits = "at most 16MiB"

func size(v value, fallback int64) int {
	return int(quantity(v, units.ParseSize, fallback, 0, MaxSizeBytes, sizeLimits))
}

func truth(v value) bool {
	return slices.Contains([]string{"true", "yes", "on"}, v.Choice("false", "true", "no", "yes", "off", "on"))
}

func count(v value, fallback, limit int) int {
	return int(quantity(v, units.ParseCount, int64(fallback), 1, int64(limit), fmt.Sprintf("from 1 to %d", limit)))
}

// chooseIndex reads the name of one of the choices. The first is the default.
func chooseIndex[T fmt.Stringer](v value, choices []T) int {
	var names []string
	for _, choice := range choices {
		names = append(names, choice.String())
	}
	return slices.Index(names, v.Choice(names...))
}

func choose[T fmt.Stringer](v value, choices ...T) T { return choices[chooseIndex(v, choices)] }
