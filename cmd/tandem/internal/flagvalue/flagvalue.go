// Package flagvalue has the kinds of value that flags take. A settings file, a
// variable and a queue file set the same values, so all of them read text alike.
package flagvalue

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/tandem/model/units"
)

// Unit is a number that is typed as in a scenario file: 5ms, 1KiB, 10k/s.
type Unit[T ~int | ~int64 | ~float64] struct {
	value  *T
	kind   string
	parse  func(string) (T, error)
	format func(T) string
}

// Type implements pflag.Value.
func (f Unit[T]) Type() string { return f.kind }

func (f Unit[T]) String() string {
	if *f.value == 0 {
		return "0" // The help leaves out a default of "0".
	}
	return f.format(*f.value)
}

// Set implements pflag.Value.
func (f Unit[T]) Set(text string) error {
	value, err := f.parse(text)
	if err == nil {
		*f.value = value
	}
	return err
}

// Positive refuses zero, for a setting in which zero would silently mean the default.
func (f Unit[T]) Positive() Unit[T] {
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

// New returns a flag whose placeholder in the help is kind.
func New[T ~int | ~int64 | ~float64](value *T, kind string, parse func(string) (T, error), format func(T) string) Unit[T] {
	return Unit[T]{value, kind, parse, format}
}

// Duration sets value to initial and returns its flag, as Size and Count do.
func Duration(value *time.Duration, initial time.Duration) Unit[time.Duration] {
	*value = initial
	return Unit[time.Duration]{value, "duration", units.ParseDuration, time.Duration.String}
}

// Size is a number of bytes.
func Size(value *int, initial int) Unit[int] {
	*value = initial
	return Unit[int]{value, "size", narrowed(units.ParseSize), FormatSize}
}

// Count is a whole number.
func Count(value *int, initial int) Unit[int] {
	*value = initial
	return Unit[int]{value, "number", narrowed(units.ParseCount), strconv.Itoa}
}

// Rate is a number of messages a second.
func Rate(perSecond *float64) Unit[float64] {
	format := func(rate float64) string { return fmt.Sprintf("%g/s", rate) }
	return Unit[float64]{perSecond, "rate", units.ParseMessageRate, format}
}

// WholeRate is a rate of a whole number of messages a second, from one up.
func WholeRate(perSecond *int, initial int) Unit[int] {
	*perSecond = initial
	parse := func(text string) (int, error) {
		rate, err := units.ParseMessageRate(text)
		if err == nil && (rate < 1 || rate != math.Trunc(rate)) {
			err = errors.New("it must be a whole number of messages a second, such as 200/s")
		}
		return int(rate), err
	}
	return Unit[int]{perSecond, "rate", parse, func(rate int) string { return fmt.Sprintf("%d/s", rate) }}
}

func narrowed(parse func(string) (int64, error)) func(string) (int, error) {
	return func(text string) (int, error) {
		value, err := parse(text)
		return int(min(value, math.MaxInt)), err
	}
}

// FormatSize writes a size in the largest binary unit that divides it.
func FormatSize(bytes int) string {
	unit := "B"
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if bytes == 0 || bytes%1024 != 0 {
			break
		}
		bytes, unit = bytes/1024, larger
	}
	return strconv.Itoa(bytes) + unit
}

// Enum is a value with a few names, which parses them itself.
type Enum interface {
	encoding.TextUnmarshaler
	fmt.Stringer
}

// Named is the flag of an Enum.
type Named struct{ Enum }

func (f Named) Set(text string) error { return f.UnmarshalText([]byte(text)) }
func (f Named) String() string        { return strings.ToLower(f.Enum.String()) }
func (Named) Type() string            { return "name" }

// OneOf is an Enum that stores the name itself.
type OneOf struct {
	Value *string
	Names []string
}

func (o OneOf) String() string { return *o.Value }

func (o OneOf) UnmarshalText(text []byte) error {
	name := strings.ToLower(strings.TrimSpace(string(text)))
	if !slices.Contains(o.Names, name) {
		return fmt.Errorf("use one of %s", strings.Join(o.Names, ", "))
	}
	*o.Value = name
	return nil
}

// Either is an Enum that stores which of two words was typed.
type Either struct {
	Value   *bool
	Off, On string
}

func (e Either) String() string {
	if *e.Value {
		return e.On
	}
	return e.Off
}

func (e Either) UnmarshalText(text []byte) error {
	word := strings.ToLower(strings.TrimSpace(string(text)))
	if word != e.Off && word != e.On {
		return fmt.Errorf("%q is not %s or %s", text, e.Off, e.On)
	}
	*e.Value = word == e.On
	return nil
}

// Attributes gathers KEY=VALUE pairs. A value may hold commas and equals signs.
type Attributes map[string]string

func (*Attributes) Type() string   { return "key=value" }
func (*Attributes) String() string { return "" }

func (a *Attributes) Set(text string) error {
	key, value, found := strings.Cut(text, "=")
	if _, repeated := (*a)[key]; repeated || !found || key == "" {
		return errors.New("write KEY=VALUE, once for each key")
	}
	if *a == nil {
		*a = Attributes{}
	}
	(*a)[key] = value
	return nil
}
