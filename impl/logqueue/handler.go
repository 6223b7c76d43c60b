package logqueue

import (
	"context"
	"io"
	"log/slog"
	"strings"
)

// maxValueBytes bounds the text of an attribute, which may be a peer's.
const maxValueBytes = 2 << 10

// Logger returns a logger that adds to the queue. Of the logger behind the queue,
// only Enabled is called by the goroutine that logs.
func (q *Queue) Logger() *slog.Logger { return slog.New(handler{q.target, q}) }

type handler struct {
	slog.Handler
	queue *Queue
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.queue}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.queue}
}

func (h handler) Handle(_ context.Context, record slog.Record) error {
	h.queue.mutex.Lock()
	defer h.queue.mutex.Unlock()
	if h.queue.admit(kind{record.Level, record.Message}) {
		h.queue.push(line{h.Handler, shortened(record)})
	}
	return nil
}

func shortened(record slog.Record) slog.Record {
	short := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	for attr := range record.Attrs {
		if attr.Value.Kind() == slog.KindString && len(attr.Value.String()) > maxValueBytes {
			attr.Value = slog.StringValue(strings.ToValidUTF8(attr.Value.String()[:maxValueBytes], "") + "...")
		}
		short.AddAttrs(attr)
	}
	return short
}

// Writer returns a writer to out whose writes take their turn among the queue's lines,
// at any level and any rate. Each waits as Flush does, and none fails.
func (q *Queue) Writer(out io.Writer) io.Writer { return writer{q, verbatim{out: out}} }

type writer struct {
	queue   *Queue
	handler slog.Handler
}

func (w writer) Write(text []byte) (int, error) {
	w.queue.mutex.Lock()
	w.queue.push(line{w.handler, slog.Record{Message: string(text)}})
	w.queue.mutex.Unlock()
	w.queue.wait()
	return len(text), nil
}

// verbatim writes a record's message alone. The queue calls nothing but its Handle.
type verbatim struct {
	slog.Handler
	out io.Writer
}

func (v verbatim) Handle(_ context.Context, record slog.Record) error {
	_, err := io.WriteString(v.out, record.Message)
	return err
}
