package netem

import (
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/netem/internal/network"
	"example.com/tandem/netem/internal/role"
	"example.com/tandem/netem/internal/verdict"
	"example.com/tandem/netem/latency"
)

// flawless returns the logs of a run in which three messages each took 20 ms.
func flawless(t *testing.T) *deployment {
	s := parse(t, `{link: {delay: 5ms, jitter: 1ms}, publishers: [{topic: a, messages: 3, rate: 10/s}], subscribers: [{filter: a}]}`)
	d := &deployment{scenario: s, began: time.Now().Add(-time.Minute)}
	d.zero = d.began.Add(time.Second)
	at := func(milliseconds int) int64 { return d.zero.UnixNano() + int64(milliseconds)*1e6 }
	var hosts []*labHost
	for i, spec := range specsOf(s.Hosts()) {
		hosts = append(hosts, &labHost{Host: s.Hosts()[i], node: &network.Host{Spec: spec}, log: role.Log{
			Peer: message.PeerID(i), Join: role.Span{Called: at(-500), Returned: at(-400)}, Leave: role.Span{Called: at(900), Returned: at(950)},
		}})
	}
	d.broker, d.publishers, d.subscribers = hosts[0], hosts[1:2], hosts[2:]
	for i := range 3 {
		hosts[1].log.Sends = append(hosts[1].log.Sends, role.Send{Span: role.Span{Called: at(100*i + 1), Returned: at(100*i + 2)}})
		hosts[2].log.Deliveries = append(hosts[2].log.Deliveries, role.Delivery{
			At: at(100*i + 20), ID: message.ID{Publisher: 1, Sequence: uint64(i + 1)}, Topic: "a",
		})
	}
	return d
}

func TestEachCheckCatchesItsFault(t *testing.T) {
	for name, c := range map[string]struct {
		spoil  func(*role.Log)
		failed string
	}{
		"nothing wrong": {func(*role.Log) {}, ""},
		"lost":          {func(l *role.Log) { l.Deliveries = l.Deliveries[:2] }, "accounted guarantees"},
		"repeated":      {func(l *role.Log) { l.Deliveries[2].ID.Sequence = 2 }, "guarantees"},
		"invented":      {func(l *role.Log) { l.Deliveries[2].ID.Sequence = 4 }, "accounted guarantees"},
		"changed":       {func(l *role.Log) { l.Deliveries[0].Digest++ }, "guarantees"},
		"reordered":     {func(l *role.Log) { slices.Reverse(l.Deliveries) }, "guarantees"},
		"just possible": {func(l *role.Log) { l.Deliveries[0].At -= 3e6 }, ""},
		"too fast":      {func(l *role.Log) { l.Deliveries[0].At -= 3.1e6 }, "link-delay"},
		"needless gap": {func(l *role.Log) {
			gap := message.Event{Kind: message.Gap, Peer: 1, Topic: "a", Count: 1}
			l.Notices, l.Deliveries = []role.Notice{{At: l.Deliveries[2].At, After: 2, Event: gap}}, l.Deliveries[:2]
		}, "guarantees"},
	} {
		d := flawless(t)
		c.spoil(&d.subscribers[0].log)
		result := &Result{prediction: latency.Distribution{20_000}}
		result.add(d, 0)
		result.conclude(d.scenario)
		var failed []string
		for _, check := range result.Checks {
			if !check.Passed {
				failed = append(failed, check.Name)
			}
		}
		if strings.Join(failed, " ") != c.failed || (result.Verdict == verdict.Match) != (c.failed == "") {
			t.Errorf("%s: %s, with %+v", name, result.Verdict, result.Checks)
		}
	}
}

func TestAStalledRunIsSetAsideButStillChecked(t *testing.T) {
	stalled := flawless(t)
	stalled.stall = maxStall
	stalled.subscribers[0].log.Deliveries = stalled.subscribers[0].log.Deliveries[:2]
	result := &Result{prediction: latency.Distribution{20_000}}
	result.add(stalled, 1)
	result.add(flawless(t), 1)
	result.conclude(stalled.scenario)
	if len(result.SetAside) != 1 || result.Measured.Count != 3 || result.Delivered != 2 || result.Verdict != verdict.Mismatch {
		t.Errorf("got %+v", result)
	}
}

func TestAStallThatCountsExcusesTheTailAndNotTheMedian(t *testing.T) {
	for predicted, want := range map[float64]verdict.Verdict{20_000: verdict.Inconclusive, 25_000: verdict.Mismatch} {
		d := flawless(t)
		d.stall = 50 * time.Millisecond
		d.subscribers[0].log.Deliveries[2].At += int64(d.stall)
		result := &Result{prediction: latency.Distribution{predicted}}
		result.add(d, 0)
		result.conclude(d.scenario)
		if result.Verdict != want || len(result.Warnings) != 1 {
			t.Errorf("predicted %v: %s, with the warnings %q", predicted, result.Verdict, result.Warnings)
		}
	}
}
