package supervise

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// TestMain lets the test binary stand in for a node.
func TestMain(m *testing.M) {
	switch {
	case !slices.Contains(os.Args, "--"+UntilEndOfInputFlag):
		m.Run()
	case os.Getenv("NODE_FAILS") != "":
		fmt.Fprintf(os.Stderr, "its token is %q\n", os.Getenv("TANDEM_TOKEN"))
	default:
		fmt.Fprintln(os.Stderr, "ready: node 1")
		<-UntilEndOfInput(context.Background(), os.Stdin).Done()
	}
}

func TestNodesLeaveByThemselvesWhenTheRingCloses(t *testing.T) {
	ring, err := StartRing(t.Context(), 3, func(int) {})
	if err != nil {
		t.Fatal(err)
	}
	nodes, peak := ring.nodes, ring.PeakBytes()
	ring.Close()
	if len(nodes) != 3 || runtime.GOOS == "linux" && peak == 0 {
		t.Errorf("%d nodes had a peak of %d bytes", len(nodes), peak)
	}
	for _, node := range nodes {
		if !node.ProcessState.Success() {
			t.Errorf("a node ended with %v", node.ProcessState)
		}
	}
}

func TestAFailedNodeIsQuotedAndWasGivenNoCredentials(t *testing.T) {
	t.Setenv("NODE_FAILS", "1")
	t.Setenv("TANDEM_TOKEN", "for-another-broker")
	if _, err := StartRing(t.Context(), 2, func(int) {}); err == nil || !strings.Contains(err.Error(), `before it had joined: its token is ""`) {
		t.Errorf("got %v", err)
	}
}

func TestWorkIsAbandonedOnlyAfterItsGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		for takes, want := range map[time.Duration]error{time.Second: nil, time.Hour: context.Canceled} {
			err := Abandonable(ended, time.Minute, func() error {
				select {
				case <-time.After(takes):
				case <-t.Context().Done():
				}
				return nil
			})
			if !errors.Is(err, want) {
				t.Errorf("work of %v gave %v", takes, err)
			}
		}
	})
}
