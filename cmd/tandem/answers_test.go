package main

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/status"
)

func requireWords(t *testing.T, what, text string, wanted []string, unwanted ...string) {
	t.Helper()
	for _, words := range wanted {
		if !strings.Contains(text, words) {
			t.Errorf("%s lacks %q:\n%.3000s", what, words, text)
		}
	}
	for _, words := range unwanted {
		if strings.Contains(text, words) {
			t.Errorf("%s has %q:\n%.3000s", what, words, text)
		}
	}
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func scenarioWithLink(t *testing.T, link string) string {
	return fileWith(t, "scenario.yaml", "link: {"+link+"}\npublishers: [{topic: a, messages: 20, rate: 10/s}]\nsubscribers: [{filter: a}]\n")
}

func TestAPredictionIsCalledAPrediction(t *testing.T) {
	t.Parallel()
	predicted, page := filepath.Join(t.TempDir(), "predicted.csv"), filepath.Join(t.TempDir(), "page.html")
	runTandem(t, 0, "sim", scenarioWithLink(t, "delay: 5ms"), "--calibration", "none", "--csv", predicted)
	report := runTandem(t, 0, "lab", "report", predicted, "--out", page)
	for _, text := range []string{report.stdout.String(), textOf(t, page)} {
		requireWords(t, "the report", text, []string{"Predicted latency"}, "easured", "NTP")
	}
	measured := fileWith(t, "measured.csv", "publisher,subscriber,sequence,due_ns,sent_ns,received_ns\n"+
		"publisher-1,subscriber-1,1,1700000000000000000,1700000000000000000,1700000000077000000\n")
	both := runTandem(t, 0, "lab", "report", predicted, measured, "--out", page, "--json").stdout.String()
	requireWords(t, "the JSON", both, []string{`"delivered": 1,`, `"count": 20,`, `"min_us": 77000,`, `"simulated": false`})
}

func TestARecordingsPageSaysWhatWasCompared(t *testing.T) {
	t.Parallel()
	whole, page := filepath.Join(t.TempDir(), "recording"), filepath.Join(t.TempDir(), "page.html")
	startBroker(t).client("pub", "news", "x", "--record", whole).start().expectExit(0)
	recorded := textOf(t, whole)
	runTandem(t, 0, "replay", whole, "--html", page)
	requireWords(t, "the page", textOf(t, page), []string{"SAME", "guarantees were not checked"}, "No guarantee is violated", "stops early")
	runTandem(t, 0, "replay", fileWith(t, "cut", recorded[:len(recorded)-20]), "--html", page)
	requireWords(t, "the page of a cut recording", textOf(t, page), []string{"SAME", "stops early"})
	runTandem(t, 0, "replay", "testdata/client-v1.recording", "--html", page)
	requireWords(t, "the page of an old recording", textOf(t, page), []string{"Nothing was compared"}, "No guarantee is violated")
}

func TestWhyJudgesOnlyTheTopicThatWasAskedAbout(t *testing.T) {
	inEveryMode(t, func(t *testing.T, mode string) {
		b := startBroker(t, "--mode", mode)
		quiet := client.WithLogger(slog.New(slog.DiscardHandler))
		ctx, cancel := context.WithTimeout(t.Context(), 2*waitLimit)
		var publishing sync.WaitGroup
		defer publishing.Wait()
		defer cancel()
		connect := func() *client.Client {
			c, err := client.Connect(ctx, b.address, quiet)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = c.Close(ctx) })
			return c
		}
		if _, err := connect().Subscribe(ctx, "held", client.WithStall(time.Hour), client.WithQueueBytes(1<<16)); err != nil {
			t.Fatal(err)
		}
		publisher := connect()
		if err := publisher.Register(ctx, "healthy"); err != nil {
			t.Fatal(err)
		}
		publishing.Go(func() {
			for publisher.Publish(ctx, "held", make([]byte, 1<<14)) == nil {
			}
		})
		isHeld := func(topic string) bool {
			diagnosis, err := publisher.Why(ctx, client.Filter{Pattern: topic})
			if err != nil {
				t.Fatal(err)
			}
			return slices.ContainsFunc(diagnosis.Findings, func(f status.Finding) bool { return f.Reason == status.HeldBack })
		}
		for !isHeld("held") {
		}
		if isHeld("healthy") {
			t.Error("a subscriber of another topic is blamed")
		}
	})
}

func TestSlowLinksCanBeSimulated(t *testing.T) {
	t.Parallel()
	for _, delay := range []string{"500ms", "700ms"} {
		table := runTandem(t, 0, "sim", scenarioWithLink(t, "delay: "+delay), "--calibration", "none", "--compare", "--json").stdout.String()
		if strings.Count(table, `"delivered": 20,`) != 3*2 { // Each mode gives it in all, and for its topic.
			t.Errorf("with a delay of %s:\n%s", delay, table)
		}
	}
	runTandem(t, 1, "sim", scenarioWithLink(t, "delay: 2s"), "--calibration", "none").awaitStderr("less than the broker's lease of 5s")
}

func TestNetemsSecondQuantityIsRefusedWithAHint(t *testing.T) {
	t.Parallel()
	for _, delay := range []string{"100ms 20ms", "1s 200ms"} {
		runTandem(t, 2, "sim", scenarioWithLink(t, "delay: "+delay)).awaitStderr(`link.delay: .* jitter: 20ms`)
	}
}

func TestFilesThatWouldExpandWithoutBoundAreRefused(t *testing.T) {
	t.Parallel()
	repeated := func(item string) string { return "[" + strings.Repeat(item+",", 16_000) + "]" }
	queues := "queues: [&q {name: a, bind: " + repeated("a") + "}," + strings.Repeat("*q,", 16_000) + "]"
	users := "users: [&u {name: a, publish: " + repeated("a") + "}," + strings.Repeat("*u,", 16_000) + "]"
	long := "tap: [&t " + strings.Repeat("a", 200_000) + "," + strings.Repeat("*t,", 60_000) + "]"
	runTandem(t, 2, "queue", "apply", fileWith(t, "queues.yaml", queues)).awaitStderr("queues.yaml:1: the aliases")
	for _, text := range []string{users, long} {
		runTandem(t, 2, "broker", "--config", fileWith(t, "broker.yaml", text)).awaitStderr("broker.yaml:1: the aliases")
	}
	runTandem(t, 2, "queue", "apply", fileWith(t, "queues.yaml", "{"+strings.Repeat("a,", 2<<20)+"}")).awaitStderr("keys and list items")
}
