package trust

import (
	"crypto/tls"
	"io"
	"net"

	"example.com/tandem/impl/internal/zmtp"
	"example.com/tandem/model/machine"
)

// Acceptor is the listening end's rules. The zero value admits every peer, with no identity.
type Acceptor struct {
	// TLS, if set, is demanded on a broker's native ports.
	TLS *tls.Config
	// Users, if set, says who may use those, and gives stock sockets their names.
	Users *Users
	// Stock is the mechanisms of the stock ports.
	Stock zmtp.Server
	// Key lets a client take secure links from other clients. It takes plain ones
	// too, with no ID proved: the model knows whether the broker allows those.
	Key *Key
}

// Accepted is a peer that has been authenticated.
type Accepted struct {
	Socket     net.Conn // the connection to go on with
	Identity   string
	Credential uint64 // as in access.Login
	Peer       uint64
	// Received is bytes that the handshake has read, and that the machine must be given too.
	Received []byte
}

// Handshake greets an accepted socket. reserve may still refuse a peer that has
// authenticated, and is not called for any other. The caller sets the deadline.
func (a *Acceptor) Handshake(socket net.Conn, port machine.Port, reserve func(user string) error) (Accepted, error) {
	if port != machine.Native {
		return a.acceptStock(socket, port, reserve)
	}
	peer := Accepted{Socket: socket}
	var secure *tls.Conn
	if a.TLS != nil || a.Key != nil {
		var err error
		socket, secure, err = a.offerTLS(socket)
		if err != nil {
			return peer, err
		}
	}
	err := zmtp.Accept(socket, port, func(shown zmtp.Metadata) error {
		if err := a.identify(&peer, secure, shown); err != nil {
			return err
		}
		return reserve(peer.Identity)
	})
	return peer, err
}

// offerTLS tells TLS from ZMTP by the first byte, so that even a peer that should
// have used TLS can be told so in a ZMTP error.
func (a *Acceptor) offerTLS(socket net.Conn) (net.Conn, *tls.Conn, error) {
	const tlsHandshake = 0x16
	peeked := &peekedConn{Conn: socket, first: make([]byte, 1)}
	if _, err := io.ReadFull(socket, peeked.first); err != nil {
		return nil, nil, err
	}
	if peeked.first[0] != tlsHandshake {
		return peeked, nil, nil
	}
	config := a.TLS
	if config == nil {
		config = a.Key.config(0)
	}
	secure := tls.Server(peeked, config)
	return secure, secure, secure.Handshake()
}

func (a *Acceptor) identify(peer *Accepted, secure *tls.Conn, shown zmtp.Metadata) (err error) {
	var state tls.ConnectionState
	if secure != nil {
		peer.Socket, state = secure, secure.ConnectionState()
	}
	switch {
	case a.Key != nil:
		peer.Peer = provenID(state)
		return nil
	case a.TLS != nil && secure == nil:
		return denied("the broker requires TLS")
	}
	peer.Identity, err = a.Users.Identify(Token(shown[tokenProperty]), &state)
	if err != nil {
		return denied(err.Error())
	}
	peer.Credential, peer.Peer = a.Users.credential(Token(shown[tokenProperty])), checkClaim(shown[claimProperty])
	return nil
}

// peekedConn gives back the byte that was read to choose the protocol.
type peekedConn struct {
	net.Conn
	first []byte
}

func (p *peekedConn) Read(into []byte) (int, error) {
	if len(p.first) == 0 {
		return p.Conn.Read(into)
	}
	count := copy(into, p.first)
	p.first = p.first[count:]
	return count, nil
}
