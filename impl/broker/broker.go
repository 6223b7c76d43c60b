// Package broker runs a Tandem broker inside a Go program.
package broker

import (
	"cmp"
	"context"
	"fmt"

	"example.com/tandem/impl/internal/host"
	core "example.com/tandem/model/broker"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/stock"
)

// Broker is a running broker.
type Broker struct {
	host     *host.Host
	machine  *core.Broker
	security *security
	address  string
	stock    stockPorts

	ready, stopped chan struct{}
}

// Start listens, and returns once the broker is serving, which is after
// Config.Grace. The context bounds only this call.
func Start(ctx context.Context, config Config) (*Broker, error) {
	security, err := newSecurity(config)
	if err != nil {
		return nil, err
	}
	m, err := core.New(config.model(security))
	if err != nil {
		return nil, err
	}
	b := &Broker{machine: m, security: security, ready: make(chan struct{}), stopped: make(chan struct{})}
	if err := b.stock.add(m, config.Stock, security); err != nil {
		return nil, err
	}
	b.host = host.New(m, security.hostOptions(config, b.notify))
	if b.address, err = b.listen(machine.Native, cmp.Or(config.Listen, DefaultAddress)); err != nil {
		b.host.Close()
		return nil, err
	}
	if err := b.openStock(); err != nil {
		b.host.Close()
		return nil, err
	}
	select {
	case <-b.ready:
		return b, nil
	case <-ctx.Done():
		b.host.Close()
		return nil, fmt.Errorf("start the broker: %w", ctx.Err())
	}
}

func (b *Broker) notify(token uint64) {
	switch token {
	case core.TokenReady:
		close(b.ready)
	case stock.TokenClock:
		b.stock.setClock()
	case core.TokenStopped:
		close(b.stopped)
	}
}

// Address returns where the broker listens, with the port that it was given.
func (b *Broker) Address() string { return b.address }

// Close stops taking messages, gives subscribers up to Config.Reach to confirm
// those already taken, and closes every connection. If ctx ends first it closes
// them at once, and returns ctx's error.
func (b *Broker) Close(ctx context.Context) error {
	defer b.host.Close()
	b.machine.Shutdown(b.host.Lock())
	b.host.Unlock()
	select {
	case <-b.stopped:
		return nil
	default:
	}
	select {
	case <-b.stopped:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
