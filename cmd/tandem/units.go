package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"example.com/tandem/model/units"
)

// unitFlag is a number that is typed as in a scenario file: 5ms, 1KiB, 10k/s.
type unitFlag[T ~int | ~int64 | ~float64] struct {
	value  *T
	kind   string
	parse  func(string) (T, error)
	format func(T) string
}

func (f unitFlag[T]) Type() string { return f.kind }

func (f unitFlag[T]) String() string {
	if *f.value == 0 {
		return "0" // which the help does not show as a default
	}
	return f.format(*f.value)
}

func (f unitFlag[T]) Set(text string) error {
	value, err := f.parse(text)
	if err == nil {
		*f.value = value
	}
	return err
}

// positive refuses zero, for a setting in which it would quietly mean the default.
func (f unitFlag[T]) positive() unitFlag[T] {
	parse := f.parse
	f.parse = func(text string) (T, error) {
		value, err := parse(text)
		if err == nil && value <= 0 {
			err = errors.New("it must be above zero")
		}
		return value, err
	}
	return f
}

func durationFlag(value *time.Duration, initial time.Duration) unitFlag[time.Duration] {
	*value = initial
	return unitFlag[time.Duration]{value, "duration", units.ParseDuration, time.Duration.String}
}

func sizeFlag(value *int, initial int) unitFlag[int] {
	*value = initial
	return unitFlag[int]{value, "size", narrowed(units.ParseSize), formatSize}
}

func countFlag(value *int, initial int) unitFlag[int] {
	*value = initial
	return unitFlag[int]{value, "number", narrowed(units.ParseCount), strconv.Itoa}
}

func rateFlag(perSecond *float64) unitFlag[float64] {
	format := func(rate float64) string { return fmt.Sprintf("%g/s", rate) }
	return unitFlag[float64]{perSecond, "rate", units.ParseMessageRate, format}
}

// wholeRateFlag is a rate of a whole number of messages a second, from one up.
func wholeRateFlag(perSecond *int, initial int) unitFlag[int] {
	*perSecond = initial
	parse := func(text string) (int, error) {
		rate, err := units.ParseMessageRate(text)
		if err == nil && (rate < 1 || rate != math.Trunc(rate)) {
			err = errors.New("it must be a whole number of messages a second, such as 200/s")
		}
		return int(rate), err
	}
	return unitFlag[int]{perSecond, "rate", parse, func(rate int) string { return fmt.Sprintf("%d/s", rate) }}
}

func narrowed(parse func(string) (int64, error)) func(string) (int, error) {
	return func(text string) (int, error) {
		value, err := parse(text)
		return int(min(value, math.MaxInt)), err
	}
}

func formatSize(bytes int) string {
	unit := "B"
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if bytes == 0 || bytes%1024 != 0 {
			break
		}
		bytes, unit = bytes/1024, larger
	}
	return strconv.Itoa(bytes) + unit
}
