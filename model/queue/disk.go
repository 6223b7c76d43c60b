package queue

import (
	"fmt"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

const (
	// diskRetry is the pause between looks at a disk that has failed or is low.
	diskRetry = 250 * time.Millisecond

	pagePairs = 1024
	pageBytes = 256 << 10

	// maxWork is how much may wait for the disk before no more commands are applied. It counts
	// the bytes to be written, and arrivalCost for each message in each queue.
	maxWork     = 6 << 20
	arrivalCost = 256
)

type diskPhase uint8

const (
	unstarted diskPhase = iota
	loading
	loaded
	unloaded  // by Unload
	stalled   // until the disk answers again
	failed    // until it is time to reopen
	reopening // and then loading
	halted    // the stored state makes no sense
)

// disk is the service's side of the disk contract.
type disk struct {
	phase diskPhase
	// awaited is the token of the catalog read or the reopening in progress.
	awaited uint64
	// partial is the ledger that is being loaded, and catalog is how far that has got.
	partial *ledger.Ledger
	catalog *machine.Cursor

	// mustSync says that the next write holds a command of which there is no safe copy.
	mustSync bool
	writes   ordered.Ring[pendingWrite]
	// work is that of the arrivals in the next write, and writing that of the writes in progress.
	work, writing int
	// synced is the last index that is known to be safe here.
	synced uint64
	// reads is the leader's reads in progress, by token.
	reads map[uint64]reader

	low bool
	// measuring says that a write has been asked for only to learn the room.
	measuring bool
	room      int64
	retryAt   machine.Time
	// refusal is set while the disk keeps failing, and stall while it does not answer.
	refusal, stall wire.Refusal
}

// pendingWrite is a write in progress. synced is the index that it makes safe, or zero.
type pendingWrite struct {
	token, synced uint64
	work          int
}

// reader is something that waits for a page.
type reader interface {
	take(page *ledger.Page, more bool) error
}

// ask needs no waiter, because DiskDone sees every result.
func (s *Service) ask(request *machine.DiskRequest) (token uint64) { return s.AskDisk(request, nil) }

// flush hands the disk what the ledger has applied.
func (s *Service) flush() {
	if s.ledger == nil {
		return
	}
	if changes := s.ledger.TakeWrites(); len(changes) > 0 && !s.inMemory() {
		d := &s.disk
		write := pendingWrite{token: s.ask(&machine.DiskRequest{Op: machine.DiskWrite, Changes: changes, Sync: d.mustSync}), work: d.work + len(changes)}
		if d.mustSync {
			write.synced = s.ledger.Applied()
		}
		d.writes.Push(write)
		d.mustSync, d.work, d.writing = false, 0, d.writing+write.work
	}
}

// Applying reports whether committed commands may be waiting for the disk to catch up.
func (s *Service) Applying() bool {
	return s.ledger != nil && s.disk.writing+s.disk.work+s.ledger.UnwrittenBytes() > s.Limit(maxWork)+minWork
}

// minWork is what the simulator leaves of maxWork, so that some commands still share a write.
const minWork = 1 << 10

// read asks for a page. As the disk works in order, the page holds all that
// has been applied, and comes only once that is safe.
func (s *Service) read(span ledger.Span, pairs, bytes int, r reader) {
	s.flush()
	s.disk.reads[s.ask(&machine.DiskRequest{Op: machine.DiskRead, From: span.From, To: span.To, MaxPairs: pairs, MaxBytes: bytes})] = r
}

// DiskDone is shown the result of every request to the disk, whoever made it,
// because the service is what reopens a disk that has failed.
func (s *Service) DiskDone(result *machine.DiskResult) {
	defer s.Advance()
	d := &s.disk
	if s.witness != nil {
		s.witness.DiskDone(result)
	}
	s.noteSpace(result.Low)
	d.room, d.measuring = result.Room, false
	switch r := d.reads[result.Token]; {
	case d.phase == halted || d.phase == failed || d.phase == reopening && result.Token != d.awaited:
	case result.Failure != "":
		s.diskFailed(result)
	case d.phase == reopening:
		s.Log(machine.Info, "storage has recovered")
		s.load()
	case d.phase == loading && result.Token == d.awaited:
		s.restore(result)
	case d.writes.Len() > 0 && d.writes.At(0).token == result.Token:
		write := d.writes.Pop()
		d.synced, d.writing = max(d.synced, write.synced), d.writing-write.work
	case r != nil:
		delete(d.reads, result.Token)
		if err := r.take(&ledger.Page{Pairs: result.Pairs}, result.More); err != nil {
			s.halt(err)
		}
	}
}

func (s *Service) noteSpace(low bool) {
	switch {
	case low && !s.disk.low:
		s.Cover("queue.disk-low")
		s.Log(machine.Warn, "the disk is nearly full: publishes are refused until there is room")
		s.retryDiskLater()
	case !low && s.disk.low:
		s.Log(machine.Info, "the disk has room again")
	}
	s.disk.low = low
}

// measureRoom follows a refusal. An idle disk would otherwise never say that space has been freed.
func (s *Service) measureRoom() {
	if !s.disk.measuring {
		s.disk.measuring = true
		s.ask(&machine.DiskRequest{Op: machine.DiskWrite})
	}
}

func (s *Service) retryDiskLater() {
	s.disk.retryAt = s.Now.Add(diskRetry)
	s.WakeAt(s.disk.retryAt)
}

// diskFailed starts again from what the disk holds. After a failed write
// nobody knows what that is, so nothing in memory can be trusted.
func (s *Service) diskFailed(result *machine.DiskResult) {
	s.Cover("queue.disk-failed")
	if s.disk.phase == loaded {
		s.counts.diskFailures++
		s.Log(machine.Warn, "storage failed", "cause", result.Failure)
		s.drop(failed)
		s.reopen()
		return
	}
	// The disk has not recovered at once, so callers should not be kept waiting.
	kind := durable.ErrUnavailable
	if result.Low {
		kind = durable.ErrDiskFull
	}
	refusal := durable.Refuse(fmt.Errorf("%w: %s", kind, result.Failure))
	if s.disk.refusal.Code != refusal.Code {
		s.Log(machine.Warn, "durable subscriptions are suspended", "cause", result.Failure)
	}
	s.disk.refusal = refusal
	s.drop(failed)
	s.retryDiskLater()
}

func (s *Service) reopen() {
	s.disk.phase, s.disk.awaited = reopening, s.ask(&machine.DiskRequest{Op: machine.DiskReopen})
}

// halt stops for good, and writes nothing more.
func (s *Service) halt(cause error) {
	s.Log(machine.Warn, "durable subscriptions have stopped: the stored state cannot be read", "cause", cause.Error())
	s.disk.refusal = durable.Refuse(fmt.Errorf("%w: the stored state cannot be read: %v", durable.ErrUnavailable, cause.Error()))
	s.drop(halted)
}

func (s *Service) drop(next diskPhase) {
	s.stopLeading()
	if s.ledger != nil {
		s.log.Stop()
	}
	d := &s.disk
	s.ledger, d.partial, d.phase = nil, nil, next
	d.mustSync, d.writes, d.synced, d.work, d.writing = false, ordered.Ring[pendingWrite]{}, 0, 0, 0
}

func (s *Service) tickDisk() {
	switch d := &s.disk; {
	case d.phase == unstarted:
		s.load()
	case d.phase == failed && s.Due(d.retryAt):
		s.retryDiskLater() // The disk may come back with its space still low.
		s.reopen()
	case d.phase != failed && d.phase != halted && d.low && s.Due(d.retryAt):
		s.retryDiskLater()
		if d.phase == loaded {
			s.ask(&machine.DiskRequest{Op: machine.DiskWrite})
		}
	}
}

// Unload drops the state, at a shutdown or so that its key range can be replaced.
func (s *Service) Unload() {
	if s.disk.phase <= loaded {
		s.drop(unloaded)
	}
}

// Load reads the state again after Unload.
func (s *Service) Load() {
	if s.disk.phase == unloaded {
		s.load()
	}
}

// load reads the catalog. No message is read, so it takes no longer for a
// large backlog.
func (s *Service) load() {
	s.disk.phase, s.disk.partial = loading, ledger.New()
	s.disk.catalog = machine.NewCursor(ledger.First, ledger.CatalogEnd, 0)
	s.readCatalog()
}

func (s *Service) readCatalog() {
	request := s.disk.catalog.Read(pageBytes)
	request.MaxPairs = s.Limit(pagePairs)
	s.disk.awaited = s.ask(request)
}

func (s *Service) restore(result *machine.DiskResult) {
	s.disk.catalog.Advance(result.Pairs)
	for pair, ok := result.Pairs.Next(); ok; pair, ok = result.Pairs.Next() {
		if err := s.disk.partial.Restore(pair.Key, pair.Value); err != nil {
			s.halt(err)
			return
		}
	}
	if result.More {
		s.readCatalog()
		return
	}
	s.ledger, s.disk.partial, s.disk.phase, s.disk.refusal = s.disk.partial, nil, loaded, wire.Refusal{}
	s.forgetUnstored()
	s.log.Start(s.ledger.Applied())
}

// Generation changes whenever the disk is reopened, which releases its pinned views.
func (s *Service) Generation() uint64 { return s.disk.awaited }

// Empty reports whether the state is loaded and has no queue, topic or schema.
func (s *Service) Empty() bool { return s.ledger != nil && s.ledger.Empty() }
