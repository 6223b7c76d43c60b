package sockets

import (
	"bytes"
	"encoding/json"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/status"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/raw"
)

// sentLog is the messages of a round. No two are alike.
type sentLog struct {
	all      []entry
	byFrames map[string]int
}

type entry struct {
	source int
	first  []byte
	// oversize says that it is too large for a native client.
	oversize bool
}

func (l *sentLog) add(source int, frames [][]byte, oversize bool) {
	if l.byFrames == nil {
		l.byFrames = map[string]int{}
	}
	l.byFrames[string(raw.Encode(0, frames...))] = len(l.all)
	l.all = append(l.all, entry{source, frames[0], oversize})
}

func (k *sink) wants(e entry) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return k.subscribed[prefix] && bytes.HasPrefix(e.first, []byte(prefix)) })
}

// missing checks what a peer has received. It returns how many wanted messages it
// lacks: at least, and at most if every source that was cut off had sent its all.
func (r *run) missing(who string, received [][][]byte, wants func(entry) bool) (least, most int) {
	var next [len(r.cut)]int
	got := make([]bool, len(r.sent.all))
	for _, frames := range received {
		at, known := r.sent.byFrames[string(raw.Encode(0, frames...))]
		switch {
		case !known || !wants(r.sent.all[at]):
			r.trial.Failf(Faithful, who, "it got %.24q, which was not sent so or does not match", frames)
		case got[at]:
			r.trial.Failf(guarantee.Once, who, "it got %.24q twice", frames)
		case at < next[r.sent.all[at].source]:
			r.trial.Failf(guarantee.Ordered, who, "it got %.24q after a later message", frames)
		}
		got[at], next[r.sent.all[at].source] = true, at
	}
	for at, e := range r.sent.all {
		if !got[at] && wants(e) {
			most++
			if !r.cut[e.source] || at < next[e.source] {
				least++
			}
		}
	}
	return least, most
}

func (r *run) subscriptionOf(k *sink) status.Subscription {
	return r.leader().Server.Subscription(k.Local)
}

// carriedBytes is what a cluster may add to a sink's queue: a second queue at its
// follower, and a window on the trunk for the sink and for each source.
func (r *run) carriedBytes() int {
	if !r.plan.Cluster {
		return 0
	}
	return r.Config.Server.Stock.QueueBytes + len(r.sources)*trunkBytes
}

// checkBounded allows for one read from each source, and for the uplink's window.
// The smallest messages cost many times their size when each is queued alone.
func (r *run) checkBounded() {
	const smallestMessage = 4
	read := r.Config.World.BufferBytes
	limit := r.Config.Server.Stock.QueueBytes + len(r.sources)*(mostBytes+read+read/smallestMessage*wire.BatchOverhead) + 3*uplinkBytes
	for _, k := range r.sinks {
		if queued := r.subscriptionOf(k).QueuedBytes; queued > limit+r.carriedBytes() {
			r.trial.Failf(guarantee.Bounded, k.Process.Name(), "the broker holds %d bytes for it, and may hold %d", queued, limit+r.carriedBytes())
		}
	}
}

func (r *run) checkWhileFrozen() {
	for _, k := range r.sinks {
		switch known := r.subscriptionOf(k); {
		case k.cut:
		case !k.frozen:
			r.checkSink(k)
		case r.plan.Pings && known.Subscriber != 0:
			r.trial.Failf(Heartbeats, k.Process.Name(), "it is kept long after its time to live")
		case known.QueuedBytes > r.Config.Server.Stock.QueueBytes+wideBytes+2*mostBytes+r.carriedBytes():
			r.trial.Failf(guarantee.Bounded, k.Process.Name(), "it has stalled, and the broker holds %d bytes for it", known.QueuedBytes)
		}
	}
	if !r.plan.Listens {
		return
	}
	if least, most := r.missing("native", r.native.received, func(entry) bool { return true }); r.native.lost < least || r.native.lost > most {
		r.trial.Failf(guarantee.NoSilentLoss, "native", "it lacks %d to %d messages, and was told of %d", least, most, r.native.lost)
	}
	if least, _ := r.missing("native", r.native.received, func(e entry) bool { return !e.oversize }); least > 0 {
		r.trial.Failf(guarantee.NoMissedJoin, "native", "it lacks %d messages for no reason", least)
	}
}

func (r *run) checkSink(k *sink) {
	name, known := k.Process.Name(), r.subscriptionOf(k)
	least, most := r.missing(name, k.Received, k.wants)
	switch dropped := int(known.Dropped - k.droppedBeforeRound); {
	case k.Conn == 0:
		r.trial.Failf(Heartbeats, name, "it lost its connection for no reason")
	case dropped < least || dropped > most:
		r.trial.Failf(Counted, name, "it lacks %d to %d messages, and %d drops are counted", least, most, dropped)
	case dropped > 0 && (!r.plan.Tight || !r.plan.Drop && !k.frozen):
		r.trial.Failf(Counted, name, "it lost %d messages through no fault of its own", dropped)
	case known.State == status.Stalled:
		r.trial.Failf(guarantee.Recovers, name, "it has caught up, and is still taken to be stalled")
	}
}

func (r *run) checkRound() {
	for _, k := range r.sinks {
		if k.cut || k.frozen && r.plan.Pings {
			r.missing(k.Process.Name(), k.Received, k.wants)
		} else {
			r.checkSink(k)
		}
	}
	for i, p := range r.sources {
		if r.plan.Pings && p.LongestSilence > 3*raw.PingPause || !r.cut[i] && p.Conn == 0 {
			r.trial.Failf(Heartbeats, p.Process.Name(), "it was cut off, or heard nothing for %v", p.LongestSilence)
		}
	}
}

// checkStatus asks as an operator would, and compares with what really happened.
func (r *run) checkStatus() {
	silent := 0
	if r.idleFrozen {
		silent = 1
		defer r.idle.Pause()()
	}
	found := r.askStatus()
	t := found.Totals
	if int(t.Published) > r.published || int(t.Published) < r.published && !r.everCut || t.SilentPeers != silent || t.Holding > 0 {
		r.trial.Failf(Counted, "broker", "%d messages were published and %d peers are silent, but the status has %+v", r.published, silent, *t)
	}
	for _, p := range r.peers() {
		listed := slices.ContainsFunc(found.Peers, func(row status.Peer) bool { return row.Address == p.Local })
		if p.broker != nil && listed != (p.Conn != 0) {
			r.trial.Failf(Counted, p.Process.Name(), "the status is wrong about whether it is connected to %s", p.broker.Host.Name())
		}
	}
}

func (r *run) askStatus() (found status.Status) {
	result := r.await(guarantee.Bounded, "the status did not come", func(done func(client.Result)) {
		r.native.Call(client.Call{Op: client.OpAsk, Question: wire.Question{About: wire.AboutStatus, Limit: 100}}, done)
	})
	if err := json.Unmarshal([]byte(result.JSON), &found); err != nil {
		r.trial.Failf(guarantee.Bounded, "native", "the status is malformed: %v", err)
	}
	return found
}
