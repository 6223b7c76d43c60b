package store

import (
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"
)

const cacheBytes = 8 << 20

// purpose is what a database is opened for.
type purpose uint8

const (
	serving   purpose = iota
	migrating         // Nothing is compacted, so the room that a migration needs is known beforehand.
	reading           // No file is changed.
)

func pebbleOptions(files *failStop, memTable uint64, use purpose, log *slog.Logger) *pebble.Options {
	options := &pebble.Options{
		FS:                          files,
		ReadOnly:                    use == reading,
		DisableAutomaticCompactions: use == migrating,
		DisableTableStats:           use == migrating,
		FormatMajorVersion:          pebble.FormatTableFormatV6,     // Its log tells damage from a torn tail.
		CacheSize:                   cacheBytes + 2*int64(memTable), // Pebble takes its memory tables out of the cache.
		MemTableSize:                memTable,
		// Queues are written at one end and read at the other, so tables
		// seldom overlap and a deep level 0 costs reads little.
		L0CompactionThreshold: 4,
		L0StopWritesThreshold: 1000,
		Logger:                pebbleLogger{log},
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) { log.Debug("storage will retry", "cause", err) },
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				files.fail(fmt.Errorf("%w: %s: %w", ErrDamaged, filepath.Base(info.Path), info.Details))
			},
		},
	}
	options.Levels[0].BlockSize = 32 << 10
	if memTable < largestMemTable {
		// A small disk needs small files, since none is freed before its successor is whole.
		options.MaxManifestFileSize = int64(memTable / 4)
		for level := range options.TargetFileSizes {
			options.TargetFileSizes[level] = int64(2 * memTable)
		}
	}
	options.Experimental.SpanPolicyFunc = splitAtPrefixes
	return options
}

// pebbleLogger shows Pebble's routine messages only at debug level.
type pebbleLogger struct{ log *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.log.Debug("storage", "note", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.log.Warn("storage", "cause", fmt.Sprintf(format, args...))
}

// Fatalf is reached only for a broken invariant, because failStop hides failed writes.
func (l pebbleLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
