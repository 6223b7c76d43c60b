package trust

import (
	"crypto/tls"
	"io"
	"net"

	"example.com/tandem/impl/internal/zmtp"
	"example.com/tandem/model/machine"
)

// Gate is the listening end's rules. The zero value lets everybody in, nameless.
type Gate struct {
	// TLS, if set, is demanded on a broker's native ports.
	TLS *tls.Config
	// Roster, if set, says who may use them.
	Roster *Roster
	// Key lets a client take secure links from other clients. It takes plain ones
	// too, with no ID proved: the model knows whether the broker allows those.
	Key *Key
}

// Guest is a peer that has passed the gate.
type Guest struct {
	Socket   net.Conn // the connection to go on with
	Identity string
	Peer     uint64
}

// Handshake greets an accepted socket. makeRoom has the last word, and is not
// asked about a peer that is refused anyway. The caller sets the deadline.
func (g *Gate) Handshake(socket net.Conn, port machine.Port, makeRoom func() error) (Guest, error) {
	guest := Guest{Socket: socket}
	var secure *tls.Conn
	if port == machine.Native && (g.TLS != nil || g.Key != nil) {
		var err error
		if socket, secure, err = g.offerTLS(socket); err != nil {
			return guest, err
		}
	}
	err := zmtp.Accept(socket, port, func(shown zmtp.Metadata) (zmtp.Metadata, error) {
		if port == machine.Native {
			if err := g.identify(&guest, secure, shown); err != nil {
				return nil, err
			}
		}
		return nil, makeRoom()
	})
	return guest, err
}

// offerTLS tells TLS from ZMTP by the first byte, so that even a peer that should
// have used TLS can be told so in words that it understands.
func (g *Gate) offerTLS(socket net.Conn) (net.Conn, *tls.Conn, error) {
	const tlsHandshake = 0x16
	peeked := &peekedConn{Conn: socket, first: make([]byte, 1)}
	if _, err := io.ReadFull(socket, peeked.first); err != nil {
		return nil, nil, err
	}
	if peeked.first[0] != tlsHandshake {
		return peeked, nil, nil
	}
	config := g.TLS
	if config == nil {
		config = g.Key.config(0)
	}
	secure := tls.Server(peeked, config)
	return secure, secure, secure.Handshake()
}

func (g *Gate) identify(guest *Guest, secure *tls.Conn, shown zmtp.Metadata) (err error) {
	var state tls.ConnectionState
	if secure != nil {
		guest.Socket, state = secure, secure.ConnectionState()
	}
	switch {
	case g.Key != nil:
		guest.Peer = provenID(state)
		return nil
	case g.TLS != nil && secure == nil:
		return denied("the broker requires TLS")
	}
	if guest.Identity, err = g.Roster.Identify(Token(shown[tokenProperty]), &state); err != nil {
		return denied(err.Error())
	}
	guest.Peer = checkClaim(shown[claimProperty])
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
