package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Erase removes all that the directory holds but its lock. That needs no room on the disk, and
// works after a failure. Requests then fail until Remake. Neither may be used beside Serve.
func (s *Store) Erase() error {
	s.fail(errors.New("erased"))
	if s.format == 0 {
		return nil
	}
	// With its format file under this name, the directory counts as new wherever the rest is cut short.
	part := filepath.Join(s.dir, formatFile+partSuffix)
	err := os.Rename(filepath.Join(s.dir, formatFile), part)
	if err == nil {
		s.format, err = 0, s.syncDir(s.dir)
	}
	for _, name := range []string{pebbleDir, syncPointFile, ballastFile, reserveFile, pageFile} {
		if err == nil {
			err = os.RemoveAll(filepath.Join(s.dir, name))
		}
	}
	if err == nil {
		err = s.syncDir(s.dir)
	}
	if err == nil {
		err = os.Remove(part)
	}
	if err != nil {
		return s.named(fmt.Errorf("cannot be erased: %w", err))
	}
	return nil
}

// Discard erases the directory, removes its lock too, and closes the store.
func (s *Store) Discard() error {
	if err := errors.Join(s.Erase(), s.Close()); err != nil {
		return err
	}
	return os.Remove(filepath.Join(s.dir, lockFile))
}

// Remake makes an erased directory anew, if the disk has room for so many bytes of pairs.
func (s *Store) Remake(pairBytes uint64) error {
	s.space = newSpace(s.files, s.dir)
	needed := pairBytes + reserveMemTables*s.space.memTable
	if free := s.space.free(); pairBytes > 0 && free < needed {
		return s.named(fmt.Errorf("%w: it needs %s free, and the disk has %s", ErrNoRoom, mebibytes(needed), mebibytes(free)))
	}
	if err := s.create(); err != nil {
		return s.named(err)
	}
	return nil
}
