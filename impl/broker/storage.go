package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/checker"
	"example.com/tandem/impl/internal/host"
	"example.com/tandem/impl/internal/store"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/server"
)

// The reasons for which Start refuses a data directory, for use with errors.Is.
// The error names the directory, which is left untouched.
var (
	// ErrDataInUse is a directory that another broker has open.
	ErrDataInUse = store.ErrInUse
	// ErrDataNewer is one in a later release's format.
	ErrDataNewer = store.ErrNewer
	// ErrDataDamaged is one whose files are missing, cut short or changed.
	ErrDataDamaged = store.ErrDamaged
	// ErrDataForeign is one that holds somebody else's files.
	ErrDataForeign = store.ErrForeign
	// ErrDataNoRoom is one whose disk has too little free space to migrate it from an
	// earlier format, or for Restore to fill it.
	ErrDataNoRoom = store.ErrNoRoom
)

// timeoutsPerClose is how many times Config.DiskTimeout a broker that stops waits for its disk.
const timeoutsPerClose = 6

// storage carries out the effects of a broker that has a data directory: Disk, Post and Check.
type storage struct {
	store   *store.Store
	pusher  *pusher
	checker *checker.Checker
	host    *host.Host
	// patience is how long close waits for the disk.
	patience time.Duration
}

func openStore(ctx context.Context, config Config, logger *slog.Logger) (*store.Store, error) {
	if !config.InMemory {
		return store.Open(ctx, config.Data, logger)
	}
	logger.Warn("running in memory: no message, queue or session will survive this broker")
	return store.OpenInMemory(cmp.Or(config.Limits.InMemoryBytes, store.DefaultMemoryBytes), logger)
}

// openStorage returns nil if the broker does live messaging only.
func openStorage(ctx context.Context, config Config, logger *slog.Logger) (*storage, error) {
	if config.Data == "" && !config.InMemory {
		return nil, nil
	}
	opened, err := openStore(ctx, config, logger)
	if err != nil {
		return nil, err
	}
	if err := checkData(opened, config); err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return &storage{
		store: opened, pusher: newPusher(address.Congestion(config.Congestion)),
		checker:  checker.New(checker.Limits{Time: config.Limits.SchemaTime, Memory: config.Limits.SchemaMemory}),
		patience: timeoutsPerClose * cmp.Or(config.DiskTimeout, server.DefaultDiskTimeout),
	}, nil
}

// serve starts answering the machine's requests.
func (s *storage) serve(h *host.Host) {
	if s == nil {
		return
	}
	s.host, s.pusher.host = h, h
	var events []machine.Event
	s.store.Serve(func(results []*machine.DiskResult) {
		for _, result := range results {
			events = append(events, machine.Event{Kind: machine.DiskDone, Disk: result})
		}
		h.Deliver(events...)
		clear(events)
		events = events[:0]
	})
}

// perform runs under the host's lock.
func (s *storage) perform(effect machine.Effect) {
	switch effect.Kind {
	case machine.Disk:
		s.store.Submit(effect.Disk)
	case machine.Check:
		s.checker.Start(effect.Check, func(result *machine.CheckResult) {
			s.host.Deliver(machine.Event{Kind: machine.Checked, Token: effect.Token, Check: result})
		})
	default:
		s.pusher.post(effect)
	}
}

// close is called after the host has closed. It finishes the writes that were asked for.
func (s *storage) close() error {
	if s == nil {
		return nil
	}
	s.pusher.close()
	s.checker.Close()
	closed := make(chan error, 1)
	go func() { closed <- s.store.Close() }()
	select {
	case err := <-closed:
		return err
	case <-time.After(s.patience):
		return fmt.Errorf("the disk has not answered for %v; the data directory stays locked until it does", s.patience)
	}
}
