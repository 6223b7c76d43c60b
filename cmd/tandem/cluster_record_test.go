//go:build unix

package main

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// Between them the recordings have an election, a snapshot from each end and a handover.
func TestMembersRecordingsReplay(t *testing.T) {
	t.Parallel()
	dir, names := t.TempDir(), []string{"a", "b", "c"}
	addresses, pairs := placeMembers(t, names)
	start := func(name string, more ...string) *process {
		return startTandem(t, append([]string{
			"broker", "--name", name, "--data", filepath.Join(dir, name), "--cluster", strings.Join(pairs, ","),
			"--record", filepath.Join(dir, name+".recording"), "--grace", "100ms", "--cluster-log", "1KiB",
		}, more...)...)
	}
	members, all := map[string]*process{"a": start("a", "--bootstrap"), "b": start("b", "--bootstrap")}, "--broker="+strings.Join(addresses, ",")
	leader := members["a"].awaitStderr(`has a leader" leader=(\w)`)[1]
	runTandem(t, 0, "queue", "create", "jobs", "--bind", "jobs", all)
	runTandem(t, 0, "pub", "jobs", "--size", "1KiB", "--count", "10", "--confirm", all)
	members["c"] = start("c")
	members["c"].awaitStderr(`(?s)installing a snapshot.*membership has changed`)
	stop := func(name string) {
		members[name].signal(syscall.SIGTERM)
		members[name].expectExit(0)
		delete(members, name)
	}
	stop(leader)
	runTandem(t, 0, "sub", "--queue", "jobs", "--count", "10", all)
	for name := range members {
		stop(name)
	}
	for _, name := range names {
		runTandem(t, 0, "replay", filepath.Join(dir, name+".recording")).awaitStdout(`SAME: the broker gave the same \d{2,} outputs`)
	}
}
