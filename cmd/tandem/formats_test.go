package main

import (
	"path/filepath"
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

// A later build may answer the recorded inputs otherwise, but must read them.
func TestStoredRecording(t *testing.T) {
	t.Parallel()
	startTandem(t, "replay", "testdata/broker-v1.recording").awaitStdout(`(?s)Hello.*(SAME|DIFFERENT)`)
}
