//go:build unix

package main

import (
	"io"
	"strings"
	"syscall"
	"testing"
)

func TestAGroupHearsWhatAKilledMemberHeld(t *testing.T) {
	inEveryMode(t, func(t *testing.T, mode string) {
		b := startBroker(t, "--mode", mode, "--lease", "12s")
		victim, pub := b.sub("jobs", "--group", "g"), b.client("pub", "jobs")
		lines := pub.input()
		pub.start()
		_, _ = io.WriteString(lines, "first\n")
		victim.awaitStdout("first")
		heir := b.sub("jobs", "--group", "g")
		victim.freeze()
		_, _ = io.WriteString(lines, strings.Repeat("more\n", 100))
		heir.awaitStdout(`(jobs\tmore\n){10}`) // By then the victim has had its turn.
		victim.signal(syscall.SIGKILL)
		heir.awaitStderr(`gap: up to \d+ lost on "jobs"`)
	})
}
