package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/trust"
	core "example.com/tandem/model/client"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

const (
	// errandPatience is how long a broker may be silent before the next is tried.
	errandPatience = 5 * time.Second
	// errandPause is the wait between rounds, and between heartbeats.
	errandPause = 100 * time.Millisecond
	// errandFrameBytes is room for a page that ends in the largest message.
	errandFrameBytes = 1<<30 + 4<<20
	// maxErrandBrokers bounds the addresses that are learnt.
	maxErrandBrokers = 64
)

// errand takes one request from broker to broker until one of them deals with it.
type errand struct {
	settings
	// refusal is a member's word that there is no leader.
	refusal string
}

func runErrand(ctx context.Context, brokers string, options []Option, work func(*visit) error) error {
	e := errand{settings: settings{config: core.DefaultConfig()}}
	for _, option := range options {
		option.applyToClient(&e.settings)
	}
	if err := errors.Join(e.resolve(brokers), e.identify()); err != nil {
		return err
	}
	for {
		final, err := e.round(ctx, work)
		if final {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(errandPause):
		}
	}
}

// round tries each broker once, those that it learns of included.
func (e *errand) round(ctx context.Context, work func(*visit) error) (final bool, err error) {
	answered, led := false, false
	for i := 0; i < len(e.config.Brokers) && (i == 0 || ctx.Err() == nil); i++ {
		v := &visit{errand: e}
		if err = v.run(ctx, e.config.Brokers[i], work); err == nil {
			return true, nil
		}
		answered, led = answered || errors.Is(err, errSecondBest), led || v.led
		err = fmt.Errorf("%s: %w", e.config.Brokers[i], err)
		if v.final || slices.ContainsFunc([]error{ErrInvalid, ErrLimit, ErrDenied, ErrVersion}, func(kind error) bool { return errors.Is(err, kind) }) {
			return true, err
		}
	}
	switch {
	case answered:
		return true, nil
	case e.refusal != "" && !led:
		return true, fmt.Errorf("%w: %s", ErrUnavailable, e.refusal)
	}
	e.refusal = ""
	return false, err
}

// visit is an errand's connection to one broker.
type visit struct {
	errand *errand
	socket net.Conn
	// led says that the broker knows of a leader, and final that the work has
	// gone too far to be tried elsewhere.
	led, final bool

	splitter       wire.Splitter
	buffer, unread []byte
}

func (v *visit) run(ctx context.Context, at string, work func(*visit) error) error {
	remote, err := address.Parse(at)
	if err != nil {
		return errors.New(err.Error())
	}
	dialling, cancel := context.WithTimeout(ctx, errandPatience)
	defer cancel()
	socket, err := remote.Dial(dialling)
	if err != nil {
		return errors.New(err.Error()) // Its deadline is not the caller's.
	}
	var beating sync.WaitGroup
	defer beating.Wait()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	_ = socket.SetDeadline(time.Now().Add(errandPatience)) // A broken socket fails its next use.
	if v.socket, err = v.errand.dialer.Handshake(socket, remote.Host, machine.Effect{}); err != nil {
		return link.Failure(machine.Event{Cause: err.Error(), Refusal: trust.Classify(err)})
	}
	_ = socket.SetDeadline(time.Time{})
	v.buffer = make([]byte, 64<<10)
	beating.Go(func() { v.beat(ctx) })
	return work(v)
}

// beat keeps the broker from giving up on a caller that is slow to write a backup.
func (v *visit) beat(ctx context.Context) {
	for ticks := time.Tick(errandPause); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			_, _ = v.socket.Write(wire.Append(nil, &wire.Heartbeat{})) // The reader learns of a failure.
		}
	}
}

// exchange sends a frame and waits for its answer, which is good until the next.
func (v *visit) exchange(request, answer wire.Frame) error {
	if _, err := v.socket.Write(wire.Append(nil, request)); err != nil {
		return err
	}
	for {
		kind, fields, err := v.next()
		switch {
		case err != nil:
		case kind == answer.Kind():
			return wire.Decode(fields, answer)
		case kind == wire.KindMembers:
			err = wire.Handle(fields, v.members)
		case kind == wire.KindGoodbye:
			err = wire.Handle(fields, func(goodbye *wire.Goodbye) error { return goodbye.Reason.Err() })
		}
		if err != nil {
			return err
		}
	}
}

func (v *visit) next() (wire.Kind, []byte, error) {
	for {
		frame, ok, err := v.splitter.Next(&v.unread, errandFrameBytes)
		switch {
		case err != nil:
			return 0, nil, err
		case ok && frame.Flags&wire.FlagCommand == 0 && len(frame.Body) > 0:
			return wire.Kind(frame.Body[0]), frame.Body[1:], nil
		case !ok:
			_ = v.socket.SetReadDeadline(time.Now().Add(errandPatience))
			count, err := v.socket.Read(v.buffer)
			if v.unread = v.buffer[:count]; count == 0 && err != nil {
				return 0, nil, link.Failure(machine.Event{Cause: err.Error(), Refusal: trust.Classify(err)})
			}
		}
	}
}

func (v *visit) members(frame *wire.Members) error {
	e := v.errand
	if v.led = frame.Leader != ""; frame.Refusal != "" {
		e.refusal = frame.Refusal
	}
	for _, at := range append([]string{frame.Leader}, frame.Addresses...) {
		if at != "" && !slices.Contains(e.config.Brokers, at) && len(e.config.Brokers) < maxErrandBrokers {
			e.config.Brokers = append(e.config.Brokers, at)
		}
	}
	return nil
}
