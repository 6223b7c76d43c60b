package gateway

import "example.com/tandem/model/machine"

// MaxOpeningBytes bounds what a client may send before it has logged in.
const MaxOpeningBytes = 512 << 10

// Opener reads the first bytes of a connection, up to the login. It is called again, with all that
// has been received, until its result is complete or has an error.
//
// The driver proves the login and overwrites the password before the machine is given those bytes,
// so no secret is ever in the machine or in a recording.
type Opener func(received []byte) Opening

// Openers has one for each of the gateways' ports.
type Openers interface {
	Of(port machine.Port) Opener
}

// Opening is how far a connection has come toward its login.
type Opening struct {
	// Greeting is what the client waits for before it logs in. The driver sends the first that
	// is not empty, and the gateway does not send it again.
	Greeting []byte
	// Err says that the bytes are not the protocol's.
	Err error

	Complete bool
	// Name is the user name that the client gave, and Secret is the part of the received bytes
	// that is its password. Either may be empty.
	Name   string
	Secret []byte
	// Decoded is the password, if Secret is an encoding of it.
	Decoded []byte
	// Default says that those are what the protocol's clients send when they have been given none.
	// If no user has them, the client counts as having shown nothing.
	Default bool

	// Refuse, unless it is nil, returns the last bytes for a client that is turned away. The reason
	// is Err, or wraps message.ErrDenied, message.ErrLimit or durable.ErrUnavailable.
	Refuse func(reason error) []byte
}

// Refusal returns what Refuse does, or nothing if that is nil.
func (o *Opening) Refusal(reason error) []byte {
	if o.Refuse == nil {
		return nil
	}
	return o.Refuse(reason)
}
