package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"example.com/tandem/impl/client"
)

func TestSeekReplaysToEachKindOfPosition(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--data", t.TempDir())
	b.run(0, "queue", "create", "q", "--bind", "t", "--keep-acked")
	ids := strings.Fields(b.pub(0, "1\n2\n3\n", "--confirm", "t").stdout.String())
	b.run(0, "queue", "take", "q").expectStdout("t\t1\n")
	b.run(0, "queue", "snapshot", "create", "q", "second")
	b.run(0, "sub", "--queue", "q", "--count", "2")
	b.run(0, "queue", "show", "q").awaitStdout(`(?s)messages +0\n.*retained +3\n.*keep-acked +true\n`)
	for to, backlog := range map[string]int{
		"start": 3, "end": 0, "second": 2, ids[2]: 1, strings.TrimPrefix(ids[1], "broker-"): 2,
		"1h": 3, "-1h": 3, "2001-02-03": 3, "2200-01-01 00:00": 0,
	} {
		b.run(0, "queue", "seek", "q", "--to", to).expectStdout(fmt.Sprintf("messages unacknowledged: %d\n", backlog))
	}

	b.run(0, "queue", "seek", "q", "--to", "end")
	attached := b.sub("--queue", "q", "--count", "2")
	b.run(0, "queue", "seek", "q", "--to", "second")
	attached.expectExit(0).expectStdout("t\t2\nt\t3\n")

	b.run(0, "queue", "snapshot", "list", "q").awaitStdout(`^SNAPSHOT +CREATED\nsecond +\d{4}-\S+Z\n$`)
	b.run(statusFailed, "queue", "snapshot", "create", "q", "second").awaitStderr("already exists")
	b.run(0, "queue", "snapshot", "delete", "q", "second")
	b.run(0, "queue", "snapshot", "list", "q", "--json").expectStdout("{\n  \"snapshots\": []\n}\n")
	b.run(statusFailed, "queue", "seek", "q", "--to", "second").awaitStderr(`"second".* not found`)
}

func TestPeekShowsDeadLettersAndLeavesThem(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--data", t.TempDir())
	b.run(0, "queue", "create", "q", "--bind", "t")
	b.run(0, "queue", "peek", "q").awaitStderr("no message")
	b.run(statusFailed, "queue", "take", "q").awaitStderr("no message is ready")
	b.pub(0, "", "--confirm", "t", "m", "--count", "12")
	b.run(0, "queue", "peek", "q").expectStdout(strings.Repeat("t\tm\n", defaultPeekCount))
	b.run(0, "queue", "peek", "q", "--count", "0").expectStdout(strings.Repeat("t\tm\n", 12))

	c := b.connect()
	d, err := c.Take(t.Context(), "q")
	if err == nil {
		err = d.Reject(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	b.run(0, "queue", "peek", "q.dead").awaitStderr(d.ID.String() + " is a dead letter from queue q: rejected, after 1 attempt\n")
	b.run(0, "queue", "peek", "q.dead", "--json").awaitStdout(`"dead_letter":{"reason":"rejected","queue":"q","attempts":1},"queued":"\S+Z","payload_bytes":1}`)

	b.run(0, "queue", "purge", "q").expectStdout("messages purged: 11\n")
	b.pub(0, "", "--confirm", "t", "--size", "1MiB")
	b.run(0, "queue", "peek", "q").awaitStderr("262144 of its 1048576 bytes")
	b.run(statusFailed, "queue", "peek", "missing").awaitStderr("not found")
}

func TestPubDelaysAMessage(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--data", t.TempDir())
	b.run(0, "queue", "create", "q", "--bind", "t")
	b.pub(0, "", "t", "tomorrow", "--delay", "1d").awaitStdout(`^broker-\d+\n$`)
	b.pub(0, "", "t", "soon", "--confirm", "--delay", "100ms")
	b.run(0, "sub", "--queue", "q", "--count", "1").expectStdout("t\tsoon\n")
	b.run(0, "queue", "show", "q", "--json").awaitStdout(`(?s)"messages": 1,.*"delayed": 1,`)
}

func TestSubDrainsKeyBatchesInOrder(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--data", t.TempDir())
	b.run(0, "queue", "create", "q", "--bind", "t", "--key-batches")
	var input, want strings.Builder
	const first, total = 700, 2000
	for n := range total {
		fmt.Fprintln(&input, n)
		fmt.Fprintf(&want, "t\t%d\n", n)
	}
	b.pub(0, input.String(), "--confirm", "t", "--ordering-key", "k")
	var got string
	for _, count := range []int{first, total - first} {
		got += b.run(0, "sub", "--queue", "q", "--count", strconv.Itoa(count)).stdout.String()
	}
	if got != want.String() || b.backlog("q") != 0 {
		t.Errorf("sub printed %.200q", got)
	}
}

func TestQueueFilesAndShowHaveTheSettingsForReplayAndDeletion(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--data", t.TempDir())
	file := fileWith(t, "q.yaml", "queues: {name: q, bind: t, keep-acked: yes, key-batches: true, auto-delete: on, delete-unused: 2d}")
	b.run(0, "queue", "apply", file).expectStdout("create q\n  + bind: t\n  + keep-acked: true\n  + key-batches: true\n  + auto-delete: true\n  + delete-unused: 2d\n")
	b.run(0, "queue", "apply", file).expectStdout("")
	b.run(0, "queue", "create", "q", "--bind", "t", "--keep-acked", "--key-batches", "--auto-delete", "--delete-unused", "48h")
	b.run(statusFailed, "queue", "create", "q", "--bind", "t").awaitStderr("already exists")
	b.run(0, "queue", "show", "q", "--json").awaitStdout(`"keep_acked": true,\s+"key_batches": true,\s+"auto_delete": true,\s+"delete_unused_seconds": 172800`)
	b.pub(0, "", "--confirm", "t", "m")
	b.run(0, "sub", "--queue", "q", "--count", "1")
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	defer cancel()
	var err error
	for c := b.connect(); err == nil; {
		_, err = c.Queue(ctx, "q")
	}
	if !errors.Is(err, client.ErrNotFound) {
		t.Errorf("the queue outlasted its consumer: %v", err)
	}
}

func TestMistakesAboutReplayNeedNoBroker(t *testing.T) {
	t.Parallel()
	for line, cause := range map[string]string{
		"queue seek q":                       "give --to",
		"queue seek q --to 01/02/2026":       `cannot read "01/02/2026"`,
		"queue seek q --to 20260105":         "too small",
		"queue snapshot create q":            "QUEUE NAME",
		"queue snapshot create q 10m":        "could be read as",
		"queue peek q --count -1":            "negative",
		"queue create q --delete-unused 1ms": "at least 100ms",
		"pub t m --delay 367d":               "366 days",
		"pub t m --delay 10":                 "missing its unit",
	} {
		runTandem(t, statusBadInput, strings.Fields(line)...).awaitStderr(cause)
	}
}
