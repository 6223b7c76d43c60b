// Package opening is the handshake of the gateways' ports. It reads a connection up to its login,
// and proves that, so that no password reaches the machine.
package opening

import (
	"crypto/tls"
	"fmt"
	"net"
	"slices"

	"example.com/tandem/impl/internal/trust"
	"example.com/tandem/model/access"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/message"
)

// leastReadBytes is the least room that a read is given.
const leastReadBytes = 512

// Accept leaves the bytes that it has read in its result, with the password overwritten. The session
// is nil without TLS. reserve may still refuse a client that has logged in.
func Accept(users *trust.Users, socket net.Conn, session *tls.ConnectionState, opener gateway.Opener, reserve func(user string) error) (trust.Accepted, error) {
	received, opening, err := read(socket, opener)
	if err != nil {
		return trust.Accepted{}, err
	}
	login, refusal := prove(users, &opening, session)
	if refusal == nil {
		refusal = reserve(login.User)
	}
	if refusal != nil {
		_, _ = socket.Write(opening.Refusal(refusal)) // The client is turned away whether or not it reads this.
		return trust.Accepted{}, refusal
	}
	for i := range opening.Secret {
		opening.Secret[i] = '*'
	}
	return trust.Accepted{Socket: socket, Identity: login.User, Credential: login.Credential, Received: received}, nil
}

func prove(users *trust.Users, opening *gateway.Opening, session *tls.ConnectionState) (access.Login, error) {
	if opening.Err != nil {
		return access.Login{}, opening.Err
	}
	token := trust.Token(opening.Secret)
	if opening.Decoded != nil {
		token = trust.Token(opening.Decoded)
	}
	if opening.Default && !users.Knows(token) {
		token = ""
	}
	return users.LoginAs(opening.Name, token, session)
}

// read returns an error only if the socket fails.
func read(socket net.Conn, opener gateway.Opener) (received []byte, _ gateway.Opening, _ error) {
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
		received = slices.Grow(received, leastReadBytes)
		count, err := socket.Read(received[len(received):cap(received)])
		if err != nil && count == 0 {
			return nil, opening, err
		}
		received = received[:len(received)+count]
	}
}
