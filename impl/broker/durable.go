package broker

import (
	"errors"
	"log/slog"
	"time"

	"example.com/tandem/impl/internal/host"
	"example.com/tandem/impl/internal/schema"
	"example.com/tandem/impl/internal/store"
	"example.com/tandem/impl/internal/tape"
	"example.com/tandem/model/backup"
	core "example.com/tandem/model/broker"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue"
)

// The reasons for which Start refuses a data directory, for use with errors.Is.
// The error names the directory, which is left untouched.
var (
	// ErrDataInUse is a directory that another broker has open.
	ErrDataInUse = store.ErrInUse
	// ErrDataNewer is one in a later release's format.
	ErrDataNewer = store.ErrNewer
	// ErrDataDamaged is one whose files are missing, cut short or changed.
	ErrDataDamaged = store.ErrDamaged
	// ErrDataForeign is one that holds somebody else's files.
	ErrDataForeign = store.ErrForeign
)

// smallestClockStep tells a step of the wall clock from the noise of reading it.
const smallestClockStep = 10 * time.Millisecond

// durability is what the durable service needs of the real world: a disk, a
// wall clock and HTTP. It stands between the host and the broker's machine.
type durability struct {
	machine.Machine
	recorder *tape.Recorder
	epoch    int64

	// These are nil on a broker with no data directory.
	service *queue.Service
	store   *store.Store
	pusher  *pusher
	// member is nil on a single broker.
	member *cluster.Service
}

func addDurability(m *core.Broker, config Config, logger *slog.Logger) (*durability, error) {
	if err := config.checkCluster(); err != nil {
		return nil, err
	}
	d := &durability{Machine: m}
	if config.Data == "" {
		m.AddService(queue.Absent{})
		return d, nil
	}
	var err error
	if d.store, err = store.Open(config.Data, logger); err != nil {
		return nil, err
	}
	if err := d.addService(m, config); err != nil {
		return nil, errors.Join(err, d.store.Close())
	}
	backup.Add(m, d.service)
	d.pusher = newPusher()
	return d, nil
}

func (d *durability) addService(m *core.Broker, config Config) error {
	if err := checkData(d.store, config); err != nil {
		return err
	}
	settings := queue.Config{Schemas: schema.Compiler{}}
	if config.Cluster == nil {
		d.service = queue.Add(m, settings)
		return nil
	}
	membership, err := config.Cluster.model()
	if err == nil {
		d.member, err = cluster.Add(m, membership, settings)
	}
	if err == nil {
		d.service = d.member.Queues()
	}
	return err
}

// Handle implements machine.Machine.
func (d *durability) Handle(now machine.Time, event machine.Event) {
	if event.Kind == machine.Tick && d.service != nil {
		if epoch := time.Now().UnixNano() - int64(now); time.Duration(epoch-d.epoch).Abs() >= smallestClockStep {
			d.epoch = epoch
			d.recorder.In("queue", "SetEpoch", epoch)
			d.service.SetEpoch(epoch)
		}
	}
	d.Machine.Handle(now, event)
}

// serve starts answering the machine's requests.
func (d *durability) serve(h *host.Host) {
	if d.store == nil {
		return
	}
	d.pusher.host = h
	var events []machine.Event
	d.store.Serve(func(results []*machine.DiskResult) {
		for _, result := range results {
			events = append(events, machine.Event{Kind: machine.DiskDone, Disk: result})
		}
		h.Deliver(events...)
		clear(events)
		events = events[:0]
	})
}

// perform runs under the host's lock.
func (d *durability) perform(effect machine.Effect) {
	if effect.Kind == machine.Disk {
		d.store.Submit(effect.Disk)
	} else {
		d.pusher.post(effect)
	}
}

// close comes after the host's. It finishes the writes that were asked for.
func (d *durability) close() error {
	if d.store == nil {
		return nil
	}
	d.pusher.close()
	return d.store.Close()
}
