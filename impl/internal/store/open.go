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
func Open(ctx context.Context, dir string, log *slog.Logger) (*Store, error) {
	return open(ctx, vfs.Default, dir, serving, log)
}

// OpenToRead is Open, except that it leaves a directory of format 1 exactly as it is. Such a
// store takes no writes.
func OpenToRead(ctx context.Context, dir string, log *slog.Logger) (*Store, error) {
	return open(ctx, vfs.Default, dir, reading, log)
}

// Format returns the format that the directory is in.
func (s *Store) Format() uint64 { return s.format }

func open(ctx context.Context, files vfs.FS, dir string, use purpose, log *slog.Logger) (*Store, error) {
	s := &Store{dir: dir, files: files, log: log}
	s.arrived.L = &s.mu
	var err error
	s.lock, s.format, err = lockDirectory(dir)
	if err != nil {
		return nil, s.named(err)
	}
	s.space = newSpace(files, dir)
	switch {
	case s.format == 0:
		err = s.create()
	case s.format < Format && use == reading:
		err = s.readFormat1()
	default:
		err = s.reopen(ctx)
	}
	if err != nil {
		return nil, errors.Join(s.named(err), s.Close())
	}
	return s, nil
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
	s.format = Format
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

func (s *Store) readFormat1() (err error) {
	if _, err := verify(s.files, s.dir, s.log); err != nil {
		return err
	}
	s.db, err = openDatabase(s.files, s.dir, s.space, reading, s.log)
	if err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	}
	s.db.prefix = ""
	return nil
}

func (s *Store) reopen(ctx context.Context) error {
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
	found.removeStrayTables(s.files)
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
	s.db, err = openDatabase(s.files, s.dir, s.space, serving, s.log)
	if err != nil {
		return fmt.Errorf("cannot be written: %w", err)
	}
	return nil
}
