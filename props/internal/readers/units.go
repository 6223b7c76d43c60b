package readers

import (
	"fmt"
	"math"
	"strings"
	"time"

	"example.com/tandem/model/units"
)

// unit is some spellings, separated by spaces, and what they multiply by. A dash is no unit at all.
type unit struct {
	spellings string
	scale     float64
}

// quantity is one of the parsers, with the ways to write its input.
type quantity struct {
	parse func(string) (float64, error)
	units []unit
	// fixed is texts that are not a number and a unit, with their values.
	fixed map[string]float64
	// mistakes is texts, each with some words that its refusal must have.
	mistakes [][2]string
}

func asFloat[T time.Duration | int64](parse func(string) (T, error)) func(string) (float64, error) {
	return func(text string) (float64, error) {
		value, err := parse(text)
		return float64(value), err
	}
}

var quantities = []quantity{
	{
		asFloat(units.ParseDuration),
		[]unit{
			{"ns nsec nanoseconds", 1}, {"us µs μs usec microseconds", 1e3}, {"ms MS msec milliseconds", 1e6}, {"s S sec seconds", 1e9},
			{"m min Minutes", 60e9}, {"h hr hours", 3600e9}, {"d day days", 86400e9},
		},
		map[string]float64{"0": 0, "1m30s": 90e9, "1H 30M": 5400e9, "0m0s": 0, "1.6ns": 2},
		[][2]string{{"5", "5ms"}, {"5 parsecs", "unknown unit"}, {"-5ms", "negative"}, {"−1m30s", "cannot read"}, {"1 000ms", "separator"}, {"100ms 20ms", "more than one"}, {"30s1m", "cannot read"}, {"1e9h", "too large"}, {"4611686018427387904ns", "too large"}},
	},
	{
		asFloat(units.ParseSize),
		[]unit{
			{"- B b byte bytes", 1}, {"k kB KB kilobytes", 1e3}, {"MB megabyte", 1e6}, {"GB gigabytes", 1e9}, {"TB", 1e12},
			{"KiB kib Ki", 1 << 10}, {"MiB", 1 << 20}, {"GiB", 1 << 30}, {"TiB", 1 << 40},
		},
		map[string]float64{"0": 0, ".5KiB": 512},
		[][2]string{{"1.5", "whole number"}, {"1.5B", "whole number"}, {"3 pages", "unknown unit"}, {"-0.5kB", "negative"}, {"1e9TB", "too large"}},
	},
	{
		asFloat(units.ParseBitRate),
		[]unit{
			{"bit bits bps b/s BPS", 1}, {"kbit kbps Kb/s", 1e3}, {"Mbit Mbps MBPS mbit/sec", 1e6}, {"Gbit Gbps", 1e9},
			{"B/s bytes/s Byte/sec", 8}, {"kB/s kBps", 8e3}, {"MB/s MBps megabytes/s", 8e6},
		},
		map[string]float64{"unlimited": 0, " Unlimited": 0, "0.1bit": 1},
		[][2]string{{"0", "unlimited"}, {"0Mbit", "unlimited"}, {"100", "100Mbit"}, {"5 baud", "unknown unit"}, {"-1Mbit", "negative"}},
	},
	{
		units.ParseMessageRate,
		[]unit{{"- /s Hz msg/s messages/sec persecond", 1}, {"k/s kHz k", 1e3}, {"/min /m msgs/minute PerMinute", 1.0 / 60}, {"/h", 1.0 / 3600}, {"/ms", 1e3}},
		map[string]float64{"unlimited": 0, "1e9": 1e9, "5M": 5e6},
		[][2]string{{"0", "nothing"}, {"5m", "unknown unit"}, {"5/week", "unknown unit"}, {"5x/s", "unknown unit"}, {"2e9/s", "too large"}, {"-1/s", "negative"}},
	},
	{
		units.ParsePercent,
		[]unit{{"% percent Percent", 0.01}},
		map[string]float64{"0": 0, "-5%": -0.05},
		[][2]string{{"0.5", "0.5% or, if it is a fraction, 50%"}, {"1", "percent sign"}, {"5pc", "unknown unit"}},
	},
	{
		asFloat(units.ParseCount),
		[]unit{{"-", 1}, {"k K", 1e3}, {"M", 1e6}},
		map[string]float64{"0": 0, "2.0": 2},
		[][2]string{{"2.5", "whole number"}, {"2 dozen", "whole number"}, {"2.000", "thousands"}, {"-1", "negative"}, {"1e19", "too large"}},
	},
}

// commonMistakes are refused whatever the quantity.
var commonMistakes = [][2]string{
	{"", "cannot read"}, {"fast", "cannot read"}, {"1,000", "separator"}, {"1'000k", "separator"}, {"1.000.000", "separator"}, {"1e999", "too large"},
	{"10  20", "separator"}, {"1k 2k", "more than one"},
}

// tryUnits writes a value in one of the ways that people do, and has it read back.
func tryUnits(t *trial) {
	q := pick(t, quantities...)
	u, n := pick(t, q.units...), 1+t.Dice(999)
	number, value := fmt.Sprint(n), float64(n)
	switch t.Dice(5) {
	case 0:
		number = "+" + number
	case 1:
		number, value = fmt.Sprintf("%d_0", n), 10*value
	case 2:
		number, value = number+pick(t, "e1", "E+1"), 10*value
	case 3:
		if u.scale >= 1e3 {
			number, value = number+".25", value+0.25
		}
	}
	text := pick(t, "", " ") + number + pick(t, "", " ", "\u00a0") + strings.TrimPrefix(pick(t, strings.Fields(u.spellings)...), "-")
	t.reads(q, text, value*u.scale)
	for text, want := range q.fixed {
		t.reads(q, text, want)
	}
	for _, mistake := range [][2]string{pick(t, q.mistakes...), pick(t, commonMistakes...)} {
		_, err := q.parse(mistake[0])
		t.refused(err, mistake[1], mistake[0])
	}
}

func (t *trial) reads(q quantity, text string, want float64) {
	const rounding = 1e-14 // A float64 has about sixteen digits.
	got, err := q.parse(text)
	t.require(err == nil && math.Abs(got-want) <= rounding*math.Abs(want), "%q is read as %v with the error %v, and should be %v", text, got, err, want)
}
