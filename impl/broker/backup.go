package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"example.com/tandem/impl/internal/archive"
	"example.com/tandem/impl/internal/store"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
)

const backupPageBytes = 1 << 20

// Backup writes a backup of a data directory that no broker has open. A member's
// directory has only what the member had applied, which may not be everything. For a
// broker that is running, see client.Backup.
//
// It only reads the directory. One of format 1 gives a backup of format 1, so that the
// earlier version can still use both.
func Backup(ctx context.Context, dir string, backup io.Writer) (err error) {
	disk, err := openToRead(ctx, dir)
	if errors.Is(err, store.ErrUnmade) {
		return fmt.Errorf("%w: %s is not a data directory", message.ErrInvalid, dir)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, disk.Close()) }()
	if record := disk.get(cluster.RecordKey); disk.get(restoringKey) != nil || record != nil && !cluster.HasCompleteState(record) {
		return fmt.Errorf("%w: data directory %s is in the middle of being filled", message.ErrInvalid, dir)
	}
	out, cursor := archive.NewWriter(backup), machine.NewCursor(ledger.First, ledger.End, 0)
	if disk.Format() == 1 {
		out.Format = 1
	}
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
	// low is what the last result said of the space.
	low bool
}

func openToRead(ctx context.Context, dir string) (*offline, error) {
	opened, err := store.OpenToRead(ctx, dir, slog.Default())
	return &offline{Store: opened}, err
}

func (o *offline) do(request *machine.DiskRequest) *machine.DiskResult {
	result := o.Do(request)
	o.low = result.Low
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
