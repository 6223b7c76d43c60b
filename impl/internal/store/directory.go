package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

// Format is the version of the data directory that this build writes, and the newest that it
// reads. It covers the files and the layout of the keys and values in them.
const Format = 2

// What a data directory holds.
const (
	formatFile    = "FORMAT"  // formatPrefix and a number; written last when the directory is made
	lockFile      = "LOCK"    // held while a broker runs
	syncPointFile = "SYNCED"  // how far the database is known to reach
	ballastFile   = "BALLAST" // space that is given up when the disk fills
	reserveFile   = "RESERVE" // space that is given up only to open the database on a full disk
	pageFile      = "PAGE"    // the table that a migration or a vacuum is writing
	pebbleDir     = "pebble"
	logSuffix     = ".log"

	formatPrefix = "tandem data directory, format "
	// partSuffix marks the format file of a directory that is being made or erased, and
	// nextSuffix the one that is about to replace another.
	partSuffix = ".part"
	nextSuffix = ".next"
)

// The reasons for which Open refuses a directory. It leaves it untouched.
var (
	ErrInUse   = errors.New("is in use: another broker has it open")
	ErrNewer   = errors.New("has a newer format")
	ErrDamaged = errors.New("is damaged")
	ErrForeign = errors.New("holds files that are not Tandem's")
	ErrNoRoom  = errors.New("has no room")
)

// ErrUnmade is OpenToRead's error for a directory that is missing or empty.
var ErrUnmade = errors.New("holds no data")

// lockDirectory locks dir, making it if need be, and returns its format, or zero if it is new.
func lockDirectory(dir string) (lock *flock.Flock, format uint64, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, 0, fmt.Errorf("cannot be made: %w", err)
	}
	// Look before locking, since locking makes a file.
	if _, err := inspect(dir); err != nil {
		return nil, 0, err
	}
	lock = flock.New(filepath.Join(dir, lockFile))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, 0, fmt.Errorf("cannot be locked: %w", err)
	}
	if !locked {
		return nil, 0, ErrInUse
	}
	format, err = inspect(dir)
	if err != nil {
		return nil, 0, errors.Join(err, lock.Unlock())
	}
	return lock, format, nil
}

// lockToRead is lockDirectory for a reader, which makes no file. A directory that has no lock
// file, as a copy may not, is in no broker's use.
func lockToRead(dir string) (lock *flock.Flock, format uint64, err error) {
	lock = flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))
	switch locked, err := lock.TryRLock(); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, 0, fmt.Errorf("cannot be locked: %w", err)
	case !locked:
		return nil, 0, ErrInUse
	}
	format, err = inspect(dir)
	if err == nil && format == 0 || errors.Is(err, fs.ErrNotExist) {
		err = ErrUnmade
	}
	if err != nil {
		return nil, 0, errors.Join(err, lock.Unlock())
	}
	return lock, format, nil
}

func inspect(dir string) (uint64, error) {
	text, err := os.ReadFile(filepath.Join(dir, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, checkUnused(dir)
	}
	if err != nil {
		return 0, fmt.Errorf("cannot be read: %w", err)
	}
	number, prefixed := strings.CutPrefix(strings.TrimSpace(string(text)), formatPrefix)
	format, err := strconv.ParseUint(number, 10, 64)
	switch {
	case !prefixed || err != nil || format == 0:
		return 0, fmt.Errorf("%w: %s does not name a format", ErrDamaged, formatFile)
	case format > Format:
		return 0, fmt.Errorf("%w, %d, and this version of Tandem reads format %d", ErrNewer, format, Format)
	}
	return format, nil
}

// checkUnused accepts a directory that is empty, or whose making was cut short.
func checkUnused(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	}
	_, err = os.Stat(filepath.Join(dir, formatFile+partSuffix))
	unfinished := err == nil
	for _, entry := range entries {
		switch name := entry.Name(); name {
		case lockFile, formatFile + partSuffix, "lost+found":
		case pebbleDir, syncPointFile, ballastFile, reserveFile:
			if !unfinished {
				return fmt.Errorf("%w: %s is missing", ErrDamaged, formatFile)
			}
		default:
			return fmt.Errorf("%w, such as %q", ErrForeign, name)
		}
	}
	return nil
}

// beginFormat and finishFormat bracket the making of a directory, so that one
// cut short is told apart from one that has lost its format file.
func beginFormat(dir string) error {
	return errors.Join(writeFormat(filepath.Join(dir, formatFile+partSuffix)), os.RemoveAll(filepath.Join(dir, pebbleDir)))
}

func finishFormat(dir string) error {
	return os.Rename(filepath.Join(dir, formatFile+partSuffix), filepath.Join(dir, formatFile))
}

// replaceFormat makes the format file name this build's format, in one step.
func replaceFormat(dir string) error {
	next := filepath.Join(dir, formatFile+nextSuffix)
	if err := writeFormat(next); err != nil {
		_ = os.Remove(next) // It may not have been made.
		return err
	}
	return os.Rename(next, filepath.Join(dir, formatFile))
}

func writeFormat(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%s%d\n", formatPrefix, Format)
	return errors.Join(err, file.Sync(), file.Close())
}
