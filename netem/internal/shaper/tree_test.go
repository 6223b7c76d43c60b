package shaper

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"testing"
	"time"
)

const ms = time.Millisecond

func starOf(links ...Link) *tree {
	order := Order{Seed: 1}
	for _, link := range links {
		order.Hosts = append(order.Hosts, portAt(0, link))
	}
	return newTree(order)
}

func portAt(switchNumber int, link Link) Port {
	link.Queue = cmp.Or(link.Queue, math.MaxInt)
	return Port{Switch: switchNumber, Link: link}
}

func numbered(from, to, size, number int) []byte {
	frame := make([]byte, size)
	copy(frame, Alias(to))
	copy(frame[sourceOffset:], HardwareAddress(from))
	binary.BigEndian.PutUint32(frame[ethernetHeaderLen:], uint32(number))
	return frame
}

// deliver wakes only when the tree asks, so a wake-up that is too late shows.
func deliver(t *testing.T, s *tree) (times []time.Duration, numbers []int) {
	t.Helper()
	for now := s.wake(); now != never; now = s.wake() {
		for frame := s.take(now); frame != nil; frame = s.take(now) {
			if !bytes.HasPrefix(frame, HardwareAddress(hostOf(frame))) {
				t.Fatalf("a frame still goes to the alias % x", frame[:sourceOffset])
			}
			times = append(times, now)
			numbers = append(numbers, int(binary.BigEndian.Uint32(frame[ethernetHeaderLen:])))
		}
	}
	if s.counts.WorstLateness != 0 {
		t.Errorf("woke %v too late", s.counts.WorstLateness)
	}
	return times, numbers
}

func TestFramesQueueOnASharedLinkInOrderOfArrival(t *testing.T) {
	s := starOf(Link{Delay: 3 * ms}, Link{Delay: ms}, Link{Delay: 10 * ms, BitsPerSecond: 1_000_000})
	s.accept(0, numbered(0, 2, 1000, 0))
	s.accept(ms, numbered(1, 2, 500, 1))
	times, numbers := deliver(t, s)
	// Frame 1 is at the switch at 2 ms and takes 4 ms to send. Frame 0 then takes 8.
	if !slices.Equal(times, []time.Duration{16 * ms, 24 * ms}) || !slices.Equal(numbers, []int{1, 0}) {
		t.Errorf("frames %v came at %v", numbers, times)
	}
}

func TestJitterFillsItsRangeAndKeepsOrder(t *testing.T) {
	for _, spacing := range []time.Duration{0, 10 * ms} {
		s := starOf(Link{Delay: 5 * ms, Jitter: 2 * ms}, Link{})
		for i := range 2000 {
			s.accept(time.Duration(i)*spacing, numbered(0, 1, 100, i))
		}
		times, numbers := deliver(t, s)
		if len(numbers) != 2000 || !slices.IsSorted(numbers) {
			t.Fatalf("spacing %v: frames were lost or reordered", spacing)
		}
		for i := range times {
			times[i] -= time.Duration(i) * spacing
		}
		least, most := slices.Min(times), slices.Max(times)
		if least < 3*ms || most > 7*ms || most < 6900*time.Microsecond || spacing > 0 && least > 3100*time.Microsecond {
			t.Errorf("spacing %v: delays run from %v to %v", spacing, least, most)
		}
	}
}

func TestEachLinkLosesItsShare(t *testing.T) {
	const sent = 20_000
	s := starOf(Link{Loss: 0.1}, Link{Loss: 0.2})
	for i := range sent {
		s.accept(time.Duration(i), numbered(0, 1, 100, i))
	}
	times, _ := deliver(t, s)
	if share := float64(len(times)) / sent; math.Abs(share-0.9*0.8) > 0.01 || len(times)+s.counts.Lost != sent {
		t.Errorf("delivered %.3f of the frames, and counted %+v", share, s.counts)
	}
}

func TestAFullLinkDropsTheNewest(t *testing.T) {
	s := starOf(Link{Delay: ms, Queue: 20}, Link{})
	for i := range 25 {
		s.accept(0, numbered(0, 1, 100, i))
	}
	if _, numbers := deliver(t, s); slices.Max(numbers) != 19 || s.counts.Overflowed != 5 {
		t.Errorf("the last frame was %d, with counts %+v", slices.Max(numbers), s.counts)
	}
}

func TestFramesOfUnknownHostsAreIgnored(t *testing.T) {
	s := starOf(Link{}, Link{})
	s.accept(0, numbered(0, 2, 100, 0))
	s.accept(0, numbered(2, 0, 100, 1))
	s.accept(0, Alias(1))
	if _, numbers := deliver(t, s); len(numbers) != 0 {
		t.Errorf("delivered %v", numbers)
	}
}

func TestOnlyFramesBetweenSwitchesShareAnUplink(t *testing.T) {
	s := newTree(Order{
		Switches: []Port{{}, portAt(0, Link{Delay: 10 * ms, BitsPerSecond: 8_000_000}), portAt(1, Link{Delay: 100 * ms}), portAt(0, Link{Delay: 20 * ms})},
		Hosts:    []Port{portAt(1, Link{Delay: ms}), portAt(1, Link{Delay: ms}), portAt(2, Link{}), portAt(3, Link{})},
	})
	for number, ends := range [][2]int{{0, 1}, {0, 3}, {1, 3}, {3, 2}} {
		s.accept(0, numbered(ends[0], ends[1], 1000, number))
	}
	if times, _ := deliver(t, s); !slices.Equal(times, []time.Duration{2 * ms, 32 * ms, 33 * ms, 131 * ms}) {
		t.Errorf("frames came at %v", times)
	}
}

func TestBurstsKeepTheShareOfLossAndHaveTheirMeanLength(t *testing.T) {
	const sent = 100_000
	s := starOf(Link{Loss: 0.2, LossBurst: 5}, Link{})
	for i := range sent {
		s.accept(time.Duration(i), numbered(0, 1, 100, i))
	}
	_, numbers := deliver(t, s)
	bursts := 0.0
	for i := 1; i < len(numbers); i++ {
		if numbers[i] > numbers[i-1]+1 {
			bursts++
		}
	}
	if lost := float64(s.counts.Lost); math.Abs(lost/sent-0.2) > 0.015 || math.Abs(lost/bursts-5) > 0.3 {
		t.Errorf("lost %v frames in %v bursts", lost, bursts)
	}
}

func TestAShaperThatRunsLateIsStarved(t *testing.T) {
	s := starOf(Link{}, Link{})
	for i := range 100 {
		sent, late := time.Duration(i)*time.Second, 5*time.Microsecond
		if i >= 95 {
			late = 3 * ms
		}
		s.accept(sent, numbered(0, 1, 100, i))
		s.take(sent + late)
	}
	if median, tail := s.counts.Lateness(0.5), s.counts.Lateness(0.99); median != 5*time.Microsecond || tail > 3*ms || tail < 3*ms*7/8 {
		t.Errorf("the median lateness is %v, and the p99 is %v", median, tail)
	}
	if s.counts.Starved(0.9, ms) || !s.counts.Starved(0.99, ms) || !(&Counts{Missed: 1}).Starved(0.5, ms) {
		t.Error("only the p99 and a missed frame should show starvation")
	}
}
