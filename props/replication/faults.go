package replication

import (
	"slices"
	"time"

	"example.com/tandem/model/server"
	"example.com/tandem/sim/world"
)

// A fault that waits for a snapshot looks so often, and so many times.
const (
	stagingGlance   = 4 * time.Millisecond
	stagingPatience = 400
)

func (r *run) schedule(f Fault, looks int) {
	from := r.leader()
	if f.Staging {
		staging := slices.IndexFunc(r.members, func(m *member) bool { return len(m.Disk.Contents([]byte("s"), []byte("t"))) > 0 })
		if staging >= 0 {
			from = r.members[staging]
		} else if looks > 0 {
			r.world.After(stagingGlance, func() { r.schedule(f, looks-1) })
			return
		}
	}
	if from == nil {
		from = r.members[0]
	}
	m := r.members[(from.Index+int(f.Member))%len(r.members)]
	peer := r.members[(m.Index+int(f.Peer))%len(r.members)]
	r.trial.Notef(m.Host.Name(), "%s", f.Do)
	r.disturbed = true
	mends := r.inject(f, m, peer)
	r.world.After(duration(f.For), func() {
		for _, mend := range mends {
			mend()
		}
		r.unfinished--
	})
}

func (r *run) inject(f Fault, m, peer *member) (mends []func()) {
	switch f.Do {
	case Kill, PowerOff:
		m.Stop(f.Do == PowerOff)
		mends = append(mends, m.Start)
	case Blackout:
		for _, m := range r.members {
			m.Stop(true)
			mends = append(mends, m.Start)
		}
	case Shutdown:
		r.shutDown(m, duration(f.For))
	case Pause:
		if m.Process.Alive() {
			mends = append(mends, m.Process.Pause())
		}
	case Damage, Wipe:
		mends = r.loseDisk(m, f.Do)
	case Toggle:
		r.toggle(m)
	case Grow:
		r.grow(f.Peer%2 == 1)
	default:
		mends = r.cut(f, m, peer)
	}
	return mends
}

func (r *run) cut(f Fault, m, peer *member) (mends []func()) {
	switch {
	case f.Do == Isolate:
		for _, other := range r.members {
			if other != m {
				mends = append(mends, r.world.Partition(m.Host, other.Host))
			}
		}
	case f.Do == Lag:
		m.Host.SetLink(world.Link{Delay: duration(f.For) / 2})
		delay := duration(r.plan.Workload.Delay)
		mends = append(mends, func() { m.Host.SetLink(world.Link{Delay: delay, Jitter: delay / 2}) })
	case f.Do == Reset:
		m.Host.Reset(nil)
	case peer == m:
	case f.Do == HalfOpen:
		m.Host.HalfOpen(peer.Host)
	case f.Do == Block:
		mends = append(mends, r.world.Block(m.Host, peer.Host))
	default:
		mends = append(mends, r.world.Partition(m.Host, peer.Host))
	}
	return mends
}

func (r *run) shutDown(m *member, lasts time.Duration) {
	process := m.Process
	if !process.Alive() {
		return
	}
	process.Do(func() { process.Machine().(*server.Server).Shutdown(process.Now()) })
	r.unfinished++
	r.world.After(lasts, func() {
		if r.unfinished--; process.Alive() {
			m.Stop(false)
		}
		m.Start()
	})
}

// loseDisk takes one disk at a time, from three voters or more: no cluster
// survives the loss of a majority.
func (r *run) loseDisk(m *member, how Action) (mends []func()) {
	if !r.whole() || r.operator.doubtful || r.wanted() < 3 || r.replacing {
		return nil
	}
	replace := func() {
		m.Stop(true)
		m.Disk.Wipe()
		m.founder, m.lost = false, true
	}
	if r.replacing = true; how == Damage {
		m.Disk.Damage()
		mends = append(mends, replace)
	} else {
		replace()
	}
	return append(mends, m.Start, func() { r.replacing = false })
}

func (r *run) wanted() (count int) {
	for _, m := range r.members {
		if m.wanted {
			count++
		}
	}
	return count
}

// grow restarts the single broker as a founder. If eager, so is one that has no data.
func (r *run) grow(eager bool) {
	if !r.single {
		return
	}
	r.single = false
	for i, m := range r.members[:2] {
		if i == 0 || eager {
			if m.Stop(false); i > 0 {
				m.Disk.Wipe()
			}
			m.founder = true
			m.Start()
		}
	}
}
