// Package units reads quantities as people type them, such as 5ms, 1KiB or 200/s,
// in flags and in files. Where a text is ambiguous, the error says how to write it.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// MaxMessageRate is the most messages a second that a rate may have.
const MaxMessageRate = 1e9

var (
	quantityPattern = regexp.MustCompile(`^([+-]?(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)([^\d.,']*)$`)
	groupedPattern  = regexp.MustCompile(`\d[,'’]\d|\d\.?[\s\p{Z}\v\x85]+\.?\d|\d\.\d+\.\d`)
	// severalPattern finds a second number after a unit and a space.
	severalPattern = regexp.MustCompile(`\d\s*[\pL%][^\d]*[\s\p{Z}±][+-]?\.?\d`)
	// termPattern finds each unit of a duration such as 1m30s.
	termPattern = regexp.MustCompile(`[a-z]+`)
	// Both the micro sign and the Greek letter stand for "micro".
	microReplacer = strings.NewReplacer("µ", "u", "μ", "u", "−", "-")
)

// IsSeveral reports whether text has quantities with a space between them, as "1h 30m"
// and netem's "100ms 20ms" do.
func IsSeveral(text string) bool { return severalPattern.MatchString(text) }

// split divides a quantity into its number and its unit, without spaces.
func split(text, example string) (float64, string, error) {
	if groupedPattern.MatchString(text) {
		return 0, "", fmt.Errorf("%q has a separator that could mean thousands or decimals; write numbers like 1000 or 0.5", text)
	}
	parts := quantityPattern.FindStringSubmatch(compact(text))
	if parts == nil && IsSeveral(text) {
		return 0, "", fmt.Errorf("%q is more than one quantity; write just one, like %s", text, example)
	}
	if parts == nil {
		return 0, "", fmt.Errorf("cannot read %q; write it like %s", text, example)
	}
	number, err := strconv.ParseFloat(strings.ReplaceAll(parts[1], "_", ""), 64)
	if err != nil {
		return 0, "", tooLarge(text)
	}
	return number, parts[2], nil
}

func splitUnsigned(text, example string) (float64, string, error) {
	number, unit, err := split(text, example)
	if number < 0 {
		return 0, "", fmt.Errorf("%q is negative; write it like %s", text, example)
	}
	return number, unit, err
}

func compact(text string) string {
	return microReplacer.Replace(strings.Join(strings.Fields(text), ""))
}

func tooLarge(text string) error { return fmt.Errorf("%q is too large", text) }

func unknownUnit(text, units string) error {
	return fmt.Errorf("%q has an unknown unit; use %s", text, units)
}

// whole rounds a scaled quantity, refusing what would overflow.
func whole(text string, value float64) (int64, error) {
	if value >= 1<<62 {
		return 0, tooLarge(text)
	}
	return int64(math.Round(value)), nil
}

func timeUnit(unit string) (time.Duration, bool) {
	switch strings.ToLower(unit) {
	case "ns", "nsec", "nanosecond", "nanoseconds":
		return time.Nanosecond, true
	case "us", "usec", "usecs", "microsecond", "microseconds":
		return time.Microsecond, true
	case "ms", "msec", "msecs", "millisecond", "milliseconds":
		return time.Millisecond, true
	case "s", "sec", "secs", "second", "seconds":
		return time.Second, true
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute, true
	case "h", "hr", "hour", "hours":
		return time.Hour, true
	case "d", "day", "days":
		return 24 * time.Hour, true
	}
	return 0, false
}

// ParseDuration reads a duration such as 5ms, "0.5 s" or 1m30s. Only zero may go
// without a unit.
func ParseDuration(text string) (time.Duration, error) {
	number, unit, err := splitUnsigned(text, "5ms")
	if err != nil {
		compound := strings.ToLower(compact(text))
		d, compoundErr := time.ParseDuration(compound)
		if compoundErr != nil || d < 0 || groupedPattern.MatchString(text) || !unitsDescend(compound) {
			return 0, err
		}
		return d, nil
	}
	scale, known := timeUnit(unit)
	switch {
	case unit == "" && number != 0:
		return 0, fmt.Errorf("%q is missing its unit; write %[2]sms, %[2]sus or %[2]ss", text, compact(text))
	case unit != "" && !known:
		return 0, unknownUnit(text, "ns, us, ms, s, min or h")
	}
	nanoseconds, err := whole(text, number*float64(scale))
	return time.Duration(nanoseconds), err
}

// unitsDescend tells one duration in several units, such as 1m30s, from several durations.
func unitsDescend(compound string) bool {
	last := time.Duration(math.MaxInt64)
	for _, unit := range termPattern.FindAllString(compound, -1) {
		scale, _ := timeUnit(unit)
		if scale >= last {
			return false
		}
		last = scale
	}
	return true
}

// multiple returns what a prefix such as k or Mi multiplies by.
func multiple(prefix string) (float64, bool) {
	scale, known := map[string]float64{
		"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12,
		"kilo": 1e3, "mega": 1e6, "giga": 1e9,
		"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
	}[strings.ToLower(prefix)]
	return scale, known
}

// cutSuffix removes the first of the suffixes that text ends with, in any case.
func cutSuffix(text string, suffixes ...string) (string, bool) {
	for _, suffix := range suffixes {
		if at := len(text) - len(suffix); at >= 0 && strings.EqualFold(text[at:], suffix) {
			return text[:at], true
		}
	}
	return text, false
}

// ParseSize reads a number of bytes such as 256, 256B, 1KiB (1024) or 1kB (1000).
func ParseSize(text string) (int64, error) {
	number, unit, err := splitUnsigned(text, "256B")
	if err != nil {
		return 0, err
	}
	prefix, _ := cutSuffix(unit, "bytes", "byte", "b")
	scale, known := multiple(prefix)
	if !known {
		return 0, unknownUnit(text, "B, kB, KiB, MB or MiB")
	}
	if scale == 1 && number != math.Trunc(number) {
		return 0, fmt.Errorf("%q is not a whole number of bytes", text)
	}
	return whole(text, number*scale)
}

// ParseBitRate reads a link's speed, such as 100Mbit, "1 Gbps" or 12MB/s, as
// bits a second. "unlimited" gives 0. Only a capital B, or the word, is bytes.
func ParseBitRate(text string) (int64, error) {
	if strings.EqualFold(compact(text), "unlimited") {
		return 0, nil
	}
	number, unit, err := splitUnsigned(text, "100Mbit")
	if err != nil {
		return 0, err
	}
	if number == 0 {
		return 0, fmt.Errorf("%q would carry nothing; for no limit write unlimited", text)
	}
	if unit == "" {
		return 0, fmt.Errorf("%q is missing its unit; write %[2]sMbit or %[2]skbit", text, compact(text))
	}
	if unit == strings.ToUpper(unit) && strings.HasSuffix(unit, "BPS") {
		unit = strings.ToLower(unit) // In all capitals the B says nothing.
	}
	unit, _ = cutSuffix(unit, "/sec", "/s", "ps")
	prefix, bytes := cutSuffix(unit, "bytes", "byte")
	if !bytes {
		prefix, bytes = strings.CutSuffix(unit, "B")
	}
	if bytes {
		number *= 8
	} else {
		prefix, _ = cutSuffix(unit, "bits", "bit", "b")
	}
	scale, known := multiple(prefix)
	if !known {
		return 0, unknownUnit(text, "kbit, Mbit or Gbit")
	}
	return whole(text, max(1, number*scale))
}

// ParseMessageRate reads a rate, such as 200/s, 200, 10k/s, 30/min or 50Hz, as
// messages a second. "unlimited" gives 0.
func ParseMessageRate(text string) (float64, error) {
	if strings.EqualFold(compact(text), "unlimited") {
		return 0, nil
	}
	number, unit, err := splitUnsigned(text, "200/s")
	if err != nil {
		return 0, err
	}
	if number == 0 {
		return 0, fmt.Errorf("%q would send nothing; to send flat out leave the rate out", text)
	}
	prefix, per, divided := strings.Cut(strings.Replace(strings.ToLower(unit), "per", "/", 1), "/")
	if !divided {
		per = "s"
	}
	prefix, _ = cutSuffix(prefix, "messages", "message", "msgs", "msg", "hz")
	scale, knownScale := multiple(prefix)
	period, knownPeriod := timeUnit(per)
	// 5m could as well be five minutes as five million.
	if !knownScale || !knownPeriod || (unit == "m") {
		return 0, unknownUnit(text, "/s, /min or Hz")
	}
	rate := number * scale / period.Seconds()
	if rate > MaxMessageRate {
		return 0, tooLarge(text)
	}
	return rate, nil
}

// ParsePercent reads a share such as 0.5% as a fraction. Only zero may go
// without the sign, since 0.5 could mean a half or half a percent.
func ParsePercent(text string) (float64, error) {
	number, unit, err := split(text, "0.5%")
	switch {
	case err != nil:
		return 0, err
	case unit == "" && number != 0:
		return 0, fmt.Errorf("%q is missing its percent sign; write %g%% or, if it is a fraction, %.6g%%", text, number, number*100)
	case unit != "" && unit != "%" && !strings.EqualFold(unit, "percent"):
		return 0, unknownUnit(text, "%")
	}
	return number / 100, nil
}

// ParseCount reads a whole number such as 2000, 2_000 or 2k.
func ParseCount(text string) (int64, error) {
	number, unit, err := splitUnsigned(text, "1000")
	if err != nil {
		return 0, err
	}
	scale, known := multiple(unit)
	if !known || number*scale != math.Trunc(number*scale) {
		return 0, fmt.Errorf("%q is not a whole number; write it like 1000", text)
	}
	// Much of the world writes two thousand as 2.000.
	if _, decimals, _ := strings.Cut(compact(text), "."); decimals == "000" {
		return 0, fmt.Errorf("%q has a point that could mean thousands or decimals; write it like 1000", text)
	}
	return whole(text, number*scale)
}
