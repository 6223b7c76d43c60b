package main

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/client"
)

// Member c has a small disk, and the others have plenty.
func TestAMemberWithoutRoomHoldsNothingUpAndCatchesUpLater(t *testing.T) {
	t.Parallel()
	disk, names := smallDisk(t, 16), []string{"a", "b", "c"}
	addresses, pairs := placeMembers(t, names)
	all := strings.Join(addresses, ",")
	start := func(name, dir string) *process {
		return startTandem(t, "broker", "--name", name, "--data", dir, "--cluster", strings.Join(pairs, ","), "--bootstrap", "--election-timeout", "1s")
	}
	large := []*process{start("a", t.TempDir()), start("b", t.TempDir())}
	leader := large[0].awaitStderr(`has a leader" leader=(\w)`)[1]
	other := filepath.Join(disk, "other")
	if err := os.WriteFile(other, make([]byte, 11<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	small := start("c", filepath.Join(disk, "data"))
	runTandem(t, 0, "queue", "create", "jobs", "--bind", "jobs", "--broker", all)
	c := brokerProcess{large[0], all}.connect()
	publish := func(size int) error {
		payload := make([]byte, size)
		_, _ = rand.Read(payload)
		_, err := c.PublishConfirmed(t.Context(), client.Message{Topic: "jobs", Payload: payload})
		return err
	}
	await := func(what string, done func(client.ClusterInfo) bool) {
		poll := time.NewTicker(10 * time.Millisecond)
		defer poll.Stop()
		for began := time.Now(); ; <-poll.C {
			if view, err := client.ClusterStatus(t.Context(), all); err == nil && view.From == view.Leader && done(view) {
				return
			}
			if time.Since(began) > waitLimit {
				small.fatal("never " + what)
			}
		}
	}
	caughtUp := func(view client.ClusterInfo) bool { return view.Members[2].Connected && view.Members[2].Behind == 0 }
	await("joined", caughtUp)

	// The message fits in c's log, and then there is no room to apply it.
	if err := publish(1500 << 10); err != nil {
		t.Fatal(err)
	}
	small.awaitStderr("this member has no room to follow the log")
	if err := publish(1); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(other); err != nil {
		t.Fatal(err)
	}
	await("caught up", caughtUp)

	// Once the majority needs c, what c could not store is refused, and the rest goes on.
	follower := 1 - slices.Index(names, leader)
	large[follower].signal(os.Kill)
	runTandem(t, 0, "cluster", "remove", names[follower], "--broker", all)
	if err := publish(6 << 20); !errors.Is(err, client.ErrDiskFull) {
		t.Fatalf("a message that the majority has no room for gave %v", err)
	}
	if err := publish(1); err != nil {
		t.Fatal(err)
	}
}
