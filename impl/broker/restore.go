package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"example.com/tandem/impl/internal/archive"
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
// is damaged or cut short is refused, and nothing of it is kept.
//
// So is one that does not fit on the disk, with ErrDataNoRoom. If backup is an
// io.Seeker, as a file is, its size is compared with the free space beforehand.
func Restore(ctx context.Context, dir string, backup io.Reader) (err error) {
	size, err := remainingBytes(backup)
	if err != nil {
		return err
	}
	disk, err := openOffline(ctx, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, disk.Close()) }()
	used := disk.first(firstKey, endKey) != nil && disk.get(restoringKey) == nil
	if disk.err != nil {
		return disk.err
	}
	if used {
		return fmt.Errorf("%w: data directory %s already holds data; restore into a new one", message.ErrInvalid, dir)
	}
	if err := disk.Erase(); err != nil {
		return err
	}
	if err := disk.Remake(size); err != nil {
		return err
	}
	if err := disk.fill(ctx, backup); err != nil {
		if disk.err != nil && disk.low {
			err = fmt.Errorf("data directory %s %w for the whole backup: %w", dir, ErrDataNoRoom, err)
		}
		return errors.Join(err, disk.Erase())
	}
	return nil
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
