package netem

import (
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/netem/forecast"
	"example.com/tandem/netem/internal/network"
	"example.com/tandem/netem/internal/role"
	"example.com/tandem/netem/internal/shaper"
	"example.com/tandem/netem/internal/verdict"
	"example.com/tandem/sim/predict"
	"example.com/tandem/sim/scenario"
	"example.com/tandem/sim/tally"
)

// flawless returns the logs of a run in which three messages each took 20 ms.
func flawless(t *testing.T) *deployment {
	s := parse(t, `{link: {delay: 5ms, jitter: 1ms}, publishers: [{topic: a, messages: 3, rate: 10/s}], subscribers: [{filter: a}], expect: {max: 30ms}}`)
	d := &deployment{scenario: s, began: time.Now().Add(-time.Minute)}
	d.zero, d.end = d.began.Add(time.Second), d.began.Add(1800*time.Millisecond)
	d.place(make([]*network.Host, 3))
	at := func(milliseconds int) int64 { return d.zero.UnixNano() + int64(milliseconds)*1e6 }
	join := role.Span{Called: at(-500), Returned: at(-400)}
	sent, received := role.StreamLog{Register: join}, role.SubscriptionLog{Subscribe: join}
	for i := range 3 {
		id := message.ID{Publisher: 1, Sequence: uint64(i + 1)}
		sent.Sends = append(sent.Sends, role.Send{Span: role.Span{Called: at(100*i + 1), Returned: at(100*i + 2)}, Index: i, Due: time.Duration(i) * 100 * time.Millisecond, ID: id})
		received.Deliveries = append(received.Deliveries, role.Delivery{At: at(100*i + 20), ID: id, Topic: "a"})
	}
	d.clients[0].logs = []role.Log{{Peer: 1, Streams: []role.StreamLog{sent}, Close: role.Call{Span: role.Span{Called: at(900), Returned: at(950)}}}}
	d.clients[1].logs = []role.Log{{Peer: 2, Subscriptions: []role.SubscriptionLog{received}}}
	return d
}

func (d *deployment) received() *role.SubscriptionLog { return &d.clients[1].logs[0].Subscriptions[0] }

// concluded judges runs against a prediction that each message takes the same time.
func concluded(predicted time.Duration, mostSetAside int, runs ...*deployment) *Result {
	s, counted := runs[0].scenario, tally.New(runs[0].scenario)
	counted.Topics[0].Latencies = tally.Times{predicted, predicted, predicted}
	result := newResult(s, &forecast.Forecast{Scenario: s, Runs: []*predict.Result{{Run: counted, Times: counted.Latencies()}}})
	for _, d := range runs {
		result.add(d, mostSetAside)
	}
	result.conclude()
	return result
}

func TestEachCheckCatchesItsFault(t *testing.T) {
	for name, c := range map[string]struct {
		spoil  func(*role.SubscriptionLog)
		failed string
	}{
		"nothing wrong": {func(*role.SubscriptionLog) {}, ""},
		"lost":          {func(l *role.SubscriptionLog) { l.Deliveries = l.Deliveries[:2] }, "accounted guarantees"},
		"repeated":      {func(l *role.SubscriptionLog) { l.Deliveries[2].ID.Sequence = 2 }, "guarantees"},
		"invented":      {func(l *role.SubscriptionLog) { l.Deliveries[2].ID.Sequence = 4 }, "accounted guarantees"},
		"changed":       {func(l *role.SubscriptionLog) { l.Deliveries[0].Digest++ }, "guarantees"},
		"reordered":     {func(l *role.SubscriptionLog) { slices.Reverse(l.Deliveries) }, "guarantees"},
		"just possible": {func(l *role.SubscriptionLog) { l.Deliveries[0].At -= 3e6 }, ""},
		"too fast":      {func(l *role.SubscriptionLog) { l.Deliveries[0].At -= 3.1e6 }, "link-delay"},
		"needless gap": {func(l *role.SubscriptionLog) {
			gap := message.Event{Kind: message.Gap, Peer: 1, Topic: "a", Count: 1}
			l.Notices, l.Deliveries = []role.Notice{{At: l.Deliveries[2].At, After: 2, Event: gap}}, l.Deliveries[:2]
		}, "guarantees"},
	} {
		d := flawless(t)
		c.spoil(d.received())
		result := concluded(20*time.Millisecond, 0, d)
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

func TestAConfirmedMessageIsCheckedToo(t *testing.T) {
	for name, spoil := range map[string]func(*deployment){
		"":            func(*deployment) {},
		"repeated":    func(d *deployment) { d.received().Deliveries[2].ID.Sequence = 2 },
		"changed":     func(d *deployment) { d.received().Deliveries[0].Digest++ },
		"unconfirmed": func(d *deployment) { d.clients[0].logs[0].Streams[0].Sends[1].Answered = 0 },
	} {
		d := flawless(t)
		d.scenario.Publishers[0].Call = scenario.Confirm
		for i, delivery := range d.received().Deliveries {
			d.clients[0].logs[0].Streams[0].Sends[i].Answered = delivery.At
		}
		spoil(d)
		if result := concluded(20*time.Millisecond, 0, d); result.ChecksPassed() != (name == "") || result.Topics[0].MeasuredConfirmation.P50 != 20_000 {
			t.Errorf("%q: got %+v", name, result.Checks)
		}
	}
}

func TestAStalledRunIsSetAsideButStillChecked(t *testing.T) {
	stalled := flawless(t)
	stalled.stall = maxStall
	stalled.received().Deliveries = stalled.received().Deliveries[:2]
	result := concluded(20*time.Millisecond, 1, stalled, flawless(t))
	if len(result.SetAside) != 1 || result.Measured.Count != 3 || result.Delivered != 2 || result.Verdict != verdict.Mismatch {
		t.Errorf("got %+v", result)
	}
}

func TestAStallThatCountsExcusesTheTailAloudAndNotTheMedian(t *testing.T) {
	for predicted, want := range map[time.Duration]verdict.Verdict{20e6: verdict.Inconclusive, 25e6: verdict.Mismatch} {
		d := flawless(t)
		d.stall = 50 * time.Millisecond
		d.received().Deliveries[2].At += int64(d.stall)
		result := concluded(predicted, 0, d)
		excused := strings.Contains(strings.Join(result.Warnings, " "), `p99 of "a" is off by -71.4%`)
		if result.Verdict != want || result.Topics[0].Verdict != want || excused != (want == verdict.Inconclusive) || result.ObjectivesMet {
			t.Errorf("predicted %v: %s, with the warnings %q", predicted, result.Verdict, result.Warnings)
		}
	}
}

func TestAStarvedShaperMakesARunInconclusive(t *testing.T) {
	late := shaper.Counts{Delivered: 10}
	late.ByLateness[len(late.ByLateness)-1] = 10
	for name, frames := range map[string]shaper.Counts{"missed": {Delivered: 10, Missed: 1}, "late": late} {
		for _, predicted := range []time.Duration{20e6, 10e6} {
			d := flawless(t)
			d.frames = frames
			if result := concluded(predicted, 0, d); result.Verdict != verdict.Inconclusive || !strings.Contains(result.Warnings[0], "starved") {
				t.Errorf("%s, predicted %v: %s, with the warnings %q", name, predicted, result.Verdict, result.Warnings)
			}
		}
	}
}
