package main

import (
	"strings"
	"syscall"
	"testing"
)

func TestRetainedValuesAndAWillOnTheCommandLine(t *testing.T) {
	inEveryMode(t, func(t *testing.T, mode string) {
		b := startBroker(t, "--mode", mode, "--heartbeat", "400ms", "--lease", "4s")
		run := func(status int, command string, args ...string) *process {
			return runTandem(t, status, append([]string{command, "--broker", b.address}, args...)...)
		}
		run(0, "pub", "--retain", "robot/config", "fast")
		if line := run(0, "sub", "robot/#", "--count", "1", "--json").stdout.String(); !strings.Contains(line, `"retained":true`) {
			t.Errorf("sub printed %s", line)
		}
		live := b.sub("robot/#", "--no-retained", "--count", "1")
		doomed := b.sub("other", "--will-topic", "robot/state", "--will-message", "offline", "--will-retain")
		doomed.signal(syscall.SIGKILL)
		live.expectExit(0).expectStdout("robot/state\toffline\n")

		run(0, "pub", "--retain", "robot/config", "")
		run(0, "sub", "robot/#", "--count", "1").expectStdout("robot/state\toffline\n")
		run(statusBadInput, "pub", "t", "x", "--will-message", "m").awaitStderr("need --will-topic")
		run(statusBadInput, "pub", "t", "x", "--will-topic", "a/#").awaitStderr("the will")
	})
}
