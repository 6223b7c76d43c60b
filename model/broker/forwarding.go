package broker

import (
	"slices"

	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// Forwarding is the wait for an observer's new filters to take effect.
//
// Outside routing mode, each matching publisher has been sent a Forward. A PING
// follows it on the same link, so the PONG shows that the publisher forwards.
type Forwarding struct {
	deadline     machine.Time
	pings        []ping
	disconnected int
}

type ping struct {
	conn   *link.Conn
	number uint32
}

// AwaitForwarding begins the wait for filters that AddObserver has been given.
func (b *Broker) AwaitForwarding(filters ...topic.Filter) *Forwarding {
	f := &Forwarding{deadline: b.Now.Add(b.config.Terms.Reach)}
	if b.config.Mode == message.Routing {
		return f
	}
	seen := map[*Session]bool{}
	for _, filter := range filters {
		for r := range b.registrations(filter) {
			switch conn := r.session.conn; {
			case seen[r.session]:
			case conn == nil:
				f.disconnected++
			default:
				f.pings = append(f.pings, ping{conn, conn.Ping()})
			}
			seen[r.session] = true
		}
	}
	return f
}

// Over reports whether every connected publisher has answered, or the reach time has
// passed. Until then it keeps env's alarm set.
func (f *Forwarding) Over(env *machine.Env) bool {
	f.pings = slices.DeleteFunc(f.pings, func(p ping) bool { return p.conn.Answered(p.number) })
	return len(f.pings) == 0 || env.Due(f.deadline)
}

// Unreached counts the publishers that have not answered.
func (f *Forwarding) Unreached() int { return f.disconnected + len(f.pings) }
