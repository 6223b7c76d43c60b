package main

import (
	"strings"
	"syscall"
	"testing"

	"example.com/tandem/impl/porttest"
)

func (b brokerProcess) reply(args ...string) *process {
	p := startTandem(b.t, append([]string{"reply", "--broker", b.address}, args...)...)
	p.awaitStderr("ready")
	return p
}

func (b brokerProcess) request(status int, args ...string) *process {
	return runTandem(b.t, status, append([]string{"request", "--broker", b.address}, args...)...)
}

func TestTenRequestsToAGroupOfTwoRunTenTimes(t *testing.T) {
	inEveryMode(t, func(t *testing.T, mode string) {
		b := startBroker(t, "--mode", mode)
		b.request(statusFailed, "jobs/new", "x").awaitStderr("no responder")
		workers := []*process{b.reply("--group", "workers", "jobs/#"), b.reply("--group", "workers", "jobs/#", "--urgency", "1")}
		b.request(0, "jobs/new", "job", "--count", "10", "--urgency", "2").expectStdout(strings.Repeat("job\n", 10))
		handled := ""
		for _, worker := range workers {
			worker.awaitStdout("job")
			worker.signal(syscall.SIGTERM)
			handled += worker.expectExit(0).stdout.String()
		}
		if handled != strings.Repeat("jobs/new\tjob\n", 10) {
			t.Errorf("the workers handled %q", handled)
		}
	})
}

func TestARequestThatTimesOutSaysThatItMayHaveBeenReceived(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	watcher := b.sub("move")
	request := startTandem(t, "request", "--broker", b.address, "move", "left")
	watcher.awaitStdout("left")
	request.signal(syscall.SIGINT)
	request.expectExit(statusFailed).awaitStderr("may have been received")
}

func TestRequestRefusesACountWithNoMessage(t *testing.T) {
	t.Parallel()
	runTandem(t, statusBadInput, "request", "--broker", porttest.Reserve(t), "jobs", "--count", "5").awaitStderr("--count needs a MESSAGE")
}
