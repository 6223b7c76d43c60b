package interop

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/porttest"
)

// tcpSocket is a connected socket of this process, as the kernel describes it.
type tcpSocket struct {
	localPort, remotePort int
	algorithm             string
}

func (s *site) tcpSockets() (sockets []tcpSocket) {
	entries, err := os.ReadDir("/proc/self/fd")
	s.must(err)
	for _, entry := range entries {
		descriptor, _ := strconv.Atoi(entry.Name())
		algorithm, err := unix.GetsockoptString(descriptor, unix.IPPROTO_TCP, unix.TCP_CONGESTION)
		local, _ := unix.Getsockname(descriptor)
		remote, _ := unix.Getpeername(descriptor)
		near, named := local.(*unix.SockaddrInet4)
		if far, connected := remote.(*unix.SockaddrInet4); err == nil && named && connected {
			sockets = append(sockets, tcpSocket{near.Port, far.Port, algorithm})
		}
	}
	return sockets
}

func (s *site) portOf(text string) int {
	parsed, err := address.Parse(strings.TrimPrefix(text, "http://"))
	s.must(err)
	return int(parsed.Port)
}

// unusualCongestion returns an algorithm that no socket here has unless it asks for it.
func unusualCongestion(t *testing.T) string {
	usual, err := os.ReadFile("/proc/sys/net/ipv4/tcp_congestion_control")
	if err != nil {
		t.Skipf("the default congestion control is unknown: %v", err)
	}
	for _, name := range []string{"reno", "cubic", "bbr"} {
		if name != strings.TrimSpace(string(usual)) && address.Congestion(name).Check() == nil {
			return name
		}
	}
	t.Skip("the kernel allows only its default congestion control")
	return ""
}

// This test looks at every socket of the process, so it must not run in parallel.
func TestEverySocketHasTheChosenCongestionControl(t *testing.T) {
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	t.Cleanup(cancel)
	s, algorithm := &site{T: t, ctx: ctx}, unusualCongestion(t)
	before := s.tcpSockets()
	endpoint := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(endpoint.Close)
	members := map[string]string{"a": porttest.Reserve(t), "b": porttest.Reserve(t)}
	for name := range members {
		member, err := broker.Start(ctx, broker.Config{
			Congestion: algorithm, Listen: members[name], HTTP: anyPort, Mode: broker.Direct, Data: t.TempDir(), Logger: silent,
			Stock: broker.Stock{XPub: anyPort}, Cluster: &broker.Cluster{Name: name, Members: members, Bootstrap: true},
		})
		s.must(err)
		t.Cleanup(func() { s.must(member.Close(ctx)) })
		s.broker = member
	}
	direct := porttest.Reserve(t)
	publisher := s.connect(client.WithCongestion(algorithm), client.WithListen(direct))
	_, err := s.connect(client.WithCongestion(" "+strings.ToUpper(algorithm))).Subscribe(ctx, "jobs")
	s.must(err)
	_, err = publisher.CreateQueue(ctx, client.QueueConfig{Name: "jobs", CatchAll: true, PushEndpoint: endpoint.URL})
	s.must(err)
	s.must(publisher.Publish(ctx, "jobs", nil))
	_, err = publisher.PublishConfirmed(ctx, client.Message{Topic: "jobs"})
	s.must(err)

	// The sockets on these ports are the test's own.
	foreign := []int{s.portOf(endpoint.URL)}
	for _, at := range []string{s.broker.Stock().XPub, s.broker.HTTPAddress()} {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(at, "tcp://"))
		s.must(err)
		t.Cleanup(func() { _ = conn.Close() })
		foreign = append(foreign, s.portOf(conn.LocalAddr().String()))
	}
	poll := time.NewTicker(time.Millisecond)
	defer poll.Stop()
	unseen := []string{members["a"], members["b"], direct, endpoint.URL, s.broker.Stock().XPub, s.broker.HTTPAddress()}
	for ; len(unseen) > 0 && ctx.Err() == nil; <-poll.C {
		for _, socket := range s.tcpSockets() {
			if slices.Contains(foreign, socket.localPort) || slices.Contains(before, socket) {
				continue
			}
			if socket.algorithm != algorithm {
				t.Fatalf("a socket does not use %s: %+v", algorithm, socket)
			}
			unseen = slices.DeleteFunc(unseen, func(at string) bool { return s.portOf(at) == socket.localPort || s.portOf(at) == socket.remotePort })
		}
	}
	if len(unseen) > 0 {
		t.Fatalf("no socket was seen for %v", unseen)
	}
}

func TestAnUnknownCongestionControlIsRefusedAtTheStart(t *testing.T) {
	for _, name := range []string{"warp", " ", "reno\x00"} {
		_, brokerErr := broker.Start(t.Context(), broker.Config{Listen: anyPort, Congestion: name})
		_, clientErr := client.Connect(t.Context(), porttest.Reserve(t), client.WithCongestion(name))
		_, adminErr := client.ClusterStatus(t.Context(), porttest.Reserve(t), client.WithCongestion(name))
		for _, err := range []error{brokerErr, clientErr, adminErr} {
			if !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), strconv.Quote(name)) || !strings.Contains(err.Error(), "reno") {
				t.Errorf("%q: got %v", name, err)
			}
		}
	}
}
