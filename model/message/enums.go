package message

import (
	"fmt"
	"strings"
)

// Mode is how messages travel. The broker sets it and clients follow.
type Mode uint8

// The modes.
const (
	// Routing sends every message through the broker.
	Routing Mode = iota
	// Direct has subscribers dial publishers; the broker only introduces them.
	Direct
	// Overlay has the broker arrange clients in a ring, where they relay for
	// one another.
	Overlay
)

var modeNames = [...]string{"routing", "direct", "overlay"}

// String returns the mode's name.
func (m Mode) String() string { return name(modeNames[:], m) }

// Valid reports whether m is one of the modes.
func (m Mode) Valid() bool { return int(m) < len(modeNames) }

// MarshalText returns the mode's name.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads a mode's name, in any case.
func (m *Mode) UnmarshalText(text []byte) error { return parseName(modeNames[:], "mode", text, m) }

// Overflow is what happens when a subscription's queue is full.
type Overflow uint8

// The overflow policies.
const (
	// Block slows publishers to the subscriber's pace. A subscriber that
	// consumes nothing for its stall time stops holding them back, and gets a
	// gap when it wakes.
	Block Overflow = iota
	// Drop discards the oldest messages, with a gap.
	Drop
	// Latest keeps only the newest message of each topic, with a gap.
	Latest
)

var overflowNames = [...]string{"block", "drop", "latest"}

// String returns the policy's name.
func (o Overflow) String() string { return name(overflowNames[:], o) }

// Valid reports whether o is one of the policies.
func (o Overflow) Valid() bool { return int(o) < len(overflowNames) }

// MarshalText returns the policy's name.
func (o Overflow) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads a policy's name, in any case.
func (o *Overflow) UnmarshalText(text []byte) error {
	return parseName(overflowNames[:], "overflow policy", text, o)
}

func name[T ~uint8](names []string, value T) string {
	if int(value) < len(names) {
		return names[value]
	}
	return fmt.Sprintf("unknown(%d)", uint8(value))
}

func parseName[T ~uint8](names []string, what string, text []byte, into *T) error {
	for i, name := range names {
		if strings.EqualFold(name, strings.TrimSpace(string(text))) {
			*into = T(i)
			return nil
		}
	}
	return fmt.Errorf("%w: no %s is called %q; use one of %s", ErrInvalid, what, text, strings.Join(names, ", "))
}
