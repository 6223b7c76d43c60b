package broker

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/zmtp"
	"example.com/tandem/model/gateway/zmq"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// Stock is the settings for unmodified ZeroMQ programs. No port is open unless
// it is given an address.
type Stock struct {
	// XSub is where PUB sockets connect, XPub where SUB sockets do, and Pull
	// where PUSH sockets do.
	XSub, XPub, Pull string
	// Taps is the addresses of PUB sockets for the broker to dial.
	Taps []string

	// XPubOverflow is what happens when a SUB socket's queue is full.
	XPubOverflow Overflow
	// XPubQueueBytes is the size of each SUB socket's queue: 8 MiB.
	XPubQueueBytes int
	// XPubStall is how long a SUB socket may take nothing and still hold publishers back: 1 s.
	XPubStall time.Duration

	// LeaderOnly makes a follower of a cluster hang up on stock sockets. It is for
	// programs that connect one socket to every member, and would otherwise send
	// or get each message once for each.
	LeaderOnly bool
	// Heartbeats says that the PUB and PUSH sockets use ZMTP heartbeats. A socket
	// that is being held back is then kept alive even before its first PING has been read.
	Heartbeats bool
	// ForwardSubscriptions asks PUB sockets and taps for just what has subscribers, and tells
	// them of each new subscription, as a proxy does. Otherwise they are asked for everything.
	ForwardSubscriptions bool

	// CurveKey is the broker's secret CURVE key, in Z85.
	CurveKey string
	// Mechanisms is those that the ports take, of "null", "plain" and "curve". With a CurveKey
	// the default is CURVE alone. Otherwise it is NULL, and PLAIN too if there are users and no TLS.
	Mechanisms []string
	// TapLogins is by a tap's address. The entry for "" is for every tap that has none of its own.
	TapLogins map[string]TapLogin
}

// Overflow is what happens when a queue is full, the same type as a client's.
type Overflow = message.Overflow

// The overflow policies that a SUB socket can have.
const (
	// Block slows publishers to the socket's pace, unless it has stalled. It is the default.
	Block = message.Block
	// Drop discards the socket's oldest messages, and holds nobody back.
	Drop = message.Drop
)

// Stock returns the settings for unmodified ZeroMQ programs, with the ports that
// the broker was given, and without CurveKey and TapLogins.
func (b *Broker) Stock() Stock {
	bound := b.stock
	bound.Taps, bound.Mechanisms = slices.Clone(bound.Taps), slices.Clone(bound.Mechanisms)
	return bound
}

func (s Stock) model(rules *security) (config zmq.Config, err error) {
	config = zmq.DefaultConfig()
	config.QueueBytes, config.Stall = cmp.Or(s.XPubQueueBytes, config.QueueBytes), cmp.Or(s.XPubStall, config.Stall)
	config.Overflow, config.LeaderOnly, config.Heartbeats = s.XPubOverflow, s.LeaderOnly, s.Heartbeats
	config.ForwardSubscriptions = s.ForwardSubscriptions
	config.Taps, err = s.tapAddresses()
	if len(config.Taps) > 0 {
		err = rules.checkPort(machine.Tap)
	}
	return config, err
}

// tapAddresses returns each tap once, since a second connection would bring every message again.
func (s Stock) tapAddresses() (taps []string, err error) {
	for _, text := range s.Taps {
		parsed, err := address.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("tap: %w", err)
		}
		if !slices.Contains(taps, parsed.String()) {
			taps = append(taps, parsed.String())
		}
	}
	return taps, nil
}

func (b *Broker) openStock() (err error) {
	if s := b.security; s.offers(zmtp.Curve) {
		s.logger.Info("stock sockets that use CURVE need this server key", "key", s.gate.Stock.Secret.Public().Z85())
	}
	for _, port := range []struct {
		kind    machine.Port
		address *string
	}{
		{machine.XSub, &b.stock.XSub},
		{machine.XPub, &b.stock.XPub},
		{machine.Pull, &b.stock.Pull},
	} {
		if *port.address == "" {
			continue
		}
		*port.address, err = b.listen(port.kind, *port.address)
		if err != nil {
			return fmt.Errorf("%s: %w", port.kind, err)
		}
	}
	return nil
}
