package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tandem/impl/client"
)

// copyFormat1 copies the sample of a data directory of format 1.
func copyFormat1(t *testing.T, dir string) {
	t.Helper()
	if err := os.CopyFS(dir, os.DirFS("../../impl/client/testdata/data-v1")); err != nil {
		t.Fatal(err)
	}
}

// expectFirstLine checks the line with which a file names its format.
func expectFirstLine(t *testing.T, path, want string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if line, _, _ := strings.Cut(string(text), "\n"); err != nil || line != want {
		t.Fatalf("%s begins with %.60q, want %q: %v", path, line, want, err)
	}
}

func TestOnlyABrokerMigratesADirectory(t *testing.T) {
	t.Parallel()
	dir, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup")
	copyFormat1(t, dir)
	runTandem(t, 0, "backup", "--data", dir, backup)
	runTandem(t, statusBadInput, "restore", backup, "--data", dir).awaitStderr("already holds data")
	expectFirstLine(t, backup, "tandem backup, format 1")
	expectFirstLine(t, filepath.Join(dir, "FORMAT"), "tandem data directory, format 1")

	b := startBroker(t, "--data", dir)
	b.awaitStderr(`(?s)upgrading the data directory.*done=0%.*upgraded the data directory.*ready`)
	expectFirstLine(t, filepath.Join(dir, "FORMAT"), "tandem data directory, format 2")
	b.run(0, "queue", "show", "q")

	restored := t.TempDir()
	runTandem(t, 0, "restore", backup, "--data", restored)
	startBroker(t, "--data", restored).run(0, "queue", "show", "q")
	b.run(0, "backup", backup)
	expectFirstLine(t, backup, "tandem backup, format 2")
}

func TestClusterStatusNamesTheMembersThatAnUpgradeWaitsFor(t *testing.T) {
	t.Parallel()
	for want, view := range map[string]client.ClusterInfo{
		"":                          {Members: []client.ClusterMember{{Name: "a"}}},
		"the data is in format 2\n": {Format: 2, Members: []client.ClusterMember{{Name: "a", Format: 2}, {Name: "b"}}},
		"the data is in format 2\nmember b needs upgrading: it knows only format 1\n": {
			Format: 2, Members: []client.ClusterMember{{Name: "a", Format: 2}, {Name: "b", Role: "expected", Format: 1}},
		},
		"the data is in format 1\nmember b has not been heard from, and format 2 waits for it\n": {
			Format: 1, Members: []client.ClusterMember{{Name: "a", Format: 2}, {Name: "b"}, {Name: "c", Role: "expected"}},
		},
	} {
		if note := formatNote(view); note != want {
			t.Errorf("got %q, want %q", note, want)
		}
	}
}
