package pubsubapi

import (
	"bufio"
	"context"
	"io"
	"net"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/tandem/model/gateway/pubsub/api"
)

const bufferBytes = 64 << 10

var errBroken = status.Error(codes.Unavailable, "The broker is not serving, or its leader has changed; try again.")

// link is a connection to the gateway, which the calls of one client and token share.
type link struct {
	socket net.Conn
	// frames has no buffer, so a gateway that reads no more holds the callers back.
	frames  chan []byte
	done    chan struct{}
	closing sync.Once

	mu     sync.Mutex
	calls  map[uint64]*exchange
	lastID uint64
}

func newLink(socket net.Conn) *link {
	return &link{socket: socket, frames: make(chan []byte), done: make(chan struct{}), calls: map[uint64]*exchange{}}
}

func (l *link) close() {
	l.closing.Do(func() {
		close(l.done)
		_ = l.socket.Close()
	})
}

func (l *link) broken() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

func (l *link) idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.calls) == 0
}

// write gathers the frames that are waiting, so that their messages share a sync.
func (l *link) write() {
	defer l.close()
	out := bufio.NewWriterSize(l.socket, bufferBytes)
	for {
		var frame []byte
		select {
		case frame = <-l.frames:
		default:
			if out.Flush() != nil {
				return
			}
			select {
			case frame = <-l.frames:
			case <-l.done:
				return
			}
		}
		if _, err := out.Write(frame); err != nil {
			return
		}
	}
}

// read never waits for a call, so a slow stream delays no other. The gateway bounds what each has waiting.
func (l *link) read() {
	defer l.close()
	in := bufio.NewReaderSize(l.socket, bufferBytes)
	for {
		header, err := in.Peek(api.HeaderBytes)
		if err != nil {
			return
		}
		frame, answer := make([]byte, api.FrameBytes(header)), new(api.Answer)
		if _, err := io.ReadFull(in, frame); err != nil || api.DecodeAnswer(frame, answer) != nil {
			return
		}
		l.mu.Lock()
		if e := l.calls[answer.ID]; e != nil {
			e.answers = append(e.answers, answer)
			select {
			case e.arrived <- struct{}{}:
			default:
			}
		}
		l.mu.Unlock()
	}
}

// exchange is one call on a link.
type exchange struct {
	link    *link
	id      uint64
	arrived chan struct{}
	// answers is guarded by the link's lock.
	answers []*api.Answer
}

func (l *link) open() *exchange {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastID++
	e := &exchange{link: l, id: l.lastID, arrived: make(chan struct{}, 1)}
	l.calls[e.id] = e
	return e
}

func (e *exchange) close() {
	e.link.mu.Lock()
	defer e.link.mu.Unlock()
	delete(e.link.calls, e.id)
}

// cancel tells the gateway that nobody waits for the call any longer.
func (e *exchange) cancel() {
	_ = e.send(context.Background(), &api.Call{Method: api.Cancel}) // A broken link has ended the call anyway.
}

func (e *exchange) send(ctx context.Context, call *api.Call) error {
	call.ID = e.id
	size := 256
	for i := range call.Messages {
		size += len(call.Messages[i].Data) + 16
	}
	frame := api.AppendCall(make([]byte, 0, size), call)
	if len(frame) > api.MaxCallBytes {
		return status.Errorf(codes.InvalidArgument, "The request is larger than %d bytes.", api.MaxCallBytes)
	}
	select {
	case e.link.frames <- frame:
		return nil
	case <-e.link.done:
		return errBroken
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

// receive returns the next answer, or the error that it stands for.
func (e *exchange) receive(ctx context.Context) (*api.Answer, error) {
	for broken := false; ; {
		if answer := e.take(); answer != nil {
			return answer, errorOf(answer)
		}
		if broken {
			return nil, errBroken
		}
		select {
		case <-e.arrived:
		case <-e.link.done:
			broken = true
		case <-ctx.Done():
			return nil, status.FromContextError(ctx.Err()).Err()
		}
	}
}

func (e *exchange) take() (answer *api.Answer) {
	e.link.mu.Lock()
	defer e.link.mu.Unlock()
	if len(e.answers) > 0 {
		answer, e.answers[0], e.answers = e.answers[0], nil, e.answers[1:]
	}
	return answer
}
