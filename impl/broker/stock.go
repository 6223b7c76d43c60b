package broker

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/impl/internal/address"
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
// the broker was given.
func (b *Broker) Stock() Stock {
	bound := b.stock
	bound.Taps = slices.Clone(bound.Taps)
	return bound
}

func (s Stock) model(rules *security) (zmq.Config, error) {
	config := zmq.DefaultConfig()
	config.QueueBytes, config.Stall = cmp.Or(s.XPubQueueBytes, config.QueueBytes), cmp.Or(s.XPubStall, config.Stall)
	config.Overflow, config.LeaderOnly, config.Heartbeats = s.XPubOverflow, s.LeaderOnly, s.Heartbeats
	for _, text := range s.Taps {
		if err := rules.checkPort(machine.Tap); err != nil {
			return config, err
		}
		parsed, err := address.Parse(text)
		if err != nil {
			return config, fmt.Errorf("tap: %w", err)
		}
		// A second connection would bring every message again.
		if !slices.Contains(config.Taps, parsed.String()) {
			config.Taps = append(config.Taps, parsed.String())
		}
	}
	return config, nil
}

func (b *Broker) openStock() (err error) {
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
