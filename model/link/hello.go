package link

import (
	"errors"
	"fmt"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// maxNameBytes bounds the label that a client gives itself.
const maxNameBytes = 256

// ErrSuperseded closes a link because its peer has dialled a newer one.
var ErrSuperseded = errors.New("superseded by a newer connection")

// ReadHello decodes and checks the first frame on a link that self accepted.
func ReadHello(self message.PeerID, kind wire.Kind, fields []byte) (*wire.Hello, error) {
	if kind != wire.KindHello {
		return nil, fmt.Errorf("%w: the first frame must be Hello, not %s", wire.ErrMalformed, kind)
	}
	// The version is the first field and is checked first, whatever follows it.
	hello := &wire.Hello{Version: wire.Version}
	err := wire.Decode(fields, hello)
	switch {
	case hello.Version != wire.Version:
		return nil, fmt.Errorf("%w: version %d was offered, and this peer speaks %d", message.ErrVersion, hello.Version, wire.Version)
	case err != nil:
		return nil, err
	case hello.From == 0:
		return nil, fmt.Errorf("%w: a client's ID cannot be zero", wire.ErrMalformed)
	case len(hello.Name) > maxNameBytes:
		return nil, fmt.Errorf("%w: a client's name may have %d bytes", message.ErrLimit, maxNameBytes)
	case hello.To != self:
		return nil, fmt.Errorf("%w: this address belongs to %s, not to %s", message.ErrInvalid, self, hello.To)
	}
	return hello, nil
}

// VerifyID refuses a peer that calls itself id without having shown the driver the
// key for it, if the terms demand proof.
func (l *Link) VerifyID(id message.PeerID) error {
	if !l.terms.Secured || l.verified == id || l.carrier != nil {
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
