package flagvalue

import (
	"encoding"
	"errors"
	"fmt"
	"slices"
	"strings"
)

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
	name := strings.ToLower(string(text))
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
