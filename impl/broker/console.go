package broker

import (
	"errors"
	"net"
	"net/http"
	"net/netip"

	"example.com/tandem/impl/client"
	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/console"
	"example.com/tandem/impl/internal/embedded"
	"example.com/tandem/impl/internal/host"
	"example.com/tandem/impl/internal/trust"
	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
)

// consoleHost is the broker as its console sees it.
type consoleHost struct {
	broker *Broker
	// The rest cannot change while the broker runs. native is the address of its native port.
	native               address.Address
	hasQueues, inCluster bool
}

func (b *Broker) newConsole(config Config, at address.Address) *console.Console {
	hosts := config.HTTPHosts
	if at.Host != "" {
		hosts = append([]string{at.Host}, hosts...)
	}
	return console.New(b.consoleHost(config), hosts)
}

func (b *Broker) consoleHost(config Config) consoleHost {
	native, _ := address.Parse(b.address) // The port is open, so its address is valid.
	return consoleHost{b, native, config.Data != "" || config.InMemory, config.Cluster != nil}
}

// HasQueues implements console.Broker.
func (c consoleHost) HasQueues() bool { return c.hasQueues }

// InCluster implements console.Broker.
func (c consoleHost) InCluster() bool { return c.inCluster }

// Identify implements console.Broker. A request logs in as a native client does. One that proves
// no name needs the port's own rule too, since the port may be open to more people than the native one.
func (c consoleHost) Identify(r *http.Request) (console.Caller, error) {
	s, token := c.broker.inForce.security.Load(), bearerToken(r)
	if s.demandsCertificates() && (r.TLS == nil || len(r.TLS.VerifiedChains) == 0) {
		return console.Caller{}, errors.New("the broker requires a client certificate, over https")
	}
	if s.gate.Users == nil {
		token = "" // Nothing has checked it.
	}
	name, err := s.gate.Users.Identify(token, r.TLS)
	if err != nil {
		return console.Caller{}, err
	}
	if name == "" && s.policy.HTTP().Admin.IsEmpty() {
		return console.Caller{}, errors.New("the broker requires a token")
	}
	if !s.policy.HasRules() && !s.demandsCertificates() && c.native.IsLocal() && !comesFromHere(r) {
		return console.Caller{}, errors.New("the broker has no users and serves only its own machine, and so does its console; add users, or widen --listen")
	}
	login, err := s.gate.Users.Login(token, r.TLS)
	return console.Caller{Login: login, Grant: s.policy.User(name), Token: string(token), Open: !s.policy.HasRules()}, err
}

// comesFromHere reports whether a request came by loopback, or by an ipc socket, whose peer has no port.
func comesFromHere(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	return err != nil || peer.Addr().IsLoopback()
}

// Link implements console.Broker. The options are for a cluster, whose leader may be another member.
func (c consoleHost) Link(caller console.Caller) (*embedded.Link, []client.Option) {
	b := c.broker
	link := &embedded.Link{Address: b.address, Dial: func(id uint64) (net.Conn, error) { return c.dial(caller.Login, id) }}
	options := []client.Option{client.WithToken(caller.Token)}
	if net.ParseIP(c.native.Host).IsUnspecified() {
		// Outside routing mode, subscribers take a loopback address for the one at which they reach the broker.
		link.Address = "tcp://127.0.0.1:0"
		options = append(options, client.WithListen(net.JoinHostPort(c.native.Host, "0")))
	}
	b.inForce.mutex.Lock()
	defer b.inForce.mutex.Unlock()
	s := b.inForce.security.Load()
	if dialer, err := s.dialer(b.inForce.config); err == nil && dialer.TLS != nil {
		if caller.Token == "" && s.gate.Users != nil {
			// With no token to go by, the leader would take the caller for this member.
			dialer.TLS.Certificates, dialer.TLS.GetClientCertificate = nil, nil
		}
		options = append(options, client.WithTLS(dialer.TLS))
	}
	return link, options
}

func (c consoleHost) dial(login access.Login, id uint64) (net.Conn, error) {
	clients, brokers := net.Pipe()
	handshake := func(_ *trust.Acceptor, socket net.Conn, reserve func(user string) error) (trust.Accepted, error) {
		return trust.Accepted{Socket: socket, Identity: login.User, Credential: login.Credential, Peer: id}, reserve(login.User)
	}
	if err := c.broker.host.Admit(host.Entrance{Port: machine.Native, Handshake: handshake}, brokers, c.broker.address, "(in the broker)"); err != nil {
		return nil, errors.Join(err, clients.Close())
	}
	return clients, nil
}
