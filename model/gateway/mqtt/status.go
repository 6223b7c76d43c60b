package mqtt

import (
	"cmp"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/status"
)

// counts is what has happened since the gateway was made.
type counts struct {
	// missed is for the queues that have been deleted. Each of the others has its own count.
	missed, oversize    int64
	wills, refusedWills int64
}

// backlogRow is a stored session or a share, as the status shows it.
type backlogRow struct {
	name, user, state string
	subscriptions     int
	backlog, missed   int64
}

// Section implements gateway.Gateway. Its rows are the stored sessions and the shares, with the
// largest backlogs first. Connected clients are among the status's peers too.
func (g *Gateway) Section(grant access.Grant, limit int) status.Section {
	var rows []backlogRow
	var connected, away, stored, wills int
	backlog, missed := int64(0), g.counts.missed
	add := func(row backlogRow, queue string, visible bool) {
		row.backlog, row.missed = g.backlog(queue), g.missed(queue)
		backlog, missed = backlog+row.backlog, missed+row.missed
		if visible {
			rows = append(rows, row)
		}
	}
	for _, s := range g.sessions.All() {
		present, state := s.holder != nil && !s.holder.conn.Closed(), "connected"
		connected, wills = connected+status.OneIf(present), wills+status.OneIf(s.will != nil)
		if !s.stored {
			continue
		}
		if !present {
			away, state = away+1, "away"
		}
		stored++
		add(backlogRow{name: s.id, user: s.user, state: state, subscriptions: s.subscriptions.byPattern.Len()}, s.queue, !grant.Admin.IsEmpty())
	}
	for pattern, s := range g.shares.All() {
		filter, _ := filterOf(pattern)
		add(backlogRow{name: pattern, state: "share", subscriptions: s.members}, s.queue, grant.Admin.Covers(filter))
	}
	section := status.Section{Name: "mqtt", Columns: []string{"session", "user", "state", "subscriptions", "backlog", "missed"}, Figures: []status.Figure{
		status.Gauge("clients", connected, "MQTT clients that are connected."),
		status.Gauge("sessions", stored, "MQTT sessions that outlast their connections."),
		status.Gauge("absent_sessions", away, "Those of them whose clients are away."),
		status.Gauge("shares", g.shares.Len(), "Shared subscriptions."),
		status.Gauge("backlog_messages", backlog, "Messages that sessions and shares have yet to have acknowledged."),
		status.Gauge("wills", wills, "Wills that are kept."),
		status.Counter("missed", missed, "Messages that a session or a share had no room for."),
		status.Counter("oversize", g.counts.oversize, "Messages that were over their subscriber's Maximum Packet Size."),
		status.Counter("wills_published", g.counts.wills, "Wills that have been published."),
		status.Counter("wills_refused", g.counts.refusedWills, "Wills that could not be published."),
	}}
	slices.SortFunc(rows, func(a, b backlogRow) int {
		return cmp.Or(cmp.Compare(b.missed, a.missed), cmp.Compare(b.backlog, a.backlog), cmp.Compare(a.name, b.name), cmp.Compare(a.user, b.user))
	})
	for _, row := range rows[:min(len(rows), max(limit, 0))] {
		section.Rows = append(section.Rows, status.Row(row.name, row.user, row.state, row.subscriptions, row.backlog, row.missed))
	}
	return section
}

// Audit implements gateway.Gateway.
func (g *Gateway) Audit(a *machine.Audit) {
	members, requesting := map[*share]int{}, false
	for _, s := range g.sessions.All() {
		s.audit(a)
		requesting = requesting || s.holder != nil && s.holder.request != nil
		for _, sub := range s.subscriptions.all() {
			members[sub.share]++
		}
	}
	for _, s := range g.shares.All() {
		a.Require(s.members > 0 && (s.members == members[s] || requesting), "an MQTT share counts its members, and has some")
	}
}

func (s *session) audit(a *machine.Audit) {
	var recount subscriptions
	for _, sub := range s.subscriptions.all() {
		recount.count(sub, 1)
	}
	all := &s.subscriptions
	a.Require(all.patternBytes == recount.patternBytes && all.special == recount.special && all.noLocal == recount.noLocal, "an MQTT session counts its subscriptions")
	c := s.holder
	if c == nil {
		retrying := s.retryAt > s.env.Now && s.env.Armed(s.retryAt) || s.env.Armed(s.env.Now)
		a.Require(s.changing || retrying || s.claimant == nil && (s.stored || s.will != nil), "an MQTT session that is free is given to its claimant, or is kept for a reason")
		return
	}
	inFlight := machine.Count(c.flying.All(), func(f flight) bool { return f.state != landing })
	a.Require(c.inFlight == inFlight, "an MQTT connection counts its messages in flight")
	a.Require(!c.unflushed && len(c.pending.acks)+len(c.pending.changes) == 0, "an MQTT connection leaves nothing unsent between inputs")
	a.Require(!c.conn.Closed() || c.calls > 0, "an MQTT connection that has closed keeps its session only while it waits for an answer")
	a.Require(len(c.deferred) == 0 || c.calls > 0 || c.request != nil || c.held, "an MQTT packet waits only for a reason")
}
