package trust

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/message"
)

// openingReadBytes is the least room that a read of an opening is given.
const openingReadBytes = 512

// Secure does the TLS handshake of a gateway's port.
func (a *Acceptor) Secure(socket net.Conn) (net.Conn, *tls.ConnectionState, error) {
	secure := tls.Server(socket, a.TLS)
	err := secure.Handshake()
	return secure, new(secure.ConnectionState()), err
}

// Open is Handshake for a gateway's port. It reads up to the login, proves that, and leaves the
// bytes in the result with the password overwritten. The session is nil without TLS.
func (a *Acceptor) Open(socket net.Conn, session *tls.ConnectionState, opener gateway.Opener, reserve func(user string) error) (Accepted, error) {
	received, opening, err := readOpening(socket, opener)
	if err != nil {
		return Accepted{}, err
	}
	var login access.Login
	if opening.Err == nil {
		login, err = a.Users.identifyOpening(&opening, session)
	}
	for i := range opening.Secret {
		opening.Secret[i] = '*'
	}
	if opening.Err == nil && err == nil {
		err = reserve(login.User)
	}
	if reason := errors.Join(opening.Err, err); reason != nil {
		_, _ = socket.Write(opening.Refusal(reason)) // The client is turned away whether or not it reads this.
		return Accepted{}, reason
	}
	return Accepted{Socket: socket, Identity: login.User, Credential: login.Credential, Received: received}, nil
}

// readOpening returns an error only if the socket fails.
func readOpening(socket net.Conn, opener gateway.Opener) (received []byte, _ gateway.Opening, _ error) {
	for greeted := false; ; {
		opening := opener(received)
		if len(opening.Greeting) > 0 && !greeted {
			greeted = true
			if _, err := socket.Write(opening.Greeting); err != nil {
				return nil, opening, err
			}
		}
		if !opening.Complete && opening.Err == nil && len(received) >= gateway.MaxOpeningBytes {
			opening.Err = fmt.Errorf("%w: a client may send %d bytes before it logs in", message.ErrLimit, gateway.MaxOpeningBytes)
		}
		if opening.Complete || opening.Err != nil {
			return received, opening, nil
		}
		received = slices.Grow(received, openingReadBytes)
		count, err := socket.Read(received[len(received):cap(received)])
		if err != nil && count == 0 {
			return nil, opening, err
		}
		received = received[:len(received)+count]
	}
}

// identifyOpening takes a password as a token. Where there are several users, a name that is given
// with it must be its user's, so that a client is never silently somebody else.
func (r *Users) identifyOpening(opening *gateway.Opening, session *tls.ConnectionState) (access.Login, error) {
	token := Token(opening.Secret)
	if opening.Default && r.credential(token) == 0 {
		token = ""
	}
	login, err := r.Login(token, session)
	if err == nil && r != nil && token != "" && len(r.certified) > 1 && opening.Name != "" && opening.Name != login.User {
		// The refusal is that of an unknown token, which tells a guesser nothing.
		return access.Login{}, fmt.Errorf("%w: %w", message.ErrDenied, errUnknownToken)
	}
	return login, err
}

// Login is Identify for a connection that lasts. Its error wraps message.ErrDenied.
func (r *Users) Login(token Token, session *tls.ConnectionState) (access.Login, error) {
	name, err := r.Identify(token, session)
	if err != nil {
		return access.Login{}, fmt.Errorf("%w: %w", message.ErrDenied, err)
	}
	return access.Login{User: name, Credential: r.credential(token)}, nil
}
