package message

import "slices"

// Framing is how a topic and a payload are laid out in ZeroMQ frames.
type Framing uint8

// The framings.
const (
	// Multipart is a frame for each.
	Multipart Framing = iota
	// Spaced is one frame: the topic, a space and the payload.
	Spaced
	// Joined is one frame: the topic, and the payload straight after it.
	Joined
)

var framingNames = [...]string{"multipart", "spaced", "joined"}

// String returns the framing's name.
func (f Framing) String() string { return name(framingNames[:], f) }

// MarshalText returns the framing's name.
func (f Framing) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText reads a framing's name, in any case.
func (f *Framing) UnmarshalText(text []byte) error {
	return parseName(framingNames[:], "framing", text, f)
}

// Separator returns what stands between the topic and the payload, and whether
// they share a frame at all.
func (f Framing) Separator() (separator string, shared bool) {
	if f == Spaced {
		return " ", true
	}
	return "", f == Joined
}

// Frames returns the message as stock ZeroMQ sockets send and see it.
func (m Message) Frames() [][]byte {
	if separator, shared := m.Framing.Separator(); shared {
		return append([][]byte{slices.Concat([]byte(m.Topic+separator), m.Payload)}, m.Extra...)
	}
	return append([][]byte{[]byte(m.Topic), m.Payload}, m.Extra...)
}
