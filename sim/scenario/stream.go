package scenario

import (
	"math/bits"
	"math/rand/v2"
	"time"
)

// Stream is the messages of one publisher. It is the one definition, for the simulator and the
// lab, of when each is due and how large it is. Both are the same on every architecture.
type Stream struct {
	*Publisher
	// Number is its place among the scenario's streams.
	Number int
	Seed   uint64
}

// Size returns the size of message i, counted from 0. All sizes in the range are equally likely.
func (s Stream) Size(i int) int {
	if s.MostBytes <= s.SizeBytes {
		return s.SizeBytes
	}
	draw := scramble(scramble(scramble(s.Seed)+uint64(s.Number)) + uint64(i))
	extra, _ := bits.Mul64(draw, uint64(s.MostBytes-s.SizeBytes+1))
	return s.SizeBytes + int(extra)
}

// scramble turns neighbouring numbers into unrelated ones.
func scramble(number uint64) uint64 { return rand.NewPCG(number, number).Uint64() }

// Bursts returns how many bursts the stream has. Flat out, all its messages are one.
func (s Stream) Bursts() int { return (s.Messages + s.burstLength() - 1) / s.burstLength() }

// BurstOf returns the burst, counted from 0, that message i is in.
func (s Stream) BurstOf(i int) int { return i / s.burstLength() }

func (s Stream) burstLength() int {
	if s.PerSecond == 0 {
		return s.Messages
	}
	return max(1, s.Burst)
}

// Schedule walks through a stream's bursts.
type Schedule struct {
	// The messages from First up to End are due at Due. Like every time in a scenario,
	// that counts from the moment when all hosts have registered.
	First, End int
	Due        time.Duration

	stream Stream
	random rand.PCG
}

// Schedule returns a schedule that stands at the stream's first burst.
func (s Stream) Schedule() *Schedule {
	random := rand.NewPCG(scramble(s.Seed), scramble(uint64(s.Number)))
	return &Schedule{End: min(s.burstLength(), s.Messages), Due: s.Start, stream: s, random: *random}
}

// Over reports whether the schedule has passed its last burst. Due is then still that burst's.
func (c *Schedule) Over() bool { return c.First == c.stream.Messages }

// Advance moves to the next burst.
func (c *Schedule) Advance() {
	s := c.stream
	c.First, c.End = c.End, min(c.End+s.burstLength(), s.Messages)
	switch {
	case c.Over():
	case s.Poisson:
		c.Due += time.Duration(c.exponential() * float64(s.burstLength()) * float64(time.Second) / s.PerSecond)
	default:
		c.Due = s.Start + time.Duration(float64(c.First)*float64(time.Second)/s.PerSecond)
	}
}

// exponential draws a number with a mean of 1 by von Neumann's method. That only
// compares draws, whereas a logarithm may differ between architectures.
func (c *Schedule) exponential() float64 {
	const fractionBits = 32
	for whole := uint64(0); ; whole++ {
		first, falling := c.random.Uint64(), 1
		for last, next := first, c.random.Uint64(); next < last; last, next = next, c.random.Uint64() {
			falling++
		}
		if falling%2 == 1 {
			return float64(whole<<fractionBits|first>>(64-fractionBits)) / (1 << fractionBits)
		}
	}
}

// Streams returns the stream of every publisher, in the file's order.
func (s *Scenario) Streams() (streams []Stream) {
	for i := range s.Publishers {
		for range s.Publishers[i].Count {
			streams = append(streams, Stream{Publisher: &s.Publishers[i], Number: len(streams), Seed: s.Seed})
		}
	}
	return streams
}

// LastDue returns when the last message is due.
func (s *Scenario) LastDue() (last time.Duration) {
	for _, stream := range s.Streams() {
		schedule := stream.Schedule()
		for !schedule.Over() {
			schedule.Advance()
		}
		last = max(last, schedule.Due)
	}
	return last
}

// Topic is a topic that somebody publishes on.
type Topic struct {
	Name string
	// Requests says that a delivery is a reply's reaching the requester, and its latency the round trip.
	Requests bool
	// Expected is the number of deliveries in a run that loses nothing.
	Expected int
}

// Topics returns the topics, in the file's order.
func (s *Scenario) Topics() (topics []Topic) {
	places := map[string]int{}
	for i := range s.Publishers {
		p := &s.Publishers[i]
		if _, seen := places[p.Topic]; !seen {
			places[p.Topic] = len(topics)
			topics = append(topics, Topic{Name: p.Topic, Requests: p.Call == Request})
		}
		topics[places[p.Topic]].Expected += p.Count * p.Messages * s.copies(p)
	}
	return topics
}

// copies returns how many deliveries each of a publisher's messages should lead to.
func (s *Scenario) copies(p *Publisher) (copies int) {
	if p.Call == Request {
		return 1
	}
	shares := map[string]bool{}
	for i := range s.Subscribers {
		switch sub := &s.Subscribers[i]; {
		case !sub.Matches(p.Topic):
		case sub.Share == "":
			copies += sub.Count
		default:
			shares[sub.Share] = true
		}
	}
	return copies + len(shares)
}

// Expected returns the number of deliveries in a run that loses nothing.
func (s *Scenario) Expected() (total int) {
	for _, t := range s.Topics() {
		total += t.Expected
	}
	return total
}

// ExpectedBy returns the number of messages, other than requests, that match a group's filters.
func (s *Scenario) ExpectedBy(sub *Subscriber) (total int) {
	for i := range s.Publishers {
		if p := &s.Publishers[i]; p.Call != Request && sub.Matches(p.Topic) {
			total += p.Count * p.Messages
		}
	}
	return total
}
