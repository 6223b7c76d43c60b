// Package broker runs a Tandem broker inside a Go program.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"example.com/tandem/impl/driver"
	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/host"
	"example.com/tandem/impl/internal/tape"
	"example.com/tandem/impl/logqueue"
	"example.com/tandem/model/inspect"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/server"
)

// Broker is a running broker.
type Broker struct {
	host           *host.Host
	server         *server.Server
	security       *security
	inForce        inForce
	address        string
	stock          Stock
	gateways       Gateways
	gatewayServers gatewayServers
	http           httpPort
	log            *logqueue.Queue
	storage        *storage       // nil unless Config.Data or Config.InMemory is set
	recorder       *tape.Recorder // nil unless Config.Record is set

	// statusCalls is the calls that wait for a status, by ID. The host's lock
	// guards it and lastStatusCall.
	statusCalls    map[uint64]chan inspect.Answered
	lastStatusCall uint64
	metered        metered

	// healthTurn is held by the one health check that is asking the machine.
	healthTurn chan struct{}

	ready, stopped chan struct{}
}

// Start listens, and returns once the broker is serving, which is after
// Config.Grace. The context bounds only this call.
//
// A data directory of an earlier format is migrated first, which takes time in proportion
// to its size. If ctx ends meanwhile, the next Start goes on from there.
func Start(ctx context.Context, config Config) (*Broker, error) {
	b := &Broker{statusCalls: map[uint64]chan inspect.Answered{}, ready: make(chan struct{}), stopped: make(chan struct{})}
	b.log = logqueue.For(cmp.Or(config.Logger, slog.Default()))
	config.Logger = b.log.Logger()
	defer b.log.Flush()
	b.healthTurn = make(chan struct{}, 1)
	if err := b.startMachine(ctx, config); err != nil {
		return nil, err
	}
	if err := b.open(ctx, config); err != nil {
		_ = b.release()
		return nil, err
	}
	return b, nil
}

// startMachine checks every setting before it touches the data directory.
func (b *Broker) startMachine(ctx context.Context, config Config) (err error) {
	if err := address.Congestion(config.Congestion).Check(); err != nil {
		return err
	}
	b.security, err = newSecurity(config)
	if err != nil {
		return err
	}
	b.inForce.config = config
	b.inForce.security.Store(b.security)
	settings, err := config.model(b.security)
	if err != nil {
		return err
	}
	b.server, err = server.New(settings)
	if err != nil {
		return err
	}
	b.stock, b.stock.Taps = config.Stock, settings.Stock.Taps
	b.gateways = config.Gateways.clone()
	b.stock.CurveKey, b.stock.TapLogins = "", nil
	options := b.security.hostOptions(config, b.notify)
	options.Congestion = address.Congestion(config.Congestion)
	options.AdmitStock, options.Drift = b.server.AdmitStock, driver.DriftOf(ctx)
	options.Lease = func() time.Duration { return settings.Live.Terms.Lease }
	options.Dialer, err = b.security.dialer(config)
	if err != nil {
		return err
	}
	b.storage, err = openStorage(ctx, config, options.Logger)
	if err != nil {
		return err
	}
	options.Effect = b.storage.perform
	b.recorder, err = tape.Create(tape.Options{Path: config.Record, Limit: int64(config.RecordBytes), Latest: config.RecordLatest}, options.Logger)
	if err != nil {
		return errors.Join(err, b.storage.close())
	}
	b.recorder.In(tape.ServerTarget, tape.New, settings)
	b.metered.Machine = b.recorder.Wrap(b.server)
	b.host = host.New(&clocked{Machine: &b.metered}, options)
	b.storage.serve(b.host)
	return nil
}

// open opens every port, and waits until the machine has started.
func (b *Broker) open(ctx context.Context, config Config) (err error) {
	b.address, err = b.listen(machine.Native, cmp.Or(config.Listen, DefaultAddress))
	if err != nil {
		return err
	}
	if err := b.openStock(); err != nil {
		return err
	}
	if err := b.openGateways(ctx); err != nil {
		return err
	}
	if err := b.openHTTP(ctx, config); err != nil {
		return err
	}
	select {
	case <-b.ready:
		b.host.Lock()
		defer b.host.Unlock()
		return b.server.StartError()
	case <-ctx.Done():
		return fmt.Errorf("start the broker: %w", ctx.Err())
	}
}

// release stops everything at once.
func (b *Broker) release() error {
	defer b.log.Flush()
	b.http.close()
	b.host.Close()
	b.gatewayServers.close()
	b.recorder.Close()
	return b.storage.close()
}

func (b *Broker) notify(token uint64) {
	switch token {
	case server.TokenStarted:
		close(b.ready)
	case server.TokenStatus:
		b.deliverStatus()
	case server.TokenStopped:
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
	b.recorder.In(tape.ServerTarget, "Shutdown", now)
	b.server.Shutdown(now)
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
