package tape

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"slices"
)

// A recording that keeps the latest inputs is a ring of blocks in a file of fixed size:
//
//	ringMagic │ block size │ block │ block │ ...
//	block:    number │ bytes used │ start │ data
//
// The numbers have eight bytes each, little-endian. Blocks are numbered from 1 as they are
// begun, and their data, taken in that order, is an ordinary recording without its first line.
// A gob stream can be read only from its beginning, so the recorder begins a new one in each
// block. Start is 1 plus the offset at which it did, or 0 if one long entry fills the block.

const (
	ringMagic       = Family + version + " latest\n"
	ringHeaderBytes = int64(len(ringMagic) + 8)
	ringBlocks      = 16
	blockHeadBytes  = 24

	// leastRingBytes leaves a block room for more than the types that begin each gob stream.
	leastRingBytes = 64 << 10
)

type blockHead struct{ Number, Used, Start int64 }

// ring lays a stream of bytes out in blocks, and overwrites the oldest.
type ring struct {
	file       io.WriterAt
	blockBytes int64
	head       blockHead
}

func newRing(file io.WriterAt, limit int64) (*ring, error) {
	r := &ring{file: file, blockBytes: (limit - ringHeaderBytes) / ringBlocks, head: blockHead{Number: 1, Start: 1}}
	_, err := file.WriteAt(binary.LittleEndian.AppendUint64([]byte(ringMagic), uint64(r.blockBytes)), 0)
	return r, err
}

func (r *ring) room() int64 { return r.blockBytes - blockHeadBytes - r.head.Used }

func (r *ring) offset() int64 { return ringHeaderBytes + (r.head.Number-1)%ringBlocks*r.blockBytes }

func (r *ring) writeHead() error {
	head, err := binary.Append(nil, binary.LittleEndian, r.head)
	if err == nil {
		_, err = r.file.WriteAt(head, r.offset())
	}
	return err
}

// makeRoom begins the next block if this one is full. It empties that block's head first, so
// that a process which is killed never leaves old and new data under one head.
func (r *ring) makeRoom() error {
	if r.room() > 0 {
		return nil
	}
	r.head = blockHead{Number: r.head.Number + 1}
	return r.writeHead()
}

func (r *ring) Write(data []byte) (written int, err error) {
	for written < len(data) {
		if err := r.makeRoom(); err != nil {
			return written, err
		}
		part := data[written:min(int64(len(data)), int64(written)+r.room())]
		if _, err := r.file.WriteAt(part, r.offset()+blockHeadBytes+r.head.Used); err != nil {
			return written, err
		}
		written, r.head.Used = written+len(part), r.head.Used+int64(len(part))
		if err := r.writeHead(); err != nil {
			return written, err
		}
	}
	return written, nil
}

// needsStart reports whether, after some buffered bytes, the block would have no start.
func (r *ring) needsStart(buffered int) bool { return r.head.Start == 0 || int64(buffered) >= r.room() }

// markStart says that a gob stream begins with the next byte.
func (r *ring) markStart() error {
	err := r.makeRoom()
	r.head.Start = cmp.Or(r.head.Start, r.head.Used+1)
	return err
}

// Unroll returns the recording that a ring holds, from its oldest whole entry. It reports
// false if the file is not a ring.
func Unroll(file io.ReaderAt) (io.Reader, bool) {
	header := make([]byte, ringHeaderBytes)
	if _, err := file.ReadAt(header, 0); err != nil || !bytes.HasPrefix(header, []byte(ringMagic)) {
		return nil, false
	}
	u := &unroller{file: file, blockBytes: int64(binary.LittleEndian.Uint64(header[len(ringMagic):])), data: []byte(Magic)}
	for slot := range int64(ringBlocks) {
		if head := u.headAt(slot); head.Number > 0 && (head.Number-1)%ringBlocks == slot {
			u.numbers = append(u.numbers, head.Number)
		}
	}
	slices.Sort(u.numbers)
	return u, true
}

type unroller struct {
	file       io.ReaderAt
	blockBytes int64
	// numbers is the blocks still to read, and last the one that data is from.
	numbers []int64
	last    int64
	data    []byte
}

// headAt returns zeros for a head that cannot be read.
func (u *unroller) headAt(slot int64) (head blockHead) {
	_ = binary.Read(io.NewSectionReader(u.file, ringHeaderBytes+slot*u.blockBytes, blockHeadBytes), binary.LittleEndian, &head)
	return head
}

// Read ends at a block that a process which still records has overwritten meanwhile.
func (u *unroller) Read(into []byte) (int, error) {
	for len(u.data) == 0 {
		if len(u.numbers) == 0 {
			return 0, io.EOF
		}
		number, slot := u.numbers[0], (u.numbers[0]-1)%ringBlocks
		u.numbers = u.numbers[1:]
		head := u.headAt(slot)
		data, err := io.ReadAll(io.NewSectionReader(u.file, ringHeaderBytes+slot*u.blockBytes+blockHeadBytes, max(head.Used, 0)))
		if err != nil {
			return 0, err
		}
		switch intact := head.Number == number && u.headAt(slot).Number == number; {
		case u.last != 0 && (!intact || number != u.last+1):
			u.numbers = nil
		case u.last != 0:
			u.last, u.data = number, data
		case intact && head.Start > 0 && head.Start <= int64(len(data)):
			u.last, u.data = number, data[head.Start-1:]
		}
	}
	count := copy(into, u.data)
	u.data = u.data[count:]
	return count, nil
}
