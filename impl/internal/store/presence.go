package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A file that is open can still be written and synced after it has lost its name, and all
// of that is gone at the next start. So no write succeeds unless the files that a start
// would need are still in their places afterwards.

var errRemoved = errors.New("has been removed or replaced while the broker ran")

// knownFile is a path, and the file that it led to.
type knownFile struct {
	path string
	info fs.FileInfo
}

func know(path string) (*knownFile, error) {
	info, err := os.Stat(path)
	return &knownFile{path, info}, err
}

// check returns an error unless the path still leads to the same file. A nil file passes.
func (k *knownFile) check() error {
	if k == nil {
		return nil
	}
	info, err := os.Stat(k.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(info, k.info) {
		return fmt.Errorf("%w: %s is gone; put the directory back, or restart the broker", errRemoved, filepath.Base(k.path))
	}
	return err
}

// checkPresent returns an error unless the directory is the one that was locked. The lock
// file stays open, so no other file can be given its number.
func (s *Store) checkPresent() error {
	if err := s.locked.check(); err != nil || isInMemory(s.files) {
		return err
	}
	if _, err := os.Stat(filepath.Join(s.dir, formatFile)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s is gone", errRemoved, formatFile)
	}
	return nil
}

// track notes a new log or manifest, and ignores any other file.
func (f *failStop) track(path string) {
	if isInMemory(f.FS) {
		return
	}
	newest := &f.newestLog
	if _, isManifest := manifestNumber(path); isManifest {
		newest = &f.newestManifest
	} else if filepath.Ext(path) != logSuffix {
		return
	}
	known, err := know(path)
	f.fail(err)
	if err == nil {
		newest.Store(known)
	}
}

// checkPresent returns an error if the log or the manifest that is being written has gone.
// Pebble itself removes one only after it has made the next.
func (f *failStop) checkPresent() error {
	log, manifest := f.newestLog.Load(), f.newestManifest.Load()
	if err := log.check(); err != nil && f.newestLog.Load() == log {
		return err
	}
	if err := manifest.check(); err != nil && f.newestManifest.Load() == manifest {
		return err
	}
	return nil
}
