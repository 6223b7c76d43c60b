package frame

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// The limits on a frame's head.
const (
	MaxHeadBytes = 64 << 10
	MaxHeaders   = 256
)

// The errors that a Reader wraps. After either, the stream cannot be read further.
var (
	ErrMalformed = errors.New("malformed frame")
	ErrTooLarge  = errors.New("frame too large")
)

// Reader finds the frames in a stream. It remembers how far it has searched, so a frame costs the
// same however the stream is cut, and it allocates nothing for what a frame only claims.
type Reader struct {
	// Version may change between frames. V10 is right for the first.
	Version      Version
	MaxBodyBytes int

	frame Frame
	// searched is how many of the frame's bytes are known not to end its present part.
	searched int
	// headBytes is zero until the head is whole.
	headBytes int
	// bodyBytes is negative while the body's length is unknown.
	bodyBytes int
}

// Next returns the first frame in data, or nil if that is incomplete, and how many bytes the caller
// must drop before the next call. The frame is valid until that call, and its body is a part of data.
func (r *Reader) Next(data []byte) (f *Frame, used int, err error) {
	if r.searched == 0 {
		r.frame.Body = nil // An idle reader must not keep its last body in memory.
		used = Padding(data)
		data = data[used:]
	}
	if r.headBytes == 0 {
		if err := r.readHead(data); err != nil || r.headBytes == 0 {
			return nil, used, err
		}
	}
	if r.bodyBytes < 0 {
		r.findBodyEnd(data)
	}
	end := r.headBytes + r.bodyBytes
	switch {
	case max(r.bodyBytes, r.searched-r.headBytes) > r.MaxBodyBytes:
		return nil, used, fmt.Errorf("%w: the body is over the limit of %d bytes", ErrTooLarge, r.MaxBodyBytes)
	case r.bodyBytes < 0 || end >= len(data):
		return nil, used, nil
	case data[end] != 0:
		return nil, used, fmt.Errorf("%w: no NUL follows the %d bytes that content-length announces", ErrMalformed, r.bodyBytes)
	}
	r.frame.Body = data[r.headBytes:end:end]
	r.searched, r.headBytes = 0, 0
	return &r.frame, used + end + 1, nil
}

// Padding returns how many bytes come before the first frame in data.
func Padding(data []byte) int { return len(data) - len(bytes.TrimLeft(data, "\r\n\x00")) }

func (r *Reader) readHead(data []byte) error {
	for limit := min(len(data), MaxHeadBytes); r.searched < limit; r.searched++ {
		at := r.searched
		switch {
		case data[at] == 0:
			return fmt.Errorf("%w: a NUL comes before the empty line that ends the headers", ErrMalformed)
		case data[at] == '\n' && (data[at-1] == '\n' || data[at-1] == '\r' && data[at-2] == '\n'):
			r.headBytes, r.searched = at+1, at+1
			return r.parseHead(string(data[:at+1]))
		}
	}
	if r.searched == MaxHeadBytes {
		return fmt.Errorf("%w: the headers are over the limit of %d bytes", ErrTooLarge, MaxHeadBytes)
	}
	return nil
}

func (r *Reader) findBodyEnd(data []byte) {
	if at := bytes.IndexByte(data[r.searched:], 0); at >= 0 {
		r.bodyBytes = r.searched + at - r.headBytes
	} else {
		r.searched = len(data)
	}
}

func cutLine(text string) (line, rest string) {
	line, rest, _ = strings.Cut(text, "\n")
	return strings.TrimSuffix(line, "\r"), rest
}

func (r *Reader) parseHead(head string) error {
	r.frame = Frame{Headers: r.frame.Headers[:0]}
	r.frame.Command, head = cutLine(head)
	count := 0
	for line, rest := cutLine(head); line != ""; line, rest = cutLine(rest) {
		count++
		if count > MaxHeaders {
			return fmt.Errorf("%w: there are more than the limit of %d headers", ErrTooLarge, MaxHeaders)
		}
		if err := r.parseHeader(line); err != nil {
			return err
		}
	}
	r.bodyBytes = -1
	if text, found := r.frame.Lookup(contentLength); found {
		length, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
		switch {
		case errors.Is(err, strconv.ErrRange):
			return fmt.Errorf("%w: the body is over the limit of %d bytes", ErrTooLarge, r.MaxBodyBytes)
		case err != nil:
			return fmt.Errorf("%w: content-length is %.40q, which is not a number of bytes", ErrMalformed, text)
		}
		r.bodyBytes = int(length)
	}
	return nil
}

func (r *Reader) parseHeader(line string) error {
	name, value, found := strings.Cut(line, ":")
	if !found {
		return fmt.Errorf("%w: the header %.40q has no colon", ErrMalformed, line)
	}
	if r.Version == V10 {
		// The examples in that version's text have a space after the colon.
		value = strings.TrimLeft(value, " ")
	}
	name, nameKnown := Unescape(name)
	value, valueKnown := Unescape(value)
	if r.Version != V10 && (!nameKnown || !valueKnown) {
		return fmt.Errorf(`%w: the header %.40q has an escape other than \c, \n, \r and \\`, ErrMalformed, name)
	}
	if _, repeated := r.frame.Lookup(name); !repeated {
		r.frame.Headers = append(r.frame.Headers, Header{name, value})
	}
	return nil
}

// Unescape replaces the escapes in a header's name or value. It leaves any other backslash as it
// is, and reports whether there was none.
func Unescape(text string) (plain string, known bool) {
	if !strings.Contains(text, `\`) {
		return text, true
	}
	const codes, meanings = `cnr\`, ":\n\r\\"
	out, known := make([]byte, 0, len(text)), true
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] != '\\':
			out = append(out, text[i])
		case i+1 < len(text) && strings.IndexByte(codes, text[i+1]) >= 0:
			i++
			out = append(out, meanings[strings.IndexByte(codes, text[i])])
		default:
			out, known = append(out, '\\'), false
		}
	}
	return string(out), known
}
