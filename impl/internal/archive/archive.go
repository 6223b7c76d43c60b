// Package archive is the format of a backup:
//
//	tandem backup, format 2\n
//	+--------+-------+----------+
//	| length | pairs | checksum |   repeated; the last has no pairs
//	+--------+-------+----------+
//	    4                  4
//
// Numbers are big-endian. The pairs are a machine.Batch of the ledger's keys.
// Each checksum is the CRC-32C of all lengths and pairs so far, so that a page
// cannot be lost, repeated or moved either.
//
// Format 1 has the same layout. Format 2 says that the keys may be those of the ledger's
// format 2, so that a build which could not serve them refuses the backup at once.
package archive

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strconv"
	"strings"

	"example.com/tandem/model/message"
)

// Format is the version that this build writes, and the newest that it reads.
const Format = 2

const headerPrefix = "tandem backup, format "

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Writer writes a backup, which is not valid until Close.
type Writer struct {
	// Format is the one that the header names. It may be lowered before the first page, if
	// the keys are known to be of an earlier format.
	Format uint64

	out     io.Writer
	started bool
	sum     uint32
}

// NewWriter returns a Writer to out.
func NewWriter(out io.Writer) *Writer { return &Writer{Format: Format, out: out} }

// Add writes a page.
func (w *Writer) Add(pairs []byte) error {
	if len(pairs) == 0 {
		return nil
	}
	return w.block(pairs)
}

// Close marks the end.
func (w *Writer) Close() error { return w.block(nil) }

func (w *Writer) block(pairs []byte) error {
	block := append(binary.BigEndian.AppendUint32(nil, uint32(len(pairs))), pairs...)
	w.sum = crc32.Update(w.sum, castagnoli, block)
	if !w.started {
		w.started, block = true, slices.Concat(fmt.Appendf(nil, "%s%d\n", headerPrefix, w.Format), block)
	}
	_, err := w.out.Write(binary.BigEndian.AppendUint32(block, w.sum))
	return err
}

// Read passes each page of a backup to take, once it has been checked.
func Read(source io.Reader, take func(pairs []byte) error) error {
	in := bufio.NewReader(source)
	if err := readHeader(in); err != nil {
		return err
	}
	var sum uint32
	for page := 1; ; page++ {
		// The buffer grows as bytes arrive, so a false length costs nothing.
		var block bytes.Buffer
		_, err := io.CopyN(&block, in, 4)
		if err == nil {
			_, err = io.CopyN(&block, in, int64(binary.BigEndian.Uint32(block.Bytes()))+crc32.Size)
		}
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("%w backup: it is cut short in page %d", message.ErrInvalid, page)
		} else if err != nil {
			return err
		}
		body := block.Next(block.Len() - crc32.Size)
		sum = crc32.Update(sum, castagnoli, body)
		if sum != binary.BigEndian.Uint32(block.Bytes()) {
			return fmt.Errorf("%w backup: page %d is damaged", message.ErrInvalid, page)
		}
		if len(body) == 4 {
			return readEnd(in)
		}
		if err := take(body[4:]); err != nil {
			return err
		}
	}
}

func readHeader(in *bufio.Reader) error {
	line, err := in.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return err
	}
	number, prefixed := strings.CutPrefix(strings.TrimSuffix(string(line), "\n"), headerPrefix)
	switch format, err := strconv.ParseUint(number, 10, 64); {
	case !prefixed || err != nil || format == 0:
		return fmt.Errorf("%w backup: it does not begin with %q", message.ErrInvalid, headerPrefix+"N")
	case format > Format:
		return fmt.Errorf("%w backup: it has a newer format, %d, and this version of Tandem reads format %d", message.ErrInvalid, format, Format)
	}
	return nil
}

func readEnd(in *bufio.Reader) error {
	extra, err := io.Copy(io.Discard, io.LimitReader(in, 1))
	if extra > 0 {
		return fmt.Errorf("%w backup: there is more after its end", message.ErrInvalid)
	}
	return err
}
