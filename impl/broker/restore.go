package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"example.com/tandem/impl/internal/archive"
	"example.com/tandem/impl/internal/store"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
)

const (
	// restoringKey is on the disk from a restore's first write to its last.
	restoringKey = "restoring"
	// firstKey and endKey bound every key but the store's own.
	firstKey, endKey = "\x01", "\xff"
)

// Restore fills a data directory, which must be new or empty, from a backup. It
// is then a single broker's, and a cluster can be grown from it. A backup that
// is damaged or cut short is refused, and nothing is left: not even the directory, if it was new.
//
// So is one that does not fit on the disk, with ErrDataNoRoom. If backup is an
// io.Seeker, as a file is, its size is compared with the free space beforehand.
func Restore(ctx context.Context, dir string, backup io.Reader) (err error) {
	size, err := remainingBytes(backup)
	if err != nil {
		return err
	}
	// Opening a directory for writing rewrites some of its files, so one in use is refused first.
	if disk, err := openToRead(ctx, dir); err == nil {
		if err := errors.Join(disk.checkUnused(dir), disk.Close()); err != nil {
			return err
		}
	} else if !errors.Is(err, store.ErrUnmade) {
		return err
	}
	made := missingDirectories(dir)
	defer func() {
		for i := 0; err != nil && i < len(made); i++ {
			_ = os.Remove(made[i]) // It stays if something else has been put in it.
		}
	}()
	opened, err := store.Open(ctx, dir, slog.Default())
	if err != nil {
		return err
	}
	disk := &offline{Store: opened}
	if err := disk.checkUnused(dir); err != nil {
		return errors.Join(err, disk.Close())
	}
	err = disk.Erase()
	if err == nil {
		err = disk.Remake(size)
	}
	if err == nil {
		err = disk.fill(ctx, backup)
	}
	if err == nil {
		return disk.Close()
	}
	if disk.err != nil && disk.low {
		err = fmt.Errorf("data directory %s %w for the whole backup: %w", dir, ErrDataNoRoom, err)
	}
	return errors.Join(err, disk.Discard())
}

// checkUnused accepts a directory that holds nothing, or only part of a restore.
func (o *offline) checkUnused(dir string) error {
	if used := o.first(firstKey, endKey) != nil && o.get(restoringKey) == nil; used && o.err == nil {
		return fmt.Errorf("%w: data directory %s already holds data; restore into a new one", message.ErrInvalid, dir)
	}
	return o.err
}

// missingDirectories returns dir and its parents, innermost first, as far as they do not exist.
func missingDirectories(dir string) (missing []string) {
	for dir = filepath.Clean(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

// remainingBytes returns how much is left to read, or zero if that cannot be known.
func remainingBytes(backup io.Reader) (uint64, error) {
	file, ok := backup.(io.Seeker)
	if !ok {
		return 0, nil
	}
	position, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, nil // It is a pipe.
	}
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, nil
	}
	_, err = file.Seek(position, io.SeekStart)
	return uint64(max(end-position, 0)), err
}

// fill writes the pages as they are, whatever format the backup names. The ledger's own keys
// say which format it is in, and an earlier client labels every backup as format 1.
func (o *offline) fill(ctx context.Context, backup io.Reader) error {
	var begin, end machine.Changes
	begin.Add(machine.Put, []byte(restoringKey), []byte{1})
	o.write(begin, true)
	err := archive.Read(backup, func(pairs []byte) error {
		if !ledger.IsPage(pairs) {
			return fmt.Errorf("%w backup: it holds keys that this version does not know", message.ErrInvalid)
		}
		o.write(pairs, false)
		return errors.Join(o.err, ctx.Err())
	})
	if err == nil {
		end.Add(machine.Delete, []byte(restoringKey), nil)
		o.write(end, true)
	}
	return cmp.Or(err, o.err)
}
