package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tandem/netem/latency"
)

func TestLatencyLogsSurviveARestartAndMakeAReport(t *testing.T) {
	t.Parallel()
	b, folder := startBroker(t), t.TempDir()
	log := filepath.Join(folder, "latency.csv")
	for range 2 {
		sub := b.sub("#", "--count", "3", "--latency-log", log)
		b.pub(0, "a\nb\nc\n", "=topic")
		sub.expectExit(0).expectStdout("=topic\ta\n=topic\tb\n=topic\tc\n")
	}
	text, err := os.ReadFile(log)
	if err != nil {
		t.Fatal(err)
	}
	samples, err := latency.Read(log, strings.NewReader(string(text)))
	if err != nil || len(samples) != 6 {
		t.Fatalf("%v in\n%s", err, text)
	}
	for i, s := range samples {
		if s.Topic != "=topic" || s.Sequence != uint64(i%3+1) || s.Latency() < 0 || s.Latency() > waitLimit {
			t.Errorf("row %d is %+v", i+1, s)
		}
	}
	report := runTandem(t, 0, "lab", "report", log, "--out", folder)
	report.awaitStdout(`(?s)publishers +2.*measured \| +6 \|`)
	if page, err := os.ReadFile(filepath.Join(folder, "report.html")); err != nil || !strings.Contains(string(page), "offset") {
		t.Errorf("the page does not warn of clock offset: %v", err)
	}
}

func TestALatencyLogNeverSpoilsAnotherFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes.txt")
	if err := os.WriteFile(path, []byte("mine\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	runTandem(t, statusBadInput, "sub", "a", "--latency-log", path).awaitStderr("other than a latency log")
	if text, _ := os.ReadFile(path); string(text) != "mine\n" {
		t.Errorf("the file now holds %q", text)
	}
}
