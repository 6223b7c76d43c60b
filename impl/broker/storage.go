package broker

import (
	"context"
	"errors"
	"log/slog"

	"example.com/tandem/impl/internal/host"
	"example.com/tandem/impl/internal/store"
	"example.com/tandem/model/machine"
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

// storage carries out the effects of a broker that has a data directory: Disk and Post.
type storage struct {
	store  *store.Store
	pusher *pusher
}

// openStorage returns nil if the settings name no data directory.
func openStorage(ctx context.Context, config Config, logger *slog.Logger) (*storage, error) {
	if config.Data == "" {
		return nil, nil
	}
	opened, err := store.Open(ctx, config.Data, logger)
	if err != nil {
		return nil, err
	}
	if err := checkData(opened, config); err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return &storage{store: opened, pusher: newPusher()}, nil
}

// serve starts answering the machine's requests.
func (s *storage) serve(h *host.Host) {
	if s == nil {
		return
	}
	s.pusher.host = h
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
	if effect.Kind == machine.Disk {
		s.store.Submit(effect.Disk)
	} else {
		s.pusher.post(effect)
	}
}

// close is called after the host has closed. It finishes the writes that were asked for.
func (s *storage) close() error {
	if s == nil {
		return nil
	}
	s.pusher.close()
	return s.store.Close()
}
