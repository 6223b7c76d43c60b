package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/host"
	"example.com/tandem/impl/internal/opening"
	"example.com/tandem/impl/internal/trust"
	"example.com/tandem/model/gateway/mqtt"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/server"
)

// Gateways opens ports for the clients of other protocols. Each takes any number of addresses,
// written as Config.Listen is, or as tls://host:port to use the certificate in Config.TLS. They
// need Config.Data or Config.InMemory.
type Gateways struct {
	// MQTT is for versions 3.1, 3.1.1 and 5, AMQP for 0-9-1, and STOMP for 1.0 to 1.2.
	MQTT, AMQP, STOMP []string
	// WebSocket serves MQTT at /mqtt and STOMP at /stomp.
	WebSocket []string
	// PubSub serves Google Pub/Sub's API, by gRPC and REST.
	PubSub []string

	// MQTTBacklogMessages and MQTTBacklogBytes bound what one MQTT session keeps for its client.
	MQTTBacklogMessages, MQTTBacklogBytes int
	// MQTTMaxKeepAlive is the longest keep-alive that a client of MQTT 5 is granted.
	MQTTMaxKeepAlive time.Duration
}

// Gateways returns the settings of other protocols, with the ports that the broker was given.
func (b *Broker) Gateways() Gateways { return b.gateways.clone() }

func (g Gateways) clone() Gateways {
	for _, addresses := range [...]*[]string{&g.MQTT, &g.AMQP, &g.STOMP, &g.WebSocket, &g.PubSub} {
		*addresses = slices.Clone(*addresses)
	}
	return g
}

// ports returns those that clients can reach.
func (g Gateways) ports() (ports []machine.Port) {
	for _, port := range [...]struct {
		kind      machine.Port
		addresses int
	}{
		{machine.MQTT, len(g.MQTT) + len(g.WebSocket)}, {machine.AMQP, len(g.AMQP)},
		{machine.STOMP, len(g.STOMP) + len(g.WebSocket)}, {machine.PubSub, len(g.PubSub)},
	} {
		if port.addresses > 0 {
			ports = append(ports, port.kind)
		}
	}
	return ports
}

func (g Gateways) mqtt() mqtt.Config {
	m := mqtt.DefaultConfig()
	m.BacklogMessages, m.BacklogBytes = cmp.Or(g.MQTTBacklogMessages, m.BacklogMessages), cmp.Or(g.MQTTBacklogBytes, m.BacklogBytes)
	m.MaxKeepAlive = cmp.Or(g.MQTTMaxKeepAlive, m.MaxKeepAlive)
	return m
}

// listenFunc opens a port, and returns the address that it is bound to.
type listenFunc func(ctx context.Context, at address.Address, secure bool) (string, error)

func (b *Broker) openGateways(ctx context.Context) error {
	for _, port := range [...]struct {
		name      string
		addresses []string
		listen    listenFunc
	}{
		{"mqtt", b.gateways.MQTT, b.listenFor(machine.MQTT)},
		{"amqp", b.gateways.AMQP, b.listenFor(machine.AMQP)},
		{"stomp", b.gateways.STOMP, b.listenFor(machine.STOMP)},
		{"websocket", b.gateways.WebSocket, b.listenForWebSockets},
		{"pubsub", b.gateways.PubSub, b.listenForPubSub},
	} {
		for i, text := range port.addresses {
			bound, err := b.openGateway(ctx, text, port.listen)
			if err != nil {
				return fmt.Errorf("%s: %w", port.name, err)
			}
			port.addresses[i] = bound
		}
	}
	return nil
}

func (b *Broker) openGateway(ctx context.Context, text string, listen listenFunc) (string, error) {
	s := b.security
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	secure := strings.EqualFold(scheme, "tls")
	switch {
	case secure && s.gate.TLS == nil:
		return "", fmt.Errorf("%w: a tls:// address uses the broker's certificate, and it has none; set --tls-cert and --tls-key, or Config.TLS", ErrInvalid)
	case secure:
		text = rest
	case s.demandsCertificates():
		return "", fmt.Errorf("%w: %q would let clients in without the certificate that mutual TLS demands; write it as tls://host:port", ErrInvalid, text)
	}
	at, err := address.Parse(text)
	if err != nil {
		return "", err
	}
	bound, err := listen(ctx, at, secure)
	if err != nil {
		return "", err
	}
	s.warnIfExposed(bound, s.anonymous, secure)
	if secure {
		bound = strings.Replace(bound, "tcp://", "tls://", 1)
	}
	return bound, nil
}

// listenFor is for a protocol that is spoken straight over TCP or TLS.
func (b *Broker) listenFor(port machine.Port) listenFunc {
	opener := server.Openers{}.Of(port)
	return func(_ context.Context, at address.Address, secure bool) (string, error) {
		handshake := func(acceptor *trust.Acceptor, socket net.Conn, reserve func(string) error) (trust.Accepted, error) {
			if !secure {
				return opening.Accept(acceptor.Users, socket, nil, opener, reserve)
			}
			encrypted := tls.Server(socket, acceptor.TLS)
			if err := encrypted.Handshake(); err != nil {
				return trust.Accepted{}, err
			}
			return opening.Accept(acceptor.Users, encrypted, new(encrypted.ConnectionState()), opener, reserve)
		}
		return b.host.ListenAt(host.Entrance{Port: port, Handshake: handshake}, at.String())
	}
}
