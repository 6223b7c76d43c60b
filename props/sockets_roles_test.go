//go:build unix

package props

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
)

// roleVariable makes the test binary a broker, a publisher or a subscriber, until
// its standard input ends.
const roleVariable = "TANDEM_TEST_ROLE"

type role struct {
	Name, Broker, Listen, Advertise string
	Mode                            message.Mode
	Began                           time.Time
}

// report is a line of a process's output. One with only an ID says that it is ready.
type report struct {
	ID      message.PeerID
	Call    *history.Call
	Publish *history.Publish
	Seen    *history.Seen
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestMain(m *testing.M) {
	var r role
	if json.Unmarshal([]byte(os.Getenv(roleVariable)), &r) != nil {
		os.Exit(m.Run())
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	if strings.HasPrefix(r.Name, "broker") {
		must(broker.Start(ctx, broker.Config{Listen: r.Listen, Mode: r.Mode, Grace: -1}))
		tell(report{})
		<-ctx.Done()
	} else if c := must(client.Connect(ctx, r.Broker, client.WithListen(r.Listen), client.WithAdvertise(r.Advertise))); r.Name == "sub" {
		r.subscribe(ctx, c)
	} else {
		r.publish(ctx, c)
	}
}

func tell(r report) { must(os.Stdout.Write(must(json.Marshal(r)))) }

// now is by the wall clock, which all processes share.
func (r role) now() history.Time { return time.Since(r.Began) }

func (r role) subscribe(ctx context.Context, c *client.Client) {
	begin := r.now()
	sub := must(c.Subscribe(ctx, "#", client.OnEvent(func(event client.Event) { tell(report{Seen: &history.Seen{At: r.now(), Event: event}}) })))
	tell(report{Call: &history.Call{Span: history.Span{Begin: begin, End: r.now()}, Op: history.Subscribe, Outcome: history.OK}})
	tell(report{ID: c.ID()})
	for m, err := sub.Receive(ctx); err == nil; m, err = sub.Receive(ctx) {
		tell(report{Seen: new(history.SeenMessage(r.now(), &m))})
	}
}

func (r role) publish(ctx context.Context, c *client.Client) {
	tell(report{ID: c.ID()})
	pace := time.Tick(2 * time.Millisecond)
	for i := uint64(1); ctx.Err() == nil; i++ {
		m := client.Message{Topic: "t/" + strconv.FormatUint(i%2, 10), Payload: []byte(r.Name + strconv.FormatUint(i, 10))}
		call := &history.Publish{Span: history.Span{Begin: r.now(), End: history.Never}, Topic: m.Topic, Sequence: i, Digest: history.Digest(&m)}
		tell(report{Publish: call})
		call.Sequence = must(c.PublishMessage(context.Background(), m)).Sequence
		call.End, call.Outcome = r.now(), history.OK
		tell(report{Publish: call})
		<-pace
	}
	begin := r.now()
	must(0, c.Close(context.Background()))
	tell(report{Call: &history.Call{Span: history.Span{Begin: begin, End: r.now()}, Op: history.Close, Outcome: history.OK}})
}

// proxy stands in front of a process's socket, so that connections can be cut.
type proxy struct {
	listener net.Listener
	mutex    sync.Mutex
	path     string
	conns    []net.Conn
}

func (s *stage) newProxy() *proxy {
	p := &proxy{listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	s.proxies = append(s.proxies, p)
	s.t.Cleanup(func() { p.listener.Close() })
	go func() {
		for near, err := p.listener.Accept(); err == nil; near, err = p.listener.Accept() {
			p.join(near)
		}
	}()
	return p
}

func (p *proxy) address() string { return "tcp://" + p.listener.Addr().String() }

func (p *proxy) lead(path string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.path = path
}

func (p *proxy) join(near net.Conn) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	far, err := net.Dial("unix", p.path)
	if err != nil {
		near.Close()
		return
	}
	p.conns = append(p.conns, near, far)
	carry := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // it ends when either side is cut
		to.Close()
	}
	go carry(near, far)
	go carry(far, near)
}

// cut closes every connection, with whatever is on its way.
func (s *stage) cut() {
	for _, p := range s.proxies {
		p.mutex.Lock()
		for _, conn := range p.conns {
			conn.Close()
		}
		p.conns = nil
		p.mutex.Unlock()
	}
}
