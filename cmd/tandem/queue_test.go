package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tandem/impl/queuejson"
)

// run runs a command against the broker, and checks its exit status.
func (b brokerProcess) run(status int, args ...string) *process {
	b.t.Helper()
	return b.client(args...).start().expectExit(status)
}

func (b brokerProcess) backlog(queue string) int64 {
	b.t.Helper()
	var shown queuejson.Queue
	if err := json.Unmarshal([]byte(b.run(0, "queue", "show", queue, "--json").stdout.String()), &shown); err != nil {
		b.t.Fatal(err)
	}
	return shown.Messages
}

func fileWith(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAQueueKeepsMessagesUntilTheyArePrinted(t *testing.T) {
	inEveryMode(t, func(t *testing.T, mode string) {
		flags := []string{"--mode", mode, "--data", t.TempDir()}
		b := startBroker(t, flags...)
		b.run(0, "queue", "create", "jobs", "--bind", "jobs/#")
		b.pub(0, "", "jobs/plain", "0")
		b.pub(0, "1\n2\n3\n", "--confirm", "jobs/a").awaitStdout(`^(broker-\d+\n){3}$`)
		b.pub(statusFailed, "", "--mandatory", "other", "x").awaitStderr(`no queue matches.*"other"`)
		b.signal(os.Kill)
		b.expectExit(-1)

		b = startBroker(t, flags...)
		b.run(0, "sub", "--queue", "jobs", "--count", "2").expectStdout("jobs/plain\t0\njobs/a\t1\n")
		b.run(0, "status").awaitStdout(`jobs +2 +2 +0 +0 +0`)
		b.run(0, "queue", "list", "--json").awaitStdout(`(?s)^{\s+"queues": \[.*"name": "jobs"`)
		b.run(0, "queue", "list").awaitStdout(`jobs +2 +2 +0 +0 +jobs/#`)
		b.run(0, "sub", "--queue", "jobs", "--count", "1", "--no-ack", "--json").awaitStdout(`"payload":"2".*"attempt":1}`)
		b.run(0, "queue", "purge", "jobs").expectStdout("messages purged: 1\n")
		b.run(0, "queue", "delete", "jobs")
		b.run(statusFailed, "sub", "--queue", "jobs").awaitStderr(`queue "jobs" not found`)
	})
}

func TestDeadLettersAreShownAndSentBack(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--data", t.TempDir())
	b.run(0, "queue", "create", "dead")
	b.run(0, "queue", "create", "q", "--bind", "t", "--attribute", "k=a,b", "--dead-letter", "dead")
	dead := b.sub("--queue", "dead", "--json", "--count", "1")
	b.pub(0, "late\nlater\n", "t", "--confirm", "--expiry", "1ms", "--attribute", "k=a,b")
	dead.expectExit(0).awaitStdout(`"dead_letter":{"reason":"expired","queue":"q"`)
	b.run(0, "queue", "redrive", "dead").expectStdout("messages sent back: 1\n")
	b.run(0, "sub", "--queue", "q", "--count", "1").expectStdout("t\tlater\n")
}

func TestApplyShowsTheDifferenceFirst(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--data", t.TempDir())
	const created = `create resize
  + bind: images/#
  + ack-deadline: 30s
  + max-attempts: 5
  + exactly-once: true
create eu-errors
  + bind: logs/eu/+
  + bind: amqp:*.error if Region=eu or tier=gold
  + retention: 2d
  + max-bytes: 64MiB
  + overflow: drop-oldest
`
	b.run(0, "queue", "apply", "testdata/queues-v1.yaml", "--dry-run").expectStdout(created)
	b.run(0, "queue", "apply", "testdata/queues-v1.yaml").expectStdout(created)
	b.run(0, "queue", "apply", "testdata/queues-v1.yaml").expectStdout("")
	b.pub(0, "", "--confirm", "images/a", "kept")
	changed := fileWith(t, "q.yaml", "queues: {name: resize, bind: photos/#, max-attempts: 5, ack-deadline: 30s, exactly-once: yes}")
	b.run(0, "queue", "apply", changed).expectStdout("update resize\n  - bind: images/#\n  + bind: photos/#\n")
	b.pub(0, "", "--confirm", "images/a", "unbound")
	if b.backlog("resize") != 1 || b.backlog("eu-errors") != 0 {
		t.Error("apply changed a backlog")
	}
}

func TestMistakesAboutQueuesNeedNoBroker(t *testing.T) {
	t.Parallel()
	runTandem(t, statusBadInput, "queue", "apply", fileWith(t, "q.yaml", "queues:\n- name: a\n  bind: #\n")).awaitStderr(`q.yaml:3: .*needs quotes`)
	for line, cause := range map[string]string{
		"queue create q --bind a/#/b":    "a/#/b",
		"queue create q --attribute a=b": "--bind",
		"sub --queue q a":                "no FILTER",
		"sub a --no-ack":                 "--queue NAME",
		"sub":                            "FILTER",
		"pub t m --priority 10":          "0 to 9",
		"schema create s go.mod.txt":     "go.mod.txt",
	} {
		runTandem(t, statusBadInput, strings.Fields(line)...).awaitStderr(cause)
	}
}

func TestPubIsRefusedWithTheFieldsName(t *testing.T) {
	inEveryMode(t, func(t *testing.T, mode string) {
		b := startBroker(t, "--mode", mode, "--data", t.TempDir())
		const definition = `{"properties": {"price": {"type": "number"}}}`
		b.run(0, "schema", "create", "order", fileWith(t, "order.json", "\ufeff"+definition))
		b.run(0, "schema", "show", "order").expectStdout(definition)
		b.run(0, "topic", "create", "orders", "--schema", "order")
		b.run(0, "topic", "show").awaitStdout(`orders +order`)
		b.run(0, "topic", "show", "--json").awaitStdout(`^{\s+"topics": \[\s+{\s+"name": "orders"`)
		b.run(0, "topic", "show", "orders", "--json").awaitStdout(`^{\s+"name": "orders",\s+"schema": "order"`)
		b.run(0, "topic", "list").awaitStdout(`orders .*schema order`)
		b.pub(statusFailed, "", "orders", `{"price": "low"}`).awaitStderr("/price")
		b.pub(0, "", "orders", `{"price": 1}`)
		b.run(0, "topic", "delete", "orders")
		b.run(0, "schema", "delete", "order")
		b.run(0, "schema", "list", "--json").expectStdout("{\n  \"schemas\": []\n}\n")
	})
}

func TestASecondBrokerOnADirectoryNeverSaysReady(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	startBroker(t, "--data", dir)
	second := runTandem(t, statusFailed, "broker", "--listen", "127.0.0.1:0", "--data", dir)
	if said := second.stderr.String(); !strings.Contains(said, dir+" is in use") || strings.Contains(strings.ReplaceAll(said, dir, ""), "ready") {
		second.fatal("did not name the directory")
	}
}
