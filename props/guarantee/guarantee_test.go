package guarantee

import (
	"bytes"
	"slices"
	"strconv"
	"testing"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/history"
)

const second = time.Second

// run is a history in which all goes well: sub subscribes, and gets the three
// messages that pub publishes.
type run struct {
	*history.History
	pub, sub *history.Client
	got      *history.Subscription
}

func at(seconds int) span {
	return span{Begin: time.Duration(seconds) * second, End: time.Duration(seconds)*second + 1}
}

func goodRun() run {
	all, life := []topic.Filter{{Pattern: "#"}}, span{End: history.Never}
	subscribe := &history.Call{Span: at(1), Op: history.Subscribe, Filters: all, Outcome: history.OK}
	r := run{got: &history.Subscription{QueueBytes: 1 << 20, Stall: second, Calls: []*history.Call{subscribe}, Ended: history.Never}}
	r.pub = &history.Client{ID: 1, Name: "pub", Host: "pub", Lifetime: life}
	r.sub = &history.Client{ID: 2, Name: "sub", Host: "sub", Lifetime: life, Calls: []*history.Call{subscribe}, Subscriptions: []*history.Subscription{r.got}}
	r.publish(3)
	r.History = &history.History{Terms: wire.DefaultTerms(), Clients: []*history.Client{r.pub, r.sub}, End: 60 * second}
	return r
}

func (r run) publish(messages int) {
	for i := 1; i <= messages; i++ {
		r.pub.Published = append(r.pub.Published, &history.Publish{Span: at(2 * i), Topic: "a", Outcome: history.OK, Sequence: uint64(i)})
		r.got.Seen = append(r.got.Seen, history.Seen{At: at(2*i + 1).Begin, ID: message.ID{Publisher: 1, Sequence: uint64(i)}, Topic: "a"})
	}
}

func (r run) replace(i int, events ...message.Event) {
	var seen []history.Seen
	for _, event := range events {
		seen = append(seen, history.Seen{At: r.got.Seen[i].At, Event: event})
	}
	r.got.Seen = slices.Replace(r.got.Seen, i, i+1, seen...)
}

func (r run) fault(kind history.FaultKind, host string, when span) {
	r.Faults, r.Calm = append(r.Faults, history.Fault{Span: when, Kind: kind, Hosts: []string{host}}), when.End
}

func (r run) call(c *history.Client, when span, op history.Op) *history.Call {
	call := &history.Call{Span: when, Op: op, Outcome: history.OK, Filters: []topic.Filter{{Pattern: "#"}}}
	c.Calls = append(c.Calls, call)
	return call
}

func TestEachCheckerCanFail(t *testing.T) {
	gap := func(count uint64) message.Event {
		return message.Event{Kind: message.Gap, Peer: 1, Topic: "a", Count: count}
	}
	away, back := message.Event{Kind: message.Interrupted}, message.Event{Kind: message.Resumed}
	for name, test := range map[string]struct {
		want   string
		change func(run)
	}{
		"nothing wrong": {"", func(run) {}},
		"an exact gap":  {"", func(r run) { r.got.Overflow = message.Latest; r.replace(1, gap(1)) }},
		"a repeat":      {Once, func(r run) { r.got.Seen = append(r.got.Seen, r.got.Seen[2]) }},
		"other bytes":   {Once, func(r run) { r.got.Seen[1].Digest++ }},
		"a swap": {Ordered, func(r run) {
			r.got.Seen[1].At = 8 * second
			r.got.Seen[1], r.got.Seen[2] = r.got.Seen[2], r.got.Seen[1]
		}},
		"first lost":      {NoMissedJoin, func(r run) { r.replace(0) }},
		"a needless gap":  {NoMissedJoin, func(r run) { r.replace(1, gap(1)) }},
		"last lost":       {NoSilentLoss, func(r run) { r.replace(2) }},
		"too large a gap": {NoSilentLoss, func(r run) { r.got.Overflow = message.Latest; r.replace(1, gap(2)) }},
		"a poor excuse":   {NoSilentLoss, func(r run) { r.fault(history.Reset, "sub", at(4)); r.replace(1, away, back) }},
		"an untold death": {NoSilentLoss, func(r run) {
			r.pub.Lifetime.End = 4 * second
			r.pub.Published, r.got.Seen = r.pub.Published[:1], r.got.Seen[:1]
			r.fault(history.Kill, "pub", at(4))
		}},
		"a fair excuse":    {"", func(r run) { r.fault(history.Restart, history.BrokerHost, at(2)); r.replace(0, away, back) }},
		"never resumed":    {Recovers, func(r run) { r.fault(history.Restart, history.BrokerHost, at(2)); r.replace(0, away) }},
		"a slow call":      {Bounded, func(r run) { r.call(r.sub, span{Begin: second, End: 30 * second}, history.Register) }},
		"a stale look-up":  {LinearizableRegistry, func(r run) { r.call(r.sub, at(5), history.Lookup) }},
		"an early look-up": {"", func(r run) { r.call(r.sub, span{Begin: second, End: 5 * second}, history.Lookup) }},
		"a late handler":   {CleanLeave, func(r run) { r.got.Calls = append(r.got.Calls, r.call(r.sub, at(6), history.Unsubscribe)) }},
		"a hasty Close": {CleanLeave, func(r run) {
			r.fault(history.Reset, "sub", at(4))
			r.replace(2, away, back)
			r.pub.Lifetime.End = r.call(r.pub, at(7), history.Close).End
		}},
	} {
		r, got := goodRun(), ""
		test.change(r)
		violation := Check(r.History, Tally{})
		if violation != nil {
			got = violation.Guarantee
		}
		if got != test.want {
			t.Errorf("%s: got %v, want %q", name, violation, test.want)
		}
		if got == LinearizableRegistry && !bytes.Contains(violation.Page, []byte("<html")) {
			t.Errorf("%s: there is no visualization", name)
		}
	}
}

// BenchmarkLongHistory shows that the time for each message does not grow with
// their number. The lab brings histories of millions.
func BenchmarkLongHistory(b *testing.B) {
	for _, messages := range []int{20_000, 200_000} {
		r := goodRun()
		r.pub.Published, r.got.Seen, r.End = nil, nil, at(2*messages+60).End
		r.publish(messages)
		b.Run(strconv.Itoa(messages), func(b *testing.B) {
			for b.Loop() {
				if violation := Check(r.History, Tally{}); violation != nil {
					b.Fatal(violation)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*messages), "ns/message")
		})
	}
}
