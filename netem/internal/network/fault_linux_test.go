package network

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/tandem/netem/internal/needs"
	"example.com/tandem/netem/internal/shaper"
	"example.com/tandem/sim/scenario"
)

const (
	// patience bounds the wait for what must happen, and quiet is how long what must not gets.
	patience = 30 * time.Second
	quiet    = 150 * ms
)

// wired is a network on which the test itself holds the hosts' sockets.
type wired struct {
	*testing.T
	*Network
	listeners []net.Listener
}

func newWired(t *testing.T, site *Site, topology Topology) *wired {
	w := &wired{T: t, Network: buildNetwork(t, site, topology)}
	for _, host := range w.Hosts {
		w.must(host.space.enter(func() error {
			listener, err := net.Listen("tcp", ":5555")
			w.listeners = append(w.listeners, listener)
			return err
		}))
	}
	t.Cleanup(func() {
		for _, listener := range w.listeners {
			_ = listener.Close()
		}
	})
	return w
}

func (w *wired) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *wired) dial(from, to int) (conn net.Conn, err error) {
	err = w.Hosts[from].space.enter(func() (err error) {
		conn, err = net.DialTimeout("tcp", netip.AddrPortFrom(w.Hosts[to].Address, 5555).String(), patience)
		return err
	})
	return conn, err
}

func (w *wired) connect(from, to int) (near, far net.Conn) {
	w.Helper()
	near, err := w.dial(from, to)
	w.must(err)
	far, err = w.listeners[to].Accept()
	w.must(err)
	w.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func (w *wired) begin(fault scenario.Fault) (end func()) {
	w.Helper()
	undo, err := w.Begin(fault)
	w.must(err)
	return func() { w.must(undo()) }
}

func receive(conn net.Conn, wait time.Duration) error {
	_ = conn.SetReadDeadline(time.Now().Add(wait)) // The read fails too if this does.
	_, err := io.ReadFull(conn, make([]byte, 1))
	return err
}

// carries sends a byte, and holds its arrival to what is wanted.
func (w *wired) carries(from, to net.Conn, want bool) {
	w.Helper()
	_, err := from.Write([]byte{1})
	w.must(err)
	if want {
		w.must(receive(to, patience))
	} else if err := receive(to, quiet); !errors.Is(err, os.ErrDeadlineExceeded) {
		w.Fatalf("want silence, got %v", err)
	}
}

func TestEveryBackendHasEveryFaultAndCongestionControl(t *testing.T) {
	for _, backend := range []string{Netns, Mininet, Docker} {
		t.Run(backend, func(t *testing.T) {
			needs.Backend(t, backend)
			t.Parallel()
			checkFaults(t, openSite(t, backend, Auto))
		})
	}
}

func checkFaults(t *testing.T, site *Site) {
	topology := starOf(shaper.Link{Delay: ms}, shaper.Link{}, shaper.Link{})
	topology.Switches = []shaper.Port{{}, {Link: shaper.Link{Queue: roomyQueue}}}
	topology.Hosts[1].Switch, topology.Hosts[1].Congestion, topology.Hosts[2].Congestion = 1, scenario.BBR, scenario.Reno
	w := newWired(t, site, topology)
	bystander, watched := w.connect(2, 0)
	for _, check := range []func(*wired){checkCongestion, checkSegmentation, checkReset, checkHalfOpen, checkPartitions, checkRefusal, checkSlowConnect} {
		check(w)
		w.carries(bystander, watched, true)
	}
}

func checkCongestion(w *wired) {
	for from := range w.Hosts {
		to := (from + 1) % len(w.Hosts)
		near, far := w.connect(from, to)
		for host, conn := range map[int]net.Conn{from: near, to: far} {
			raw, err := conn.(*net.TCPConn).SyscallConn()
			w.must(err)
			w.must(raw.Control(func(socket uintptr) {
				name, err := unix.GetsockoptString(int(socket), unix.IPPROTO_TCP, unix.TCP_CONGESTION)
				if want := w.Hosts[host].Congestion.String(); err != nil || strings.TrimRight(name, "\x00") != want {
					w.Errorf("host %d uses %q, %v; want %s", host, name, err, want)
				}
			}))
		}
	}
}

// checkSegmentation holds links to single frames, although TCP sends them in batches.
func checkSegmentation(w *wired) {
	const frames = 10
	received := func() uint64 {
		device, err := w.Hosts[0].space.LinkByName(hostInterface)
		w.must(err)
		return device.Attrs().Statistics.RxPackets
	}
	near, far := w.connect(1, 0)
	before, payload := received(), make([]byte, frames*1448)
	_, writeErr := near.Write(payload)
	w.must(far.SetReadDeadline(time.Now().Add(patience)))
	_, readErr := io.ReadFull(far, payload)
	w.must(errors.Join(writeErr, readErr))
	if count := received() - before; count < frames {
		w.Errorf("%d segments came in %d frames", frames, count)
	}
}

func checkReset(w *wired) {
	near, far := w.connect(1, 0)
	w.begin(scenario.Fault{Kind: scenario.Reset, Hosts: []int{0}, Peers: []int{1}})
	if nearErr, farErr := receive(near, patience), receive(far, patience); !errors.Is(nearErr, unix.ECONNRESET) || !errors.Is(farErr, unix.ECONNABORTED) {
		w.Errorf("after a reset, the ends read %v and %v", nearErr, farErr)
	}
}

func checkHalfOpen(w *wired) {
	near, far := w.connect(0, 1)
	w.begin(scenario.Fault{Kind: scenario.HalfOpen, Hosts: []int{1}})
	w.carries(near, far, false)
	w.carries(far, near, false)
	near, far = w.connect(0, 1)
	w.carries(near, far, true)
}

func checkPartitions(w *wired) {
	near, far := w.connect(0, 1)
	endOneWay := w.begin(scenario.Fault{Kind: scenario.OneWay, Hosts: []int{0}, Peers: []int{1}})
	w.carries(far, near, true)
	w.carries(near, far, false)
	endPartition := w.begin(scenario.Fault{Kind: scenario.Partition, Hosts: []int{1}})
	endOneWay()
	w.carries(far, near, false)
	w.carries(near, far, false)
	endPartition()
	w.must(errors.Join(receive(near, patience), receive(far, patience)))
}

func checkRefusal(w *wired) {
	near, far := w.connect(1, 0)
	end := w.begin(scenario.Fault{Kind: scenario.Refuse, Hosts: []int{0}})
	if _, err := w.dial(1, 0); !errors.Is(err, unix.ECONNREFUSED) {
		w.Errorf("a refused dial gave %v", err)
	}
	w.carries(near, far, true)
	w.connect(0, 1)
	end()
	w.connect(1, 0)
}

func checkSlowConnect(w *wired) {
	slow := scenario.Fault{Kind: scenario.SlowConnect, Hosts: []int{0}, Delay: quiet}
	first, second := w.begin(slow), w.begin(slow)
	began := time.Now()
	near, far := w.connect(1, 0)
	if took := time.Since(began); took < 2*quiet {
		w.Errorf("two delays of %v came to %v", quiet, took)
	}
	w.carries(near, far, true)
	first()
	second()
	slow.Delay = time.Hour
	w.begin(slow)()
	w.connect(1, 0)
}

func TestAFilterHoldsThousandsOfConnections(t *testing.T) {
	needs.Root(t)
	w := newWired(t, openSite(t, Netns, Auto), starOf(shaper.Link{}, shaper.Link{}))
	var near, far net.Conn
	for range 4 * keysPerMessage {
		near, far = w.connect(0, 1)
	}
	w.begin(scenario.Fault{Kind: scenario.HalfOpen, Hosts: []int{1}})
	w.carries(near, far, false)
}

func TestAHostGetsANewProcessOnEveryBackend(t *testing.T) {
	for _, backend := range []string{Netns, Mininet, Docker} {
		t.Run(backend, func(t *testing.T) {
			needs.Backend(t, backend)
			t.Parallel()
			topology := starOf(shaper.Link{})
			topology.Hosts[0].Restarts = true
			w := newWired(t, openSite(t, backend, Auto), topology)
			w.must(w.Hosts[0].Signal(unix.SIGKILL))
			w.Hosts[0].Wait()
			next, err := w.AddProcess(w.Hosts[0])
			w.must(err)
			space, err := namespaceOf(next.processID)
			w.must(err)
			defer space.close()
			if !space.file.Equal(next.space.file) {
				t.Error("the new process is in another namespace")
			}
		})
	}
}
