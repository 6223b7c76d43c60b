package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/netem/latency"
)

// latencyLog writes a row for each message that sub receives. A nil one does nothing.
type latencyLog struct {
	file       *os.File
	rows       *latency.Writer
	subscriber string
}

// openLatencyLog adds to a file that exists, so that a restart loses no samples.
func openLatencyLog(path string) (*latencyLog, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, badInputf("--latency-log: %w", err)
	}
	rows, err := latency.Append(file)
	if err != nil {
		return nil, errors.Join(badInputf("--latency-log: %s: %w", path, err), file.Close())
	}
	return &latencyLog{file: file, rows: rows}, nil
}

// name sets what the rows call this subscriber.
func (l *latencyLog) name(id client.PeerID) {
	if l != nil {
		l.subscriber = id.String()
		if host, err := os.Hostname(); err == nil {
			l.subscriber = host + "/" + l.subscriber
		}
	}
}

func (l *latencyLog) record(m *client.Message) error {
	if l == nil {
		return nil
	}
	// A subscriber cannot know when a send was due, only when it was made.
	sent := m.Time.UnixNano()
	return l.explain(l.rows.Write(&latency.Sample{
		Received: time.Now().UnixNano(), Due: sent, Sent: sent,
		Publisher: m.ID.Publisher.String(), Subscriber: l.subscriber, Topic: m.Topic, Sequence: m.ID.Sequence,
	}))
}

func (l *latencyLog) flush() error {
	if l == nil {
		return nil
	}
	return l.explain(l.rows.Flush())
}

// close does not flush, since a loop that was abandoned may still be writing rows.
func (l *latencyLog) close() error {
	if l == nil {
		return nil
	}
	return l.explain(l.file.Close())
}

func (l *latencyLog) explain(err error) error {
	if err != nil {
		// Not wrapped, since sub takes a broken pipe for its reader's goodbye.
		return fmt.Errorf("--latency-log: %s", err.Error())
	}
	return nil
}
