// Package broker runs a Tandem broker inside a Go program.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"example.com/tandem/impl/internal/host"
	"example.com/tandem/impl/internal/tape"
	core "example.com/tandem/model/broker"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/inspect"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/stock"
)

// Broker is a running broker.
type Broker struct {
	host       *host.Host
	machine    *core.Broker
	security   *security
	address    string
	stock      stockPorts
	http       httpPort
	inquiries  inquiries
	durability *durability
	recorder   *tape.Recorder // nil unless Config.Record is set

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
	options := security.hostOptions(config, b.notify)
	if options.Dialer, err = security.memberDialer(config); err != nil {
		return nil, err
	}
	if b.durability, err = addDurability(m, config, options.Logger); err != nil {
		return nil, err
	}
	options.Effect = b.durability.perform
	b.inquiries = inquiries{service: inspect.New(m, b.stock.service), waiting: map[uint64]chan Status{}}
	if err := b.startRecording(config, cmp.Or(options.Logger, slog.Default())); err != nil {
		return nil, errors.Join(err, b.durability.close())
	}
	b.host = host.New(b.durability, options)
	b.durability.serve(b.host)
	if b.address, err = b.listen(machine.Native, cmp.Or(config.Listen, DefaultAddress)); err != nil {
		_ = b.release()
		return nil, err
	}
	if err := b.openStock(); err != nil {
		_ = b.release()
		return nil, err
	}
	if err := b.openHTTP(ctx, config.HTTP); err != nil {
		_ = b.release()
		return nil, err
	}
	select {
	case <-b.ready:
		if err := b.startError(); err != nil {
			_ = b.release()
			return nil, err
		}
		return b, nil
	case <-ctx.Done():
		_ = b.release()
		return nil, fmt.Errorf("start the broker: %w", ctx.Err())
	}
}

// release stops everything at once.
func (b *Broker) release() error {
	b.http.close()
	b.host.Close()
	b.recorder.Close()
	return b.durability.close()
}

func (b *Broker) notify(token uint64) {
	switch token {
	case core.TokenReady:
		if b.durability.member == nil { // A member's grace ends with each election that it wins.
			close(b.ready)
		}
	case cluster.TokenStarted:
		close(b.ready)
	case inspect.TokenStatus:
		b.inquiries.deliver()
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
func (b *Broker) Close(ctx context.Context) (err error) {
	defer func() { err = errors.Join(err, b.release()) }()
	now := b.host.Lock()
	b.recorder.In("broker", "Shutdown", now)
	b.machine.Shutdown(now)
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
