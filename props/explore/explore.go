// Package explore visits every state that a small system can reach, breadth
// first, so that the first failure it finds is a shortest one.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package explore

import (
	"context"
	"hash/maphash"
	"slices"

	"example.com/tandem/props/diagram"
	"example.com/tandem/props/guarantee"
)

// System is something with a finite number of states, of type S. Two states
// that are equal must have the same futures and the same verdicts.
type System[S comparable] interface {
	Start() S
	// Next appends the states that can follow, always in the same order. If the
	// system breaks on the way to one, it stops there and says how.
	Next(state S, into []S) ([]S, *guarantee.Violation)
	// Judge returns the violation, if any, in a run that has ended: one that
	// took the given choices among Next's states. It draws it if it is asked to.
	Judge(choices []int, picture *diagram.Diagram) *guarantee.Violation
}

// Result is what a search covered and found.
type Result struct {
	States      int `json:"states"`
	Transitions int `json:"transitions"`
	// Ends counts the states in which a run is over, and is judged.
	Ends int `json:"ends"`
	// Depth is the most steps that any state is from the start.
	Depth int `json:"depth"`
	// Complete says that every state was visited.
	Complete bool `json:"complete"`

	Violation *guarantee.Violation `json:"-"`
	// Choices lead to the violation.
	Choices []int `json:"-"`
}

// MaxStates bounds a search's memory. At the limit it is not Complete.
const MaxStates = 100_000_000

// arrival is how a state was first reached.
type arrival struct {
	from   uint32
	choice uint32
}

type search[S comparable] struct {
	Result
	system   System[S]
	seed     maphash.Seed
	seen     hashSet
	arrivals []arrival
	next     []S
}

// Search explores until it has seen every state, finds a violation, or ctx ends.
// It keeps a 64-bit hash of each state, and not the state.
func Search[S comparable](ctx context.Context, system System[S], progress func(states int)) Result {
	const reportEvery = 1 << 12
	s := &search[S]{system: system, seed: maphash.MakeSeed()}
	level := s.visit(nil, system.Start(), arrival{})
	var following []S
	for index := 0; ; s.Depth++ {
		for _, state := range level {
			if index%reportEvery == 0 {
				progress(s.States)
				if ctx.Err() != nil || s.States >= MaxStates {
					return s.Result
				}
			}
			following = s.expand(following, state, uint32(index))
			if s.Violation != nil {
				return s.Result
			}
			index++
		}
		s.Complete = len(following) == 0
		if s.Complete {
			return s.Result
		}
		level, following = following, level[:0]
	}
}

func (s *search[S]) expand(following []S, state S, index uint32) []S {
	s.next, s.Violation = s.system.Next(state, s.next[:0])
	switch {
	case s.Violation != nil:
		s.Choices = append(s.choicesTo(index), len(s.next))
	case len(s.next) == 0:
		s.Ends++
		s.Choices = s.choicesTo(index)
		s.Violation = s.system.Judge(s.Choices, nil)
	}
	s.Transitions += len(s.next)
	for choice, next := range s.next {
		following = s.visit(following, next, arrival{from: index, choice: uint32(choice)})
	}
	return following
}

func (s *search[S]) visit(level []S, state S, how arrival) []S {
	if !s.seen.add(maphash.Comparable(s.seed, state)) {
		return level
	}
	s.States++
	s.arrivals = append(s.arrivals, how)
	return append(level, state)
}

func (s *search[S]) choicesTo(index uint32) (choices []int) {
	for ; index != 0; index = s.arrivals[index].from {
		choices = append(choices, int(s.arrivals[index].choice))
	}
	slices.Reverse(choices)
	return choices
}

// hashSet holds hashes by open addressing, in half the memory of a map.
type hashSet struct {
	slots []uint64
	count int
}

// add reports whether hash is new.
func (h *hashSet) add(hash uint64) bool {
	if 4*h.count >= 3*len(h.slots) {
		old := h.slots
		h.slots, h.count = make([]uint64, max(1024, 2*len(old))), 0
		for _, kept := range old {
			if kept != 0 {
				h.add(kept)
			}
		}
	}
	hash = max(hash, 1) // zero is an empty slot
	mask := uint64(len(h.slots) - 1)
	for i := hash & mask; h.slots[i] != hash; i = (i + 1) & mask {
		if h.slots[i] == 0 {
			h.slots[i] = hash
			h.count++
			return true
		}
	}
	return false
}
