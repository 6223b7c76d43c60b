package main

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"example.com/tandem/impl/client"
)

func TestAMigrationWaitsForRoom(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t, 16)
	dir, other := filepath.Join(disk, "data"), filepath.Join(disk, "other")
	copyFormat1(t, dir)
	if err := os.WriteFile(other, make([]byte, 16<<20-256<<10), 0o600); err != nil {
		t.Fatal(err)
	}
	runTandem(t, statusFailed, "broker", "--listen", "127.0.0.1:0", "--data", dir).
		awaitStderr(`has no room to be upgraded to format 2: that needs [\d.]+ MiB free, and the disk has 0.\d MiB`)
	expectFirstLine(t, filepath.Join(dir, "FORMAT"), "tandem data directory, format 1")
	if err := os.Remove(other); err != nil {
		t.Fatal(err)
	}
	startBroker(t, "--data", dir).run(0, "queue", "show", "q")
}

func TestARestoreShowsProgressOrIsRefusedForLackOfRoom(t *testing.T) {
	t.Parallel()
	b, backup := startBroker(t, "--data", t.TempDir()), filepath.Join(t.TempDir(), "backup")
	b.run(0, "queue", "create", "q", "--bind", "t")
	c, payload := b.connect(), make([]byte, 1<<20)
	for range restoreNoteBytes/len(payload) + 1 {
		_, _ = rand.Read(payload)
		if _, err := c.PublishConfirmed(t.Context(), client.Message{Topic: "t", Payload: payload}); err != nil {
			t.Fatal(err)
		}
	}
	b.run(0, "backup", backup)
	runTandem(t, 0, "restore", backup, "--data", t.TempDir()).awaitStderr(`restoring: 64 of 65 MiB\nrestored`)

	dir := filepath.Join(smallDisk(t, 16), "data")
	expectNothingKept := func() {
		t.Helper()
		if entries, err := os.ReadDir(dir); !os.IsNotExist(err) {
			t.Fatalf("the directory holds %v: %v", entries, err)
		}
	}
	runTandem(t, statusFailed, "restore", backup, "--data", dir).awaitStderr(`has no room: it needs 66.\d MiB free, and the disk has 1\d.\d MiB`)
	expectNothingKept()

	whole, err := os.ReadFile(backup)
	if err != nil {
		t.Fatal(err)
	}
	piped := newProcess(t, "restore", "-", "--data", dir)
	piped.command.Stdin = bytes.NewReader(whole)
	piped.start().expectExit(statusFailed).awaitStderr("has no room for the whole backup")
	expectNothingKept()
	runTandem(t, 0, "restore", "testdata/queues-v1.backup", "--data", dir)
}
