package trust

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"

	"example.com/tandem/impl/internal/zmtp"
	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// acceptStock is Handshake for a stock socket.
func (a *Acceptor) acceptStock(socket net.Conn, port machine.Port, reserve func(user string) error) (peer Accepted, err error) {
	peer.Socket, err = a.Stock.Accept(socket, port, func(shown zmtp.Login) error {
		login, err := a.Users.identifyStock(shown)
		if err != nil {
			return err
		}
		peer.Identity, peer.Credential = login.User, login.Credential
		switch err := reserve(login.User); {
		case login.User != "" || !errors.Is(err, message.ErrDenied):
			return err
		case shown.Mechanism == zmtp.Curve:
			return zmtp.Refusal(fmt.Sprintf("no user has the CURVE key %s: %v", shown.Key.Z85(), err))
		default:
			// The peer is given no reason, so it dials again, and gets in if a reload permits it.
			return fmt.Errorf("the peer uses %s, of the port's mechanisms %v: %w", shown.Mechanism, a.Stock.Mechanisms, err)
		}
	})
	return peer, err
}

// identifyStock names the user behind a key or a password. A socket has no name if it
// showed neither, if its key is not listed, or if there are no users.
func (r *Users) identifyStock(shown zmtp.Login) (access.Login, error) {
	switch {
	case r == nil || shown.Mechanism == zmtp.Null:
		return access.Login{}, nil
	case shown.Mechanism == zmtp.Curve:
		return r.logins[proof{key: shown.Key}], nil
	}
	if login, known := r.logins[proof{token: sha256.Sum256([]byte(shown.Password))}]; known && login.User == shown.Name {
		return login, nil
	}
	if _, listed := r.certified[shown.Name]; !listed {
		// The name is left out, in case it is a password that was typed in the wrong place.
		return access.Login{}, denied("the peer's PLAIN user name is not one of the broker's users")
	}
	return access.Login{}, denied(fmt.Sprintf("the peer's PLAIN password is not a token of user %q", shown.Name))
}
