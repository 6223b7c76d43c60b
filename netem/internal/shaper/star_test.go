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

func starOf(links ...Link) *star {
	for i := range links {
		links[i].Queue = cmp.Or(links[i].Queue, math.MaxInt)
	}
	return newStar(links, 1)
}

func numbered(from, to, size, number int) []byte {
	frame := make([]byte, size)
	copy(frame, Alias(to))
	copy(frame[sourceOffset:], HardwareAddress(from))
	binary.BigEndian.PutUint32(frame[ethernetHeaderLen:], uint32(number))
	return frame
}

// deliver wakes only when the star asks, so a wake-up that is too late shows.
func deliver(t *testing.T, s *star) (times []time.Duration, numbers []int) {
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
