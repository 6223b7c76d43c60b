package client

import "example.com/tandem/model/wire"

// restatement tells a new connection's broker of the filters that an earlier broker had
// accepted, ahead of any that have been added since. A broker takes or refuses a Subscribe
// whole, so the refusal of a new filter would otherwise leave the old ones out of the
// registry for a round trip, and their messages would be lost.
type restatement struct{ sub *subscription }

// prepare implements registrant.
func (r restatement) prepare() bool { return r.sub.prepare() }

// send implements registrant.
func (r restatement) send(*registryRequest) bool {
	spec := r.sub.spec
	spec.Filters, spec.Version = r.sub.fallback(), r.sub.acceptedVersion
	if r.sub.state == subEnded || len(spec.Filters) == 0 || r.sub.isMember() && !r.sub.subscriber.features.RealTime() {
		return false
	}
	r.sub.subscriber.session.conn.Send(&wire.Subscribe{Spec: spec})
	return true
}

// answered implements registrant. The answer about the newest filters, which follows, decides.
func (restatement) answered(*registryRequest, error) {}
