// Package tape records what a state machine is given, so that its work can be
// repeated offline.
//
// A recording is the line in Magic and then a gob stream of entries. An entry
// names a method and is followed by its arguments. One that yields something is
// followed, after the call, by an entry with a digest of that.
//
// A recording either stops at its size limit, or is a ring that overwrites its start. A
// machine can be run again only from its start, so what is left of a ring can only be drawn.
//
// The driver does the handshakes, so tokens and keys never reach a machine and
// are never recorded. Messages are.
package tape

import (
	"bufio"
	"cmp"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"log/slog"
	"math"
	"os"
	"sync"
	"time"

	"example.com/tandem/model/machine"
)

const (
	// Family begins a recording of any version, and Magic one of this version.
	Family = "tandem-recording "
	Magic  = Family + version + "\n"
	// version rises with each release whose machines give other outputs than the last one's.
	version = "3"

	// DefaultLimit is the size at which a recording stops, unless told otherwise.
	DefaultLimit = 256 << 20
	// flushEvery bounds what a process that is killed leaves unwritten.
	flushEvery  = 100 * time.Millisecond
	bufferBytes = 64 << 10
)

// Entry is one step of a recording.
type Entry struct {
	// Target is a part of the machine, or empty for the whole.
	Target string
	// Method is empty in a digest, and may be one of those that no machine has.
	Method string
	Args   int
	Digest uint64
}

// ServerTarget is the target of a broker's calls.
const ServerTarget = "server"

// The methods that no machine has.
const (
	New = "new"
	End = "end"
	// Cut is the last entry of one of a ring's gob streams. Continue is the first
	// of the next, and has the Target that New had.
	Cut      = "cut"
	Continue = "continue"
	// Open is followed by an Opening.
	Open = "open"
)

// Options says where to record, and how much.
type Options struct {
	Path string
	// Limit is the size of the file at its largest. Zero is DefaultLimit.
	Limit int64
	// Latest overwrites the oldest entries at the limit, in place of stopping.
	Latest bool
}

// Recorder writes a recording. Apart from Close, its methods are called under
// the machine's lock. Those of a nil Recorder do nothing.
type Recorder struct {
	// Check, if set, is given each call's outputs in place of a file.
	Check func(outputs []any)

	logger    *slog.Logger
	path      string
	bytesLeft int64
	encoder   *gob.Encoder
	flusher   *time.Timer

	// These are for a ring: the target that New made, how many gob streams have
	// followed the first, and the native connections.
	target   string
	stream   uint64
	framings map[machine.ConnID]*framing

	mutex  sync.Mutex // guards the rest, against the flusher
	file   *spool
	buffer *bufio.Writer
	ring   *ring // nil unless the latest entries are kept
}

// Create starts a recording that only its owner may read. With no path it returns
// nil. An earlier recording is kept as path.previous, since a supervisor restarts
// a process that has crashed, and the crash is what the user wants to replay.
func Create(options Options, logger *slog.Logger) (*Recorder, error) {
	path, limit := options.Path, cmp.Or(options.Limit, DefaultLimit)
	if path == "" {
		return nil, nil
	}
	if limit < 0 {
		return nil, fmt.Errorf("record to %s: the size limit is negative", path)
	}
	if options.Latest && limit < leastRingBytes {
		return nil, fmt.Errorf("record to %s: to keep the latest traffic, the size limit must be at least %d KiB", path, leastRingBytes>>10)
	}
	if err := keepPrevious(path); err != nil {
		return nil, fmt.Errorf("record to %s: %w", path, err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, fmt.Errorf("record: %w", err)
	}
	r := &Recorder{logger: logger, path: path, bytesLeft: limit, file: newSpool(file)}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.encoder, r.flusher = gob.NewEncoder((*limited)(r)), time.AfterFunc(flushEvery, r.flush)
	if options.Latest {
		r.ring, err = newRing(r.file, limit)
		r.buffer, r.bytesLeft, r.framings = bufio.NewWriterSize(r.ring, bufferBytes), math.MaxInt64, map[machine.ConnID]*framing{}
	} else {
		r.buffer = bufio.NewWriterSize(io.NewOffsetWriter(r.file, 0), bufferBytes)
		_, err = (*limited)(r).Write([]byte(Magic))
	}
	if err != nil {
		r.stop(err)
	}
	return r, nil
}

func keepPrevious(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return nil // There is no such file, or creating it will report the error.
	}
	head := make([]byte, len(Family))
	n, _ := file.Read(head)
	file.Close()
	info, err := os.Lstat(path)
	switch {
	case err == nil && info.Mode().IsRegular() && info.Size() == 0:
		return os.Remove(path)
	case string(head[:n]) == Family:
		return os.Rename(path, path+".previous")
	default:
		return errors.New("it exists, and is not a recording")
	}
}

var errFull = errors.New("it has reached its size limit")

// limited is the recorder as its encoder's writer.
type limited Recorder

func (l *limited) Write(data []byte) (int, error) {
	l.bytesLeft -= int64(len(data))
	if l.bytesLeft < 0 {
		return 0, errFull
	}
	if l.buffer.Buffered() == 0 {
		l.flusher.Reset(flushEvery)
	}
	return l.buffer.Write(data)
}

// In records a call that is about to be made.
func (r *Recorder) In(target, method string, args ...any) {
	if r != nil {
		r.write(Entry{Target: target, Method: method, Args: len(args)}, args)
	}
}

// Out records what the call gave.
func (r *Recorder) Out(outputs ...any) {
	if r.Check != nil {
		r.Check(outputs)
	} else if r.recording() {
		r.write(Entry{Digest: Digest(outputs)}, nil)
	}
}

func (r *Recorder) recording() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.file != nil
}

func (r *Recorder) write(entry Entry, args []any) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.file == nil {
		return
	}
	if entry.Method == New {
		r.target = entry.Target
	}
	var err error
	if r.ring != nil && entry.Method != "" && r.ring.needsStart(r.buffer.Buffered()) {
		err = r.beginStream()
	}
	if err == nil {
		err = r.encoder.Encode(entry)
	}
	for i := 0; i < len(args) && err == nil; i++ {
		err = r.encoder.Encode(args[i])
	}
	if err != nil {
		r.stop(err)
	}
}

// beginStream makes a place from which a ring can be read without what came before.
func (r *Recorder) beginStream() error {
	if err := cmp.Or(r.encoder.Encode(Entry{Method: Cut}), r.buffer.Flush(), r.ring.markStart()); err != nil {
		return err
	}
	r.encoder, r.stream = gob.NewEncoder((*limited)(r)), r.stream+1
	return r.encoder.Encode(Entry{Target: r.target, Method: Continue})
}

// stop ends the recording, and nothing else. What has been written still replays.
func (r *Recorder) stop(cause error) {
	r.flusher.Stop()
	cause = cmp.Or(cause, r.buffer.Flush(), r.file.Close())
	if cause != nil {
		// A log handler may call the machine, whose lock is held.
		go r.logger.Warn("the recording has stopped", "file", r.path, "cause", cause.Error())
	}
	r.file = nil
}

func (r *Recorder) flush() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.file != nil {
		if err := r.buffer.Flush(); err != nil {
			r.stop(err)
		}
	}
}

// saveOnPanic is deferred around a call, so that the input which crashes a
// machine is on the disk.
func (r *Recorder) saveOnPanic(returned *bool) {
	if !*returned {
		r.finish()
	}
}

// Close ends the recording, once the machine has stopped.
func (r *Recorder) Close() {
	if r != nil {
		r.In("", End)
		r.finish()
	}
}

func (r *Recorder) finish() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.file != nil {
		r.stop(nil)
	}
}

// Digest sums up a call's outputs.
func Digest(outputs []any) uint64 {
	hash := fnv.New64a()
	for _, output := range outputs {
		switch output := output.(type) {
		case []byte:
			hash.Write(output)
		case error:
			fmt.Fprint(hash, output.Error())
		default:
			// JSON follows pointers and sorts maps.
			if err := json.NewEncoder(hash).Encode(output); err != nil {
				fmt.Fprint(hash, err)
			}
		}
	}
	return hash.Sum64()
}
