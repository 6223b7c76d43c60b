package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"
)

// payloadSource returns the next payload, which holds until the next call, or
// io.EOF.
type payloadSource func() ([]byte, error)

func (p *pubRun) source(args []string) (payloadSource, error) {
	flags, limit := p.command.Flags(), p.client.MaxPayload()
	if len(args) == 1 && !flags.Changed("size") {
		return p.lines(limit), nil
	}
	if !flags.Changed("count") {
		p.count = 1
	}
	if len(args) > 1 {
		payload := []byte(args[1])
		return func() ([]byte, error) { return payload, nil }, nil
	}
	if p.size > limit {
		return nil, badInputf("--size %s is over the broker's payload limit of %s", formatSize(p.size), formatSize(limit))
	}
	return numberedPayloads(p.size), nil
}

// numberedPayloads are printable, and begin with their number so that order and
// loss can be seen at the far end.
func numberedPayloads(size int) payloadSource {
	payload := bytes.Repeat([]byte{'.'}, size)
	var number int64
	var digits [20]byte
	return func() ([]byte, error) {
		number++
		copy(payload, strconv.AppendInt(digits[:0], number, 10))
		return payload, nil
	}
}

// lines reports and skips a line that is too long, so that one such line does
// not end a stream.
func (p *pubRun) lines(limit int) payloadSource {
	if p.typed = isTerminal(p.command.InOrStdin()); p.typed {
		notef(p.command, "each line that you type is a message; end with Ctrl-D")
	}
	reader, number := newLineReader(p.command.InOrStdin(), limit), 0
	return func() ([]byte, error) {
		for {
			line, err := reader.next()
			if number++; !errors.Is(err, errLongLine) {
				return line, err
			}
			p.refused.Add(1)
			notef(p.command, "line %d is over the broker's payload limit of %s and was not published", number, formatSize(limit))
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

// catchUp is how far behind its schedule a pacer may fall and still make it up.
// It absorbs late wake-ups, yet lets no long pause turn into a burst.
const catchUp = 50 * time.Millisecond

// pacer spaces sends evenly. The first is due at once.
type pacer struct {
	interval time.Duration
	due      time.Time
}

// newPacer takes zero as no limit.
func newPacer(perSecond float64) *pacer {
	if perSecond == 0 {
		return &pacer{}
	}
	const century = 100 * 365 * 24 * time.Hour
	return &pacer{interval: time.Duration(min(float64(time.Second)/perSecond, float64(century)))}
}

// wait returns when the next send is due, or ctx ends.
func (p *pacer) wait(ctx context.Context) {
	if p.interval == 0 {
		return
	}
	if early := time.Until(p.due); early > 0 {
		select {
		case <-time.After(early):
		case <-ctx.Done():
		}
	} else if early < -catchUp {
		p.due = time.Now()
	}
	p.due = p.due.Add(p.interval)
}
