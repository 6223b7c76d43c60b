package link

import (
	"errors"
	"fmt"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// VerifyID refuses a peer that calls itself id without having shown the driver the
// key for it, if the terms demand proof.
func (l *Link) VerifyID(id message.PeerID) error {
	if !l.terms.Secured || l.proven == id || l.carrier != nil {
		return nil
	}
	l.env.Cover("link.unproven")
	return fmt.Errorf("%w: no proof of the key for client ID %s", message.ErrDenied, id)
}

// Failure returns a Closed event as an error, of the kind that a refusal has.
func Failure(event machine.Event) error {
	var refusal wire.Refusal
	switch event.Refusal {
	case machine.Untrusted:
		refusal = wire.Refuse(message.ErrDenied)
	case machine.Crowded:
		refusal = wire.Refuse(message.ErrLimit)
	default:
		return errors.New(event.Cause)
	}
	refusal.Text = event.Cause
	return refusal.Err()
}
