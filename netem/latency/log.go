package latency

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"example.com/tandem/model/message"
)

// Log writes a row for each message that a subscriber receives. A nil Log does nothing.
type Log struct {
	file       *os.File
	rows       *Writer
	subscriber string
}

// OpenLog adds to the file at path, so that a restart loses no samples. With no
// path it returns nil.
func OpenLog(path string) (*Log, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	rows, err := appendTo(file)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return &Log{file: file, rows: rows}, nil
}

// Name sets what the rows call this subscriber.
func (l *Log) Name(id message.PeerID) {
	if l != nil {
		l.subscriber = id.String()
		if host, err := os.Hostname(); err == nil {
			l.subscriber = host + "/" + l.subscriber
		}
	}
}

// Record adds a row for a message that has just arrived.
func (l *Log) Record(m *message.Message) error {
	if l == nil {
		return nil
	}
	// A subscriber cannot know when a send was due, only when it was made.
	sent := m.Time.UnixNano()
	return l.explain(l.rows.Write(&Sample{
		Received: time.Now().UnixNano(), Due: sent, Sent: sent,
		Publisher: m.ID.Publisher.String(), Subscriber: l.subscriber, Topic: m.Topic, Sequence: m.ID.Sequence,
	}))
}

// Flush writes out the rows so far.
func (l *Log) Flush() error {
	if l == nil {
		return nil
	}
	return l.explain(l.rows.Flush())
}

// Close does not flush, since a loop that was abandoned may still be writing rows.
func (l *Log) Close() error {
	if l == nil {
		return nil
	}
	return l.explain(l.file.Close())
}

func (l *Log) explain(err error) error {
	if err != nil {
		// The error is not wrapped, because sub treats a broken pipe as a normal end.
		return fmt.Errorf("--latency-log: %s", err.Error())
	}
	return nil
}

// appendTo returns a writer that adds to a file, which must be empty or a latency log.
func appendTo(file *os.File) (*Writer, error) {
	status, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !status.Mode().IsRegular() || status.Size() == 0 {
		w := newWriter(file)
		return w, w.Flush()
	}
	header := strings.Join(columns, ",") + "\n"
	first, last := make([]byte, len(header)), make([]byte, 1)
	if _, err := file.ReadAt(first, 0); err != nil || string(first) != header {
		return nil, errors.New("it holds something other than a latency log; name another file")
	}
	if _, err := file.ReadAt(last, status.Size()-1); err != nil || last[0] != '\n' {
		return nil, errors.New("its last line is cut short; delete that line, or name another file")
	}
	return &Writer{csv.NewWriter(file)}, nil
}
