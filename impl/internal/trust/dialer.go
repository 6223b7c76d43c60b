package trust

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"

	"example.com/tandem/impl/internal/zmtp"
	"example.com/tandem/model/machine"
)

// Dialer is the dialling end's credentials. The zero value has none.
type Dialer struct {
	// TLS, if set, is for links to brokers.
	TLS *tls.Config
	// Token is shown to brokers, and to nobody else.
	Token Token
	// Key proves a client's ID.
	Key *Key
	// Taps is the logins of those taps that need one, by address.
	Taps map[string]zmtp.Client
}

// Handshake does what a Dial effect asks on a fresh socket to the named host, and
// returns the connection to go on with. The caller sets the deadline.
func (d *Dialer) Handshake(socket net.Conn, host string, dial machine.Effect) (net.Conn, error) {
	var config *tls.Config
	var shown zmtp.Metadata
	switch {
	case dial.Port != machine.Native:
		return d.Taps[dial.Address].Connect(socket, dial.Port)
	case dial.Peer == 0:
		config, shown = d.forBroker(host)
	case dial.Secure && d.Key == nil:
		return nil, errors.New("a secure link to a client needs a key")
	case dial.Secure:
		config = d.Key.config(dial.Peer)
	}
	if config != nil {
		secure := tls.Client(socket, config)
		if err := secure.Handshake(); err != nil {
			if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
				return nil, errPlainPeer
			}
			return nil, err
		}
		socket = secure
	}
	_, err := zmtp.Connect(socket, dial.Port, shown)
	return socket, err
}

func (d *Dialer) forBroker(host string) (*tls.Config, zmtp.Metadata) {
	shown := zmtp.Metadata{}
	if d.Token != "" {
		shown[tokenProperty] = string(d.Token)
	}
	if d.Key != nil {
		shown[claimProperty] = d.Key.claim()
	}
	config := d.TLS.Clone()
	if config != nil {
		config.ServerName = cmp.Or(config.ServerName, host, "localhost")
	}
	return config, shown
}
