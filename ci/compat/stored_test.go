//go:build compat

package compat

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	// storedMessages is more than the broker keeps of a queue in memory.
	storedMessages = 1500
	storedAcked    = 200
	storedRejected = 3
)

// storedFlags give the stored messages every header that does not change their order.
var storedFlags = []string{"--attribute", "region=eu", "--content-type", "text/plain", "--priority", "2", "--deduplication-key", "stored"}

// keyedPayloads share an ordering key, and such messages are stored in another way.
var keyedPayloads = []string{"first", "second", "third"}

// stored is what a release says that it has stored.
type stored struct {
	// payloads and ids are those of every message published to the queue "work".
	payloads, ids []string
	// delivered is those messages as the release delivers them, in JSON.
	delivered []string
	// keyedIDs are those of keyedPayloads.
	keyedIDs []string
	// queues is the release's list of queues, in JSON.
	queues string
}

// store fills a broker. Of the messages in the queue "work", the first are
// acked, the next are dead letters, and the rest are pending. In the queue
// "keyed" all are pending, and the first has failed once.
func store(c client) stored {
	c.t.Helper()
	createTunedQueues(c)
	declareOrders(c)
	for _, queue := range []string{"work", "witness"} {
		c.run("queue", "create", queue, "--bind", "work/#", "--ack-deadline", "1m")
	}
	s := stored{payloads: numbered(storedMessages)}
	s.ids = c.confirm("work/item", s.payloads, storedFlags...)
	s.delivered = c.consume("witness", storedMessages)
	c.consume("work", storedAcked)
	c.program("reject", "work", strconv.Itoa(storedRejected)).succeeds()

	c.run("queue", "create", "keyed", "--bind", "keyed", "--min-backoff", "1ms", "--ack-deadline", "1m")
	s.keyedIDs = c.confirm("keyed", keyedPayloads, "--ordering-key", "k")
	c.program("nack", "keyed", "1").succeeds()

	s.queues = c.json("queue", "list")
	return s
}

// expectWhole starts the current broker on a directory, and checks that it has
// all that was stored and nothing else.
func (s stored) expectWhole(t *testing.T, mode, dir string) {
	b := startBroker(t, current, mode, "--data", dir)
	c := b.client(current)
	expectJSON(t, "the queues", c.json("queue", "list"), s.queues)
	expectTunedQueues(c)
	expectOrdersDeclared(c)
	expectSame(t, "the ID of a repeat", c.confirm("work/item", s.payloads[:1], storedFlags...), s.ids[:1])

	const firstPending = storedAcked + storedRejected
	dead := c.consume("work.dead", storedRejected)
	expectMessages(t, dead, "work/item", s.payloads[storedAcked:firstPending], s.ids[storedAcked:firstPending])
	expectJSON(t, "a dead letter", dead[0], `{"dead_letter": {"reason": "rejected", "queue": "work", "attempts": 1}}`)

	keyed := c.consume("keyed", len(keyedPayloads))
	expectMessages(t, keyed, "keyed", keyedPayloads, s.keyedIDs)
	expectJSON(t, "a message that has failed", keyed[0], `{"ordering_key": "k", "attempt": 2}`)

	// A further message goes behind the stored ones, under an ID of its own.
	later := c.confirm("work/later", []string{"later"}, "--priority", "2")
	if slices.Contains(s.ids, later[0]) {
		t.Errorf("the ID %s was given out twice", later[0])
	}
	pending := c.consume("work", storedMessages-firstPending+1)
	expectMessages(t, pending, "work/item", s.payloads[firstPending:], s.ids[firstPending:])
	expectMessages(t, pending[len(pending)-1:], "work/later", []string{"later"}, later)
	for i, want := range s.delivered[firstPending:] {
		expectJSON(t, "a pending message", pending[i], want)
	}
	c.expectBacklog("work", 0)
	b.stop()
}

func TestReleasedDataOpensWhole(t *testing.T) {
	eachMode(t, func(t *testing.T, release *build, mode string) {
		root := t.TempDir()
		path := func(name string) string { return filepath.Join(root, name) }
		b := startBroker(t, release, mode, "--data", path("stopped"))
		s := store(b.client(release))
		b.client(release).run("backup", path("backup-by-release"))
		b.client(current).run("backup", path("backup-by-current"))
		b.kill()
		if err := os.CopyFS(path("killed"), os.DirFS(path("stopped"))); err != nil {
			t.Fatal(err)
		}
		startBroker(t, release, mode, "--data", path("stopped")).stop()
		start(t, nil, current.tandem, "backup", "--data", path("stopped"), path("backup-of-directory")).succeeds()

		dirs := []string{"stopped", "killed"}
		for _, backup := range []string{"backup-by-release", "backup-by-current", "backup-of-directory"} {
			dir := "restored-" + backup
			start(t, nil, current.tandem, "restore", path(backup), "--data", path(dir)).succeeds()
			dirs = append(dirs, dir)
		}
		for _, dir := range dirs {
			t.Run(dir, func(t *testing.T) { s.expectWhole(t, mode, path(dir)) })
			if t.Failed() {
				return // Each further directory could take waitLimit to show the same fault.
			}
		}
	})
}

// The released client writes the header of format 1 around the keys of format 2.
func TestReleasedClientBacksUpTheCurrentBroker(t *testing.T) {
	eachMode(t, func(t *testing.T, release *build, mode string) {
		backup, dir := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "restored")
		b := startBroker(t, current, mode, "--data", t.TempDir())
		s := store(b.client(release))
		b.client(release).run("backup", backup)
		b.stop()
		start(t, nil, current.tandem, "restore", backup, "--data", dir).succeeds()
		s.expectWhole(t, mode, dir)
	})
}

func TestReleasedRecordingsAreDrawn(t *testing.T) {
	eachMode(t, func(t *testing.T, release *build, mode string) {
		dir := t.TempDir()
		recording := func(role string) string { return filepath.Join(dir, role) }
		b := startBroker(t, release, mode, "--data", t.TempDir(), "--record", recording("broker"))
		b.client(release).run("queue", "create", "kept", "--bind", "recorded/#")
		subscriber := b.client(release, "--record", recording("subscriber")).subscribe("recorded/#", 1)
		b.client(release, "--record", recording("publisher")).run("pub", "recorded/topic", "hello")
		subscriber.succeeds()
		b.client(release, "--record", recording("consumer")).consume("kept", 1)
		b.stop()

		// Each drawing must get at least as far as the frame that is named here.
		for role, frame := range map[string]string{"broker": "Register", "subscriber": "Subscribe", "publisher": "Register", "consumer": "Deliver"} {
			replay := start(t, nil, current.tandem, "replay", recording(role))
			status, drawing := replay.exitStatus(), replay.stdout.String()
			// Only the build that made a recording must repeat its outputs, so status
			// 1 is allowed. Status 2 means that the file could not be read.
			if status != 0 && status != 1 || strings.Contains(drawing, "PANIC") || !strings.Contains(drawing, " "+frame) {
				t.Errorf("the replay of the %s exited with %d, want a drawing with a %s frame:\n%s", role, status, frame, drawing)
			}
		}
	})
}
