package zmq

import (
	"maps"

	"example.com/tandem/model/machine"
)

// Audit checks the gateway and its sockets.
func (g *Gateway) Audit(a *machine.Audit) {
	users := map[string]int{}
	for _, s := range g.sources.All() {
		users[s.peer.User]++
		s.audit(a)
		s.demands.Audit(a)
		a.Require(s.awake || !s.demands.Waiting(), "a source with subscriptions to forward has asked to send them")
		a.Require(s.state != reading || s.session != nil && !g.draining, "a source is read only while its messages can be taken")
		a.Require(s.state != paused || !s.sendsPings || s.env.Armed(s.keepAliveAt), "a paused source has an alarm to keep it alive")
		a.Require(s.state != reading || s.timeToLive == 0 || s.env.Armed(s.heard.Add(s.timeToLive)), "a source has an alarm for its time to live")
	}
	for _, s := range g.sinks.All() {
		users[s.peer.User]++
		s.audit(a)
		prefixBytes := 0
		for prefix := range s.prefixes.All() {
			prefixBytes += len(prefix)
		}
		a.Require(s.prefixBytes == prefixBytes, "a sink counts the bytes of its prefixes")
		a.Require(s.timeToLive == 0 || s.env.Armed(s.heard.Add(s.timeToLive)), "a sink has an alarm for its time to live")
	}
	a.Require(maps.Equal(users, g.users), "the gateway counts each user's sockets")
	for _, t := range g.taps {
		a.Require(t.source != nil || !g.leading || t.env.Armed(t.dialAt), "a tap that is down will be dialled")
		a.Require(t.cause == "" || t.backoff >= firstBackoff && t.backoff <= longestBackoff, "a tap pauses between dials")
	}
}

func (s *socket) audit(a *machine.Audit) {
	a.Require(!s.closed(), "a closed socket is in no table")
	a.Require(s.retryAt == machine.Never || s.session == nil && s.env.Armed(s.retryAt), "a socket that waits for room has an alarm to ask again")
	a.Require(s.awake || len(s.control) == 0, "a socket with something to send has asked to send it")
}
