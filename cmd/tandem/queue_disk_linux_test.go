package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/tandem/impl/client"
)

// smallDisk returns a directory on a file system of its own.
func smallDisk(t *testing.T, mebibytes int) string {
	dir := t.TempDir()
	if err := syscall.Mount("tandem-test", dir, "tmpfs", 0, fmt.Sprintf("size=%dm", mebibytes)); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("mounting a small file system needs root: %v", err)
		}
		t.Skipf("mounting a small file system needs root: %v", err)
	}
	t.Cleanup(func() {
		if err := syscall.Unmount(dir, syscall.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
	return dir
}

func TestAFullDiskRefusesPublishesAndRecovers(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t, 16)
	b := startBroker(t, "--data", filepath.Join(disk, "data"))
	b.run(0, "queue", "create", "q", "--bind", "t")
	c, stored := b.connect(), int64(0)
	publish := func() (full bool) {
		payload := make([]byte, 32<<10)
		_, _ = rand.Read(payload)
		_, err := c.PublishConfirmed(t.Context(), client.Message{Topic: "t", Payload: payload})
		if err == nil {
			stored++
		} else if !errors.Is(err, client.ErrDiskFull) {
			b.fatal("refused a publish with: " + err.Error())
		}
		return err != nil
	}
	awaitRoom := func() {
		poll := time.NewTicker(10 * time.Millisecond)
		defer poll.Stop()
		for start := time.Now(); publish(); <-poll.C {
			if time.Since(start) > waitLimit {
				b.fatal("did not recover")
			}
		}
	}
	drain := func() {
		if backlog := b.backlog("q"); backlog != stored {
			t.Fatalf("%d messages were confirmed and %d are stored", stored, backlog)
		}
		b.run(0, "sub", "--queue", "q", "--count", strconv.FormatInt(stored, 10))
		stored = 0
	}

	// Something else takes every last byte, and later lets go.
	publish()
	ballast := filepath.Join(disk, "other")
	if err := os.WriteFile(ballast, make([]byte, 16<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	for !publish() {
	}
	if err := os.Remove(ballast); err != nil {
		t.Fatal(err)
	}
	awaitRoom()

	// The backlog itself fills it, and acknowledging that is enough.
	var flood strings.Builder
	for flood.Len() < 32<<20 {
		for range 1000 {
			flood.WriteString(rand.Text())
		}
		flood.WriteByte('\n')
	}
	pub := b.pub(statusFailed, flood.String(), "--confirm", "t")
	pub.awaitStderr("disk is full")
	stored += int64(strings.Count(pub.stdout.String(), "\n"))
	drain()
	awaitRoom()
	drain()
}

// A copy of the message for each queue would not fit on any member's disk.
func TestAClusterOnSmallDisksStoresOneMessageForManyQueues(t *testing.T) {
	t.Parallel()
	const queues = 40
	names := []string{"a", "b", "c"}
	addresses, pairs := placeMembers(t, names)
	all, dirs, members := "--broker="+strings.Join(addresses, ","), map[string]string{}, map[string]*process{}
	start := func(flags ...string) {
		for name, dir := range dirs {
			members[name] = startTandem(t, append([]string{"broker", "--name", name, "--data", dir, "--cluster", strings.Join(pairs, ",")}, flags...)...)
		}
		for _, member := range members {
			member.awaitStderr("has a leader")
		}
	}
	for _, name := range names {
		dirs[name] = filepath.Join(smallDisk(t, 64), "data")
	}
	start("--bootstrap")
	file := "queues:\n"
	for n := range queues {
		file += fmt.Sprintf("- {name: q%d, bind: t}\n", n)
	}
	runTandem(t, 0, "queue", "apply", fileWith(t, "queues.yaml", file), all)
	var payload strings.Builder // Random text does not compress to much less.
	for payload.Len() < mebibyte {
		payload.WriteString(rand.Text())
	}
	pub := newProcess(t, "pub", "t", "--confirm", all)
	pub.command.Stdin = strings.NewReader(payload.String())
	pub.start().expectExit(0)

	for name, member := range members {
		member.signal(os.Kill)
		member.expectExit(-1)
		if used := allocated(dirs[name]); used > queues/2 {
			t.Errorf("member %s takes %.0f MiB", name, used)
		}
	}
	start()
	for _, queue := range []string{"q0", fmt.Sprint("q", queues-1)} {
		runTandem(t, 0, "sub", "--queue", queue, "--count", "1", all).expectStdout("t\t" + payload.String() + "\n")
	}
	runTandem(t, 0, "pub", "t", "more", "--confirm", all)
}
