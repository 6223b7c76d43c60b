package trust

import (
	"crypto/tls"
	"fmt"

	"example.com/tandem/model/access"
	"example.com/tandem/model/message"
)

// SharedUser is the name of whoever has a broker's one shared token.
const SharedUser = "default"

// Login is Identify for a connection that lasts. Its error wraps message.ErrDenied.
func (r *Users) Login(token Token, session *tls.ConnectionState) (access.Login, error) {
	name, err := r.Identify(token, session)
	if err != nil {
		return access.Login{}, fmt.Errorf("%w: %w", message.ErrDenied, err)
	}
	return access.Login{User: name, Credential: r.credential(token)}, nil
}

// LoginAs is Login for a token that is given as a password, with a name that may be empty. The
// name must be that of the token's user, so that a client is never silently somebody else. The
// shared token goes with any name.
func (r *Users) LoginAs(name string, token Token, session *tls.ConnectionState) (access.Login, error) {
	login, err := r.Login(token, session)
	if err == nil && r != nil && token != "" && login.User != SharedUser && name != "" && name != login.User {
		// The refusal is that of an unknown token, which tells a guesser nothing.
		return access.Login{}, fmt.Errorf("%w: %w", message.ErrDenied, errUnknownToken)
	}
	return login, err
}

// Knows reports whether a token is some user's.
func (r *Users) Knows(token Token) bool { return r.credential(token) != 0 }
