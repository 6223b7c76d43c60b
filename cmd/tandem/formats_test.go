package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The files in testdata whose names have a version are as a release wrote them,
// and are never regenerated: every later build must open them. The samples of
// the other formats are beside the tests of settings, queues, the data
// directory and failure files.

func TestStoredScenarioAndCalibration(t *testing.T) {
	t.Parallel()
	runTandem(t, 0, "sim", "testdata/scenario-v1.yaml", "--calibration", "testdata/calibration-v1.yaml", "--json").
		awaitStdout(`(?s)"expected": 160,.*"delivered": 160,`)
}

func TestStoredLatencyLog(t *testing.T) {
	t.Parallel()
	runTandem(t, 0, "lab", "report", "testdata/latency-v1.csv", "--json", "--out", t.TempDir()).
		awaitStdout(`(?s)"delivered": 3,.*"min_us": 65018.158,`)
}

func TestStoredBackup(t *testing.T) {
	t.Parallel()
	data := filepath.Join(t.TempDir(), "data")
	runTandem(t, 0, "restore", "testdata/queues-v1.backup", "--data", data)
	// The messages themselves outlive their retention some day. The queue does not.
	startBroker(t, "--data", data).client("queue", "show", "orders").start().expectExit(0).awaitStdout(`orders/#`)
}

func TestStoredBackupOfFormat2(t *testing.T) {
	t.Parallel()
	data := filepath.Join(t.TempDir(), "data")
	runTandem(t, 0, "restore", "testdata/queues-v2.backup", "--data", data)
	b := startBroker(t, "--data", data)
	b.run(0, "queue", "seek", "orders", "--to", "start")
	for _, queue := range []string{"audit", "orders"} {
		consumer := b.run(0, "sub", "--queue", queue, "--count", "4")
		for _, text := range []string{"acked", "keyed", `large\.+`, "delayed"} {
			consumer.awaitStdout("orders/new\t" + text + "\n")
		}
	}
}

func TestStoredRecordingsAreDrawnWhole(t *testing.T) {
	t.Parallel()
	for name, rows := range map[string][]string{
		"broker":         {"comes from", "Hello", "Shutdown", `DIFFERENT BUILD: the broker's \d+ inputs`},
		"durable-broker": {"disk request", "Hello", `on "prices/eur"`, `Consume .*queue="orders"`, "AskStatus", "Shutdown", "DIFFERENT BUILD: the broker's 87 inputs"},
		"member":         {"connects to", "Raft", "Manage", "Shutdown", "DIFFERENT BUILD: the broker's 246 inputs"},
		"client": {
			"connects to", "Welcome", "Subscribe prices/#", `Publish 6 bytes on "prices/eur"`, "Ask prices/usd", "durable CreateQueue orders",
			`durable Publish 3 bytes on "orders/new"`, "durable Consume orders", "Deliver", "durable Ack", "Close", "DIFFERENT BUILD: the client's 130 inputs",
		},
	} {
		path, page := "testdata/"+name+"-v1.recording", filepath.Join(t.TempDir(), "page.html")
		text := runTandem(t, 0, "replay", path)
		text.awaitStdout("(?s)" + strings.Join(rows, ".*") + ".*only the build that made")
		if text.stderr.String() != "" {
			text.fatal("did not reach the end")
		}
		runTandem(t, 0, "replay", path, "--html", page).awaitStdout("^DIFFERENT BUILD")
		if html, err := os.ReadFile(page); err != nil || !strings.Contains(string(html), rows[0]) {
			t.Errorf("the page of %s lacks %q: %v", name, rows[0], err)
		}
	}
}

func TestAStoredRecordingThatIsCutShortIsDrawnUpToTheCut(t *testing.T) {
	t.Parallel()
	whole, err := os.ReadFile("testdata/client-v1.recording")
	if err != nil {
		t.Fatal(err)
	}
	half := runTandem(t, 0, "replay", fileWith(t, "half", string(whole[:len(whole)/2])))
	half.awaitStdout("(?s)Subscribe prices/#.*DIFFERENT BUILD")
	half.awaitStderr("stops early")
	runTandem(t, statusBadInput, "replay", fileWith(t, "start", string(whole[:40]))).awaitStderr("before its first input")
}
