// Package frame reads and writes the frames of STOMP 1.0 to 1.2, in both directions.
//
//	COMMAND      LF
//	name:value   LF    any number of these
//	             LF
//	body         NUL
//
// The lines before the body are the head. A CR may come before each LF. Line ends between frames
// are heartbeats. As in RabbitMQ, NULs may stand there too, and headers have the escapes of
// version 1.2 in every version.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package frame

import (
	"bytes"
	"strconv"
)

// Version is a version of STOMP.
type Version uint8

// The versions.
const (
	V10 Version = iota
	V11
	V12
)

// String returns the version as a header has it.
func (v Version) String() string { return [...]string{"1.0", "1.1", "1.2"}[v] }

// Header is one line of a frame's head, without its escapes.
type Header struct{ Name, Value string }

// Frame is a command with its headers and its body.
type Frame struct {
	Command string
	// Headers has no name twice, because only the first value counts.
	Headers []Header
	Body    []byte
}

// Lookup returns a header's value, and whether the frame has that header.
func (f *Frame) Lookup(name string) (value string, found bool) {
	for i := range f.Headers {
		if f.Headers[i].Name == name {
			return f.Headers[i].Value, true
		}
	}
	return "", false
}

// Get returns a header's value, which is empty if the frame lacks the header.
func (f *Frame) Get(name string) string {
	value, _ := f.Lookup(name)
	return value
}

const contentLength = "content-length"

// Append appends a whole frame, which must have no content-length header of its own.
func Append(dst []byte, version Version, f *Frame) []byte {
	dst = append(append(dst, f.Command...), '\n')
	for _, header := range f.Headers {
		dst = appendEscaped(dst, header.Name, true)
		// Clients of version 1.0 need not know escapes, and all of them accept a colon in a value.
		dst = appendEscaped(append(dst, ':'), header.Value, version != V10)
		dst = append(dst, '\n')
	}
	if len(f.Body) > 0 {
		dst = strconv.AppendInt(append(dst, contentLength+":"...), int64(len(f.Body)), 10)
		dst = append(dst, '\n')
	}
	// The last line end is for clients that read lines.
	return append(append(append(dst, '\n'), f.Body...), 0, '\n')
}

func appendEscaped(dst []byte, text string, colons bool) []byte {
	for i := range len(text) {
		switch b := text[i]; {
		case b == '\n':
			dst = append(dst, `\n`...)
		case b == '\r':
			dst = append(dst, `\r`...)
		case b == '\\':
			dst = append(dst, `\\`...)
		case b == ':' && colons:
			dst = append(dst, `\c`...)
		case b == 0:
			// A NUL has no escape, and most clients would take what follows it for a new frame.
			dst = append(dst, "\uFFFD"...)
		default:
			dst = append(dst, b)
		}
	}
	return dst
}

// Size returns the length of the frame or the heartbeat that data begins with, or zero if it is
// incomplete. It is only for what Append has written.
func Size(data []byte) int {
	if len(data) > 0 && data[0] == '\n' {
		return 1
	}
	head, _, whole := bytes.Cut(data, []byte("\n\n"))
	size := len(head) + len("\n\n\x00\n")
	if digits, found := bytes.CutPrefix(head[bytes.LastIndexByte(head, '\n')+1:], []byte(contentLength+":")); found {
		length, _ := strconv.Atoi(string(digits))
		size += length
	}
	if !whole || size > len(data) {
		return 0
	}
	return size
}
