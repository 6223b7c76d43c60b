package cpu

import (
	"math/bits"
	"math/rand/v2"
	"time"
)

// Unevenness is how a machine's speed changes from moment to moment. It is
// what makes the tail of a latency distribution on a network with no loss.
type Unevenness struct {
	// Variation, in thousandths, is how much all costs vary together, as caches
	// and neighbours change. It is the mean of an exponential part of the cost.
	Variation int64
	// Every ChillEvery, housekeeping in the kernel or the hypervisor leaves each
	// process cold, so that its next time slice takes about Chill longer.
	Chill, ChillEvery time.Duration
}

const (
	one = 1000
	ln2 = 693
	// speedPeriod is how long the machine keeps one speed.
	speedPeriod = 5 * time.Millisecond
)

// speed is how fast a machine is at present.
type speed struct {
	Unevenness
	random *rand.Rand

	slowness  int64 // in thousandths
	periodEnd time.Duration
	chills    int // so far
	chill     time.Duration
	nextChill time.Duration
}

// stretch returns how long work takes now, if its median cost is d.
func (m *speed) stretch(now, d time.Duration) time.Duration {
	if m.Variation == 0 {
		return d
	}
	if now >= m.periodEnd {
		m.periodEnd, m.slowness = now+speedPeriod, max(0, one+m.Variation*(m.exponential()-ln2)/one)
	}
	return time.Duration(int64(d) * m.slowness / one)
}

// exponential draws thousandths with a mean near 1,000 and a median of ln2. It
// uses integers, since math.Log may differ between architectures.
func (m *speed) exponential() int64 {
	halvings := int64(bits.LeadingZeros64(m.random.Uint64()))
	return ln2*halvings + m.random.Int64N(ln2)
}

// warmUp returns what a thread pays if housekeeping has run since the thread last did.
func (m *speed) warmUp(now time.Duration, seen *int) time.Duration {
	if m.ChillEvery == 0 || m.Chill == 0 {
		return 0
	}
	if m.nextChill == 0 {
		m.nextChill = 1 + time.Duration(m.random.Int64N(int64(m.ChillEvery)))
	}
	if now >= m.nextChill {
		m.nextChill = now + m.ChillEvery - (now-m.nextChill)%m.ChillEvery
		m.chills++
		m.chill = time.Duration(int64(m.Chill) * (one + m.exponential() - ln2) / one)
	}
	if *seen == m.chills {
		return 0
	}
	*seen = m.chills
	return m.chill
}
