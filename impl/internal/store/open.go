package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Open opens a data directory, or makes one. It first migrates a directory of format 1, and
// ctx can interrupt that. Its errors name the directory.
//
// A sound directory on a full disk is no error. Do can read it, and under Serve every request
// fails, with the space that is needed, until a Reopen finds that.
func Open(ctx context.Context, dir string, log *slog.Logger) (*Store, error) {
	return open(ctx, vfs.Default, dir, serving, log)
}

// OpenToRead opens a data directory of any format without changing or making a file. Such a
// store takes no writes.
func OpenToRead(ctx context.Context, dir string, log *slog.Logger) (*Store, error) {
	return open(ctx, vfs.Default, dir, reading, log)
}

// Format returns the format that the directory is in.
func (s *Store) Format() uint64 { return s.format }

func open(ctx context.Context, files vfs.FS, dir string, use purpose, log *slog.Logger) (*Store, error) {
	s := &Store{dir: dir, files: files, log: log}
	s.arrived.L = &s.mu
	lock := lockDirectory
	if use == reading {
		lock = lockToRead
	}
	var err error
	s.lock, s.format, err = lock(dir)
	if err != nil {
		return nil, s.named(err)
	}
	s.space = newSpace(files, dir)
	if use == reading {
		err = s.openToRead(errors.New("is open only for reading"))
	} else {
		err = s.openToServe(ctx)
	}
	if err != nil {
		return nil, errors.Join(s.named(err), s.Close())
	}
	return s, nil
}

func (s *Store) openToServe(ctx context.Context) (err error) {
	s.locked, err = know(s.lock.Path())
	if err != nil {
		return fmt.Errorf("cannot be locked: %w", err)
	}
	if s.format == 0 {
		return s.create()
	}
	err = s.reopen(ctx)
	if errors.Is(err, errTooFull) {
		return s.openToRead(err)
	}
	return err
}

func (s *Store) create() (err error) {
	err = beginFormat(s.dir)
	if err == nil {
		s.db, err = openDatabase(s.files, s.dir, s.space, serving, s.log)
	}
	if err == nil {
		err = finishFormat(s.dir)
	}
	if err == nil {
		err = errors.Join(s.syncDir(s.dir), s.syncDir(s.files.PathDir(s.dir)))
	}
	if err != nil {
		return fmt.Errorf("cannot be made: %w", err)
	}
	s.format, s.failure = Format, nil
	s.space.measure()
	return nil
}

func (s *Store) syncDir(path string) error {
	dir, err := s.files.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// openToRead takes the reason with which writes are to fail.
func (s *Store) openToRead(reason error) error {
	found, err := verify(s.files, s.dir, s.log)
	if err != nil {
		return err
	}
	s.db, err = openDatabase(s.files, s.dir, s.space, reading, s.log)
	if err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	}
	s.db.unmigrated, s.failure = found.unmigrated, s.named(reason)
	return nil
}

var errTooFull = errors.New("cannot be written on a full disk")

func (s *Store) reopen(ctx context.Context) (err error) {
	if isInMemory(s.files) { // Nothing can have damaged it.
		s.db, err = openDatabase(s.files, s.dir, s.space, serving, s.log)
		return err
	}
	found, err := verify(s.files, s.dir, s.log)
	if err != nil {
		return err
	}
	if s.format < Format {
		if err := s.beginMigration(found); err != nil {
			return err
		}
		s.format = Format
	}
	found.removeStrays(s.files)
	// A page that a migration left may be a second link to one of Pebble's tables, so it must never be written over.
	if err := os.RemoveAll(filepath.Join(s.dir, pageFile)); err != nil {
		return fmt.Errorf("cannot be written: %w", err)
	}
	if found.unmigrated {
		if err := s.migrate(ctx); err != nil {
			return err
		}
	}
	s.space.measure()
	// Opening writes the logs out as tables, and begins a new log and a new manifest.
	needed := found.logBytes + s.space.memTable
	if s.space.free() < needed {
		s.space.giveUp(ballastFile, reserveFile)
	}
	s.db, err = openDatabase(s.files, s.dir, s.space, serving, s.log)
	switch {
	case isFull(err):
		return fmt.Errorf("%w: free %s there, and the broker goes on by itself: %w", errTooFull, mebibytes(needed), err)
	case err != nil:
		return fmt.Errorf("cannot be written: %w", err)
	}
	return nil
}
