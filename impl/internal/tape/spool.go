package tape

import (
	"bytes"
	"errors"
	"os"
	"time"
)

const (
	// spoolWrites is how many writes may wait for the disk.
	spoolWrites = 256
	// writePatience is how long one more waits for a place, with the machine's lock held.
	writePatience = 500 * time.Millisecond
	// closePatience is how long the end of a recording waits for the last writes.
	closePatience = 5 * time.Second
)

var errStuck = errors.New("its disk does not answer")

// spool writes a file on a goroutine of its own, so that a disk which hangs
// stops the recording and not the machine.
type spool struct {
	writes chan spooled
	stuck  bool
	// err is set before done is closed.
	done chan struct{}
	err  error
}

type spooled struct {
	data   []byte
	offset int64
}

func newSpool(file *os.File) *spool {
	s := &spool{writes: make(chan spooled, spoolWrites), done: make(chan struct{})}
	go func() {
		defer close(s.done)
		for write := range s.writes {
			if _, err := file.WriteAt(write.data, write.offset); err != nil {
				s.err = err
				break
			}
		}
		s.err = errors.Join(s.err, file.Close())
	}()
	return s
}

func (s *spool) WriteAt(data []byte, offset int64) (int, error) {
	select {
	case s.writes <- spooled{bytes.Clone(data), offset}:
		return len(data), nil
	case <-s.done:
		return 0, s.err
	case <-time.After(writePatience):
		s.stuck = true
		return 0, errStuck
	}
}

// Close waits for the writes, unless the disk has already proved to be stuck.
func (s *spool) Close() error {
	close(s.writes)
	if s.stuck {
		return errStuck
	}
	select {
	case <-s.done:
		return s.err
	case <-time.After(closePatience):
		return errStuck
	}
}
