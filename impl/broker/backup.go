package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"example.com/tandem/impl/internal/archive"
	"example.com/tandem/impl/internal/store"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
)

const (
	// restoringKey is on the disk from a restore's first write to its last.
	restoringKey = "restoring"
	// firstKey and endKey bound every key but the store's own.
	firstKey, endKey = "\x01", "\xff"

	backupPageBytes = 1 << 20
)

// Restore fills a data directory, which must be new or empty, from a backup. It
// is then a single broker's, and a cluster can be grown from it. A backup that
// is damaged or cut short is refused, and nothing of it is kept.
func Restore(ctx context.Context, dir string, backup io.Reader) (err error) {
	disk, err := openOffline(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, disk.Close()) }()
	if used := disk.first(firstKey, endKey) != nil; used && disk.get(restoringKey) == nil {
		return fmt.Errorf("%w: data directory %s already holds data; restore into a new one", message.ErrInvalid, dir)
	}
	var begin, end machine.Changes
	begin.Add(machine.DeleteRange, []byte(firstKey), []byte(endKey))
	begin.Add(machine.Put, []byte(restoringKey), []byte{1})
	disk.write(begin, true)
	err = archive.Read(backup, func(pairs []byte) error {
		if !ledger.IsPage(pairs) {
			return fmt.Errorf("%w backup: it holds keys that this version does not know", message.ErrInvalid)
		}
		disk.write(pairs, false)
		return errors.Join(disk.err, ctx.Err())
	})
	end.Add(machine.Delete, []byte(restoringKey), nil)
	if err != nil {
		end.Add(machine.Reclaim, []byte(firstKey), []byte(endKey))
	}
	disk.write(end, true)
	return cmp.Or(err, disk.err)
}

// Backup writes a backup of a data directory that no broker has open. A member's
// directory has only what the member had applied, which may not be everything. For a
// broker that is running, see client.Backup.
func Backup(ctx context.Context, dir string, backup io.Writer) (err error) {
	if entries, err := os.ReadDir(dir); err != nil || len(entries) == 0 {
		return errors.Join(fmt.Errorf("%w: %s is not a data directory", message.ErrInvalid, dir), err)
	}
	disk, err := openOffline(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, disk.Close()) }()
	if record := disk.get(cluster.RecordKey); disk.get(restoringKey) != nil || record != nil && !cluster.HasCompleteState(record) {
		return fmt.Errorf("%w: data directory %s is in the middle of being filled", message.ErrInvalid, dir)
	}
	out, cursor := archive.NewWriter(backup), machine.NewCursor(ledger.First, ledger.End, 0)
	for more := true; more; {
		page := disk.do(cursor.Read(backupPageBytes))
		if err := errors.Join(disk.err, ctx.Err(), out.Add(page.Pairs)); err != nil {
			return err
		}
		cursor.Advance(page.Pairs)
		more = page.More
	}
	return out.Close()
}

// offline is a store that no machine is using. It keeps its first failure.
type offline struct {
	*store.Store
	err error
}

func openOffline(dir string) (*offline, error) {
	opened, err := store.Open(dir, slog.Default())
	return &offline{Store: opened}, err
}

func (o *offline) do(request *machine.DiskRequest) *machine.DiskResult {
	result := o.Do(request)
	if result.Failure != "" && o.err == nil {
		o.err = errors.New(result.Failure)
	}
	return result
}

func (o *offline) write(changes machine.Changes, sync bool) {
	o.do(&machine.DiskRequest{Op: machine.DiskWrite, Changes: changes, Sync: sync})
}

// first returns the first value in a range, or nil.
func (o *offline) first(from, to string) []byte {
	pair, _ := o.do(machine.NewCursor(from, to, 0).Read(1)).Pairs.Next()
	return pair.Value
}

func (o *offline) get(key string) []byte { return o.first(key, key+"\x00") }

// checkData refuses a directory that the broker would misread.
func checkData(opened *store.Store, config Config) error {
	switch disk := (&offline{Store: opened}); {
	case disk.get(restoringKey) != nil:
		return fmt.Errorf("%w: a restore into data directory %s did not finish; run it again", message.ErrInvalid, config.Data)
	case config.Cluster == nil && disk.get(cluster.RecordKey) != nil:
		return fmt.Errorf("%w: data directory %s belongs to a member of a cluster; give --name and --cluster", message.ErrInvalid, config.Data)
	default:
		return disk.err
	}
}
