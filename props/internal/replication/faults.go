package replication

import (
	"cmp"
	"slices"
	"time"

	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/status"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

// A fault that waits for a snapshot looks for one this often, and this many times.
const (
	stagingInterval = 4 * time.Millisecond
	stagingLooks    = 400
)

// aliases holds the faults for which this suite's failure files have names of their own.
var aliases = map[deploy.Action]deploy.Action{Kill: deploy.Crash, Lag: deploy.BadLink}

// schedule picks the members that a fault concerns, and injects it.
func (r *run) schedule(f Fault, looks int) {
	from := cmp.Or(r.Leader(), r.Brokers[0]).Index
	if f.Staging {
		staging := slices.IndexFunc(r.members, func(m *member) bool { return len(m.Disk.Contents([]byte("s"), []byte("t"))) > 0 })
		if staging >= 0 {
			from = staging
		} else if looks > 0 {
			r.After(stagingInterval, func() { r.schedule(f, looks-1) })
			return
		}
	}
	m := r.members[(from+int(f.Member))%len(r.members)]
	r.trial.Notef(m.Host.Name(), "%s", f.Do)
	r.inject(f, m, r.members[(m.Index+int(f.Peer))%len(r.members)])
	r.After(f.For.Duration(), func() { r.unfinished-- })
	r.restAt = max(r.restAt, r.Now()+2*f.For.Duration()+4*r.Config.Cluster.Election)
}

func (r *run) inject(f Fault, m, peer *member) {
	lasts := f.For.Duration()
	fault := deploy.Fault{Do: cmp.Or(aliases[f.Do], f.Do), Node: &m.Node, Delay: lasts, Link: world.Link{Delay: lasts / 2}}
	switch f.Do {
	case Blackout:
		for _, m := range r.members {
			r.Inject(deploy.Fault{Do: deploy.PowerOff, Node: &m.Node}, lasts)
		}
	case deploy.Damage, deploy.Wipe:
		// One disk at a time is lost, from three voters or more, since no cluster
		// survives the loss of a majority.
		if r.whole() && !r.operator.doubtful && r.wanted() >= 3 && !r.replacing {
			r.replacing = true
			r.Inject(fault, lasts)
			r.After(lasts, func() { r.replacing = false })
		}
	case deploy.HalfOpen, deploy.Block, deploy.Partition:
		if peer != m {
			fault.Peer = &peer.Node
			r.Inject(fault, lasts)
		}
	case BadRequests, BadStart, OldCopy:
		r.planMistake(f, m)
	case Toggle:
		r.toggle(m)
	case Upgrade:
		r.upgradeFrom(m.Index, lasts)
	case Grow:
		r.grow(f.Peer%2 == 1)
	default:
		r.Inject(fault, lasts)
	}
}

// grow restarts the single broker as a founder, if it has any data to grow a cluster from.
// If eager, it does the same to a second broker, which has none.
func (r *run) grow(eager bool) {
	if !r.single() {
		return
	}
	r.members[0].Stop(deploy.Crash)
	if !hasData(r.Brokers[0]) {
		r.members[0].Restart()
		return
	}
	for i, m := range r.members[:min(1+status.OneIf(eager), r.Config.Members)] {
		if i > 0 {
			m.Stop(deploy.Crash)
			m.Disk.Wipe()
		}
		m.Role = deploy.Founder
		m.Restart()
	}
}

func hasData(b *deploy.Broker) bool {
	stored := ledger.New()
	for key, value := range b.Disk.Current().Pairs([]byte(ledger.First), []byte(ledger.CatalogEnd)) {
		if stored.Restore(key, value) != nil {
			return true
		}
	}
	return !stored.Empty()
}
