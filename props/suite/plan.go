package suite

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/sim/deploy"
)

// Micros is a duration in a plan, in microseconds.
type Micros int64

// The units of Micros.
const (
	Millisecond Micros = 1000
	Second             = 1000 * Millisecond
)

// Duration converts m.
func (m Micros) Duration() time.Duration { return time.Duration(m) * time.Microsecond }

// Dice is a source of even choices for drawing a plan. It returns a number from
// 0 to n-1.
type Dice func(n int) int

// OneIn reports true once in n calls, on average.
func (d Dice) OneIn(n int) bool { return d(n) == 0 }

// UpTo returns a time from zero to one of the limits.
func (d Dice) UpTo(limits ...Micros) Micros { return Micros(d(int(Pick(d, limits...)) + 1)) }

// Pick returns one of the choices.
func Pick[T any](d Dice, choices ...T) T { return choices[d(len(choices))] }

// Within returns an error unless a plan's named value is from 0 to most.
func Within[T ~int | ~int64](name string, value, most T) error {
	if value < 0 || value > most {
		return fmt.Errorf("%s is %d; it must be from 0 to %d", name, value, most)
	}
	return nil
}

// Known returns an error unless a step's action is in one of the lists.
func Known(do deploy.Action, lists ...[]deploy.Action) error {
	if !slices.Contains(slices.Concat(lists...), do) {
		return fmt.Errorf("no step is called %q", do)
	}
	return nil
}

// Positions returns count positions in a list of the given length.
func (d Dice) Positions(count, length int) (positions []uint) {
	for range count {
		positions = append(positions, uint(d(length)))
	}
	return positions
}

// At returns the element at a plan's position, modulo the list's length.
func At[T any](list []T, position uint) T { return list[position%uint(len(list))] }

// Distinct returns the elements at some positions, each once.
func Distinct[T comparable](list []T, positions []uint) (picked []T) {
	for _, position := range positions {
		if item := At(list, position); !slices.Contains(picked, item) {
			picked = append(picked, item)
		}
	}
	return picked
}

// Shrink returns a value for deploy.Config.Shrink, which is zero for half of all plans.
func (d Dice) Shrink() uint8 { return Pick[uint8](d, 0, 0, 0, 8, 11, 20) }
