package message

import "fmt"

// Urgency is how far a topic's live messages may go ahead of others. Zero is the default.
// A publisher's messages keep their order among the topics of one urgency.
type Urgency uint8

// MaxUrgency is the highest urgency.
const MaxUrgency Urgency = 3

// CheckUrgency returns an error if u is too high.
func CheckUrgency(u Urgency) error {
	if u > MaxUrgency {
		return fmt.Errorf("%w: the urgency is %d; it must be from 0 to %d", ErrInvalid, u, MaxUrgency)
	}
	return nil
}
