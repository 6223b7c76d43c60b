package network

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/waittest"
	"example.com/tandem/netem/internal/needs"
	"example.com/tandem/netem/internal/process"
	"example.com/tandem/netem/internal/shaper"
)

const (
	ms          = time.Millisecond
	roomyQueue  = 10_000
	childMarker = "child"
)

// TestMain lets the test binary be the shaper, and a host that does nothing.
func TestMain(m *testing.M) {
	waittest.Overlap()
	if len(os.Args) != 3 || os.Args[1] != childMarker {
		os.Exit(m.Run())
	}
	parent := process.NewChannel(os.Stdin, os.Stdout)
	var err error
	if os.Args[2] == AsShaper {
		err = shaper.Serve(parent)
	} else {
		err = parent.Send(process.Ready{})
		if err == nil {
			_, err = io.Copy(io.Discard, os.Stdin)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func openSite(t *testing.T, backend, shaping string) *Site {
	t.Helper()
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	site, err := Open(t.Context(), Options{Backend: backend, Shaper: shaping, Program: []string{program, childMarker}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := site.Close(); err != nil {
			t.Error(err)
		}
	})
	return site
}

func starOf(links ...shaper.Link) Topology {
	var specs []Spec
	for i, link := range links {
		if link.Queue == 0 {
			link.Queue = roomyQueue
		}
		specs = append(specs, Spec{Name: fmt.Sprintf("h%d", i), Link: link})
	}
	return Topology{Hosts: specs}
}

// buildNetwork builds a network that is closed with the test, and must by then
// have left no process behind.
func buildNetwork(t *testing.T, site *Site, topology Topology) *Network {
	t.Helper()
	n, err := site.Build(context.WithoutCancel(t.Context()), topology, 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := n.Close(); err != nil {
			t.Error(err)
		}
		for _, host := range n.Hosts {
			if process.OwnerOf(host.processID) == n.owner {
				t.Errorf("%s still runs", host.Name)
			}
		}
	})
	return n
}

func TestEveryBackendCarriesShapedTraffic(t *testing.T) {
	for _, backend := range []string{Netns, Mininet, Docker} {
		t.Run(backend, func(t *testing.T) {
			needs.Backend(t, backend)
			needs.Command(t, "ping", "ping", "-V")
			t.Parallel()
			n := buildNetwork(t, openSite(t, backend, Auto), starOf(shaper.Link{Delay: 3 * ms}, shaper.Link{Delay: 7 * ms}))
			if trips := ping(t, n.Hosts[0], n.Hosts[1], 3, "-i", "0.03"); len(trips) != 3 || trips[0] < 20*ms {
				t.Errorf("round trips were %v; want three of 20 ms or more", trips)
			}
		})
	}
}

func TestTheLargestSweepFitsOnTheSwitch(t *testing.T) {
	needs.Root(t)
	needs.Command(t, "ping", "ping", "-V")
	// Hosts are played by cat, which is far cheaper to start than this binary.
	var ready bytes.Buffer
	file := filepath.Join(t.TempDir(), "ready")
	if err := errors.Join(process.NewChannel(nil, &ready).Send(process.Ready{}), os.WriteFile(file, ready.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	site := openSite(t, Netns, Auto)
	site.options.Program = append([]string{"sh", "-c", `[ $3 = host ] && exec cat "$0" - || exec "$@"`, file}, site.options.Program...)
	n := buildNetwork(t, site, starOf(make([]shaper.Link, 258)...))
	for _, peer := range []int{1, 254, 255, 256} {
		if trips := ping(t, n.Hosts[257], n.Hosts[peer], 1); len(trips) != 1 {
			t.Errorf("host %d did not answer", peer)
		}
	}
}

func TestCancellingEndsTheHosts(t *testing.T) {
	needs.Root(t)
	site := openSite(t, Netns, Auto)
	ctx, cancel := context.WithCancel(t.Context())
	n, err := site.Build(ctx, starOf(shaper.Link{}), 1)
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	n.Hosts[0].Wait()
	if err := n.Close(); err != nil {
		t.Error(err)
	}
	if _, err := site.Build(ctx, starOf(shaper.Link{}), 1); !errors.Is(err, context.Canceled) {
		t.Errorf("building after the cancellation gave %v", err)
	}
}

func TestAHostThatDiesIsExplained(t *testing.T) {
	needs.Root(t)
	site := openSite(t, Netns, Auto)
	site.options.Program = []string{"sh", "-c", "echo out of coffee >&2; exit 7"}
	_, err := site.Build(t.Context(), starOf(shaper.Link{}), 1)
	if err == nil || !strings.Contains(err.Error(), "h0 failed (exit status 7): out of coffee") {
		t.Errorf("got %v", err)
	}
}

func TestNetemRefusesAJitterThatItWouldCut(t *testing.T) {
	site := &Site{options: Options{Shaper: Netem}}
	if _, err := site.Build(t.Context(), starOf(shaper.Link{Jitter: 2148 * ms}), 1); err == nil || !strings.Contains(err.Error(), "at most 2.147s") {
		t.Errorf("got %v", err)
	}
}

func TestTheMachinesOwnNamespaceIsRefused(t *testing.T) {
	if _, err := namespaceOf(os.Getpid()); err == nil {
		t.Error("the lab would have configured the machine's own network")
	}
}

func TestAMissingProgramComesWithItsRemedy(t *testing.T) {
	needs.Root(t)
	t.Setenv("PATH", t.TempDir())
	for backend, remedy := range map[string]string{Mininet: "apt install mininet", Docker: "apt install docker.io"} {
		_, err := Open(t.Context(), Options{Backend: backend, Program: []string{"unused"}})
		if err == nil || !strings.Contains(err.Error(), remedy) {
			t.Errorf("%s: got %v", backend, err)
		}
	}
}

// runIn is for commands that may fail, as ping does when it loses a packet.
func runIn(t *testing.T, host *Host, arguments ...string) string {
	t.Helper()
	program, err := exec.LookPath(arguments[0]) // or the shell of busybox would take its own
	if err != nil {
		t.Fatal(err)
	}
	printed, err := host.Run(exec.CommandContext(t.Context(), "sh", append([]string{"-c", `"$@"; [ $? -le 1 ]`, "sh", program}, arguments[1:]...)...))
	if err != nil {
		t.Fatal(err)
	}
	return printed
}

// Run runs a command in the host's network, and returns what it printed.
func (h *Host) Run(command *exec.Cmd) (printed string, err error) {
	err = h.space.enter(func() (err error) {
		printed, err = output(command)
		return err
	})
	return printed, err
}
