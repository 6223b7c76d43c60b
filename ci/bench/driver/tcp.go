package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"net"
	"sync"
	"time"

	"example.com/tandem/netem/bench"
)

const (
	tcpBufferBytes = 256 << 10
	lengthBytes    = 4
)

// tcpEndpoint is the limit: length-prefixed bytes, written in large blocks by
// the caller and read in place, with no protocol at all.
type tcpEndpoint struct {
	ctx context.Context //nolint:containedctx // it is the worker's lifetime
	job bench.Job

	mutex   sync.Mutex
	readers []net.Conn
	pending []byte
}

func openTCP(ctx context.Context, _ string, job bench.Job) func() (bench.Endpoint, error) {
	return func() (bench.Endpoint, error) {
		t := &tcpEndpoint{ctx: ctx, job: job}
		if job.Out != "" {
			listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", job.Out)
			if err != nil {
				return nil, err
			}
			go t.accept(listener)
		}
		return t, nil
	}
}

func (t *tcpEndpoint) accept(listener net.Listener) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		t.mutex.Lock()
		t.readers = append(t.readers, conn)
		t.mutex.Unlock()
	}
}

func (t *tcpEndpoint) Send(_ int, payload []byte, more bool) error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.pending = append(binary.LittleEndian.AppendUint32(t.pending, uint32(len(payload))), payload...)
	if more && len(t.pending) < tcpBufferBytes {
		return nil
	}
	for _, conn := range t.readers {
		if _, err := conn.Write(t.pending); err != nil {
			return err
		}
	}
	t.pending = t.pending[:0]
	return nil
}

func (t *tcpEndpoint) Listen(_ int, handler func([]byte)) error {
	const attempts = 2000
	var dialer net.Dialer
	conn, err := dialer.DialContext(t.ctx, "tcp", t.job.In)
	for attempt := 0; err != nil && attempt < attempts; attempt++ {
		time.Sleep(5 * time.Millisecond) // the other end has yet to listen
		conn, err = dialer.DialContext(t.ctx, "tcp", t.job.In)
	}
	if err == nil {
		go readFrames(bufio.NewReaderSize(conn, tcpBufferBytes+t.job.Size), handler)
	}
	return err
}

func readFrames(reader *bufio.Reader, handler func([]byte)) {
	for {
		frame, err := reader.Peek(lengthBytes)
		if err == nil {
			frame, err = reader.Peek(lengthBytes + int(binary.LittleEndian.Uint32(frame)))
		}
		if err != nil {
			return
		}
		handler(frame[lengthBytes:])
		_, _ = reader.Discard(len(frame)) // it has just been peeked
	}
}
