package registry

import "example.com/tandem/model/machine"

// Audit checks the registry.
func (r *Registry) Audit(a *machine.Audit) {
	for i, m := range r.ring {
		a.Require(r.members.Get(m.Client) == m && (i == 0 || r.ring[i-1].Node < m.Node), "the ring is members, in order")
	}
	for id, m := range r.draining.All() {
		a.Require(r.members.Get(id) == m, "a draining node is a member")
	}
	a.Require(r.env.Armed(r.rebuildAt), "the registry has an alarm for its shortcuts")
	if t := r.test; t != nil {
		a.Require(t.awaited == machine.Count(t.participants.All(), func(p *participant) bool { return p.awaited }), "a test counts the tallies that it awaits")
	}
}
