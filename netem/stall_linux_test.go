package netem

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"example.com/tandem/netem/internal/network"
	"example.com/tandem/netem/internal/process"
)

func TestTheWatchSeesAStall(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	program, err := os.Executable()
	must(err)
	watch, err := process.Start("watch", process.NewOwner(), exec.Command(program, childMarker, network.AsWatch))
	must(err)
	defer watch.Wait()
	defer watch.Kill()
	must(watch.Receive(&process.Ready{}))
	const pause = 200 * time.Millisecond
	var longest time.Duration
	// The answer may overtake the thread that notes the stall, so it may take a second round.
	for round := 0; longest < pause/2; round++ {
		if round == 100 {
			t.Fatalf("the longest stall was %v", longest)
		}
		must(syscall.Kill(watch.ID(), syscall.SIGSTOP))
		time.Sleep(pause)
		must(syscall.Kill(watch.ID(), syscall.SIGCONT))
		must(watch.Send(process.Ready{}))
		must(watch.Receive(&longest))
	}
}
