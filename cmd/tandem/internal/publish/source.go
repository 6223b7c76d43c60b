package publish

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// Source returns the next payload, which is valid until the next call, or
// io.EOF.
type Source func() ([]byte, error)

// Repeated returns one payload count times, or without end if count is zero.
func Repeated(payload []byte, count int) Source {
	given := 0
	return func() ([]byte, error) {
		given++
		if count > 0 && given > count {
			return nil, io.EOF
		}
		return payload, nil
	}
}

// Numbered returns printable payloads that begin with their number, so that
// a subscriber can see their order and any loss.
func Numbered(size int) Source {
	payload := bytes.Repeat([]byte{'.'}, size)
	var number int64
	var digits [20]byte
	return func() ([]byte, error) {
		number++
		copy(payload, strconv.AppendInt(digits[:0], number, 10))
		return payload, nil
	}
}

// Lines returns each line of input. It skips a line of more than limit bytes and
// tells skipped its number, so that one such line does not end a stream.
func Lines(input io.Reader, limit int, skipped func(number int)) Source {
	reader, number := newLineReader(input, limit), 0
	return func() ([]byte, error) {
		for {
			number++
			line, err := reader.next()
			if !errors.Is(err, errLongLine) {
				return line, err
			}
			skipped(number)
		}
	}
}

var errLongLine = errors.New("line too long")

// lineReader splits at LF or CRLF, and keeps no more of a line than its limit.
type lineReader struct {
	input *bufio.Reader
	limit int
	line  []byte
	ended bool // A terminal would wait for a second end of input.
}

func newLineReader(input io.Reader, limit int) *lineReader {
	return &lineReader{input: bufio.NewReaderSize(input, 64<<10), limit: limit}
}

func (r *lineReader) next() ([]byte, error) {
	r.line = r.line[:0]
	for more := !r.ended; more; {
		part, err := r.input.ReadSlice('\n')
		more, r.ended = errors.Is(err, bufio.ErrBufferFull), errors.Is(err, io.EOF)
		if err != nil && !more && !r.ended {
			return nil, fmt.Errorf("read the input: %w", err)
		}
		if len(r.line) <= r.limit+len("\r\n") {
			r.line = append(r.line, part...)
		}
	}
	line, terminated := bytes.CutSuffix(r.line, []byte("\n"))
	if terminated {
		line = bytes.TrimSuffix(line, []byte("\r"))
	}
	switch {
	case len(r.line) == 0:
		return nil, io.EOF
	case len(line) > r.limit:
		return nil, errLongLine
	}
	return line, nil
}
