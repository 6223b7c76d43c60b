package network

import (
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"example.com/tandem/netem/internal/needs"
	"example.com/tandem/netem/internal/shaper"
)

var roundTrip = regexp.MustCompile(`time=([\d.]+) ms`)

// ping returns the sorted round trips of the requests that were answered.
func ping(t *testing.T, from, to *Host, count int, options ...string) []time.Duration {
	t.Helper()
	arguments := append([]string{"ping", "-n", "-W", "30", "-c", strconv.Itoa(count)}, options...)
	var trips []time.Duration
	for _, found := range roundTrip.FindAllStringSubmatch(runIn(t, from, append(arguments, to.Address.String())...), -1) {
		trip, err := time.ParseDuration(found[1] + "ms")
		if err != nil {
			t.Fatal(err)
		}
		trips = append(trips, trip)
	}
	slices.Sort(trips)
	if len(trips) > 0 {
		t.Logf("%d of %d answered: least %v, median %v, most %v", len(trips), count, trips[0], trips[len(trips)/2], trips[len(trips)-1])
	}
	return trips
}

// TestPingSeesWhatTheLinksPromise holds both shapers to the same figures. A busy
// machine can only lengthen a round trip, so upper bounds are on the least one,
// and only wide enough apart to catch a link that is applied twice.
func TestPingSeesWhatTheLinksPromise(t *testing.T) {
	needs.Root(t)
	needs.Command(t, "ping", "ping", "-V")
	shapers := []string{TAP}
	if hasNetem, _ := probeNetem(); hasNetem {
		shapers = append(shapers, Netem)
	}
	t.Parallel()
	for _, shaping := range shapers {
		t.Run(shaping, func(t *testing.T) {
			t.Parallel()
			topology := starOf(
				shaper.Link{},
				shaper.Link{Delay: 100 * ms},
				shaper.Link{Delay: 50 * ms, Jitter: 20 * ms},
				shaper.Link{BitsPerSecond: 100_000},
				shaper.Link{Loss: 0.3},
				shaper.Link{Delay: 500 * ms, Queue: 5},
				shaper.Link{Jitter: 100 * ms},
				shaper.Link{Loss: 0.3, LossBurst: 10},
				shaper.Link{}, shaper.Link{}, shaper.Link{})
			uplink := shaper.Link{Delay: 50 * ms, Queue: roomyQueue}
			topology.Switches = []shaper.Port{{}, {Link: uplink}, {Switch: 1, Link: uplink}, {Link: uplink}}
			topology.Hosts[8].Switch, topology.Hosts[9].Switch, topology.Hosts[10].Switch = 2, 2, 3
			n := buildNetwork(t, openSite(t, Netns, shaping), topology)
			checkSwitches(t, n)
			checkJitterWithoutDelay(t, n)
			checkBursts(t, n)
			checkDelay(t, n)
			checkJitter(t, n)
			checkRate(t, n)
			checkDrops(t, n)
		})
	}
}

func checkDelay(t *testing.T, n *Network) {
	if trips := ping(t, n.Hosts[0], n.Hosts[1], 10, "-i", "0.05"); len(trips) != 10 || trips[0] < 200*ms || trips[0] > 290*ms {
		t.Errorf("two crossings of 100 ms took %v", trips)
	}
}

func checkJitter(t *testing.T, n *Network) {
	trips := ping(t, n.Hosts[0], n.Hosts[2], 30, "-i", "0.05")
	if len(trips) != 30 || trips[0] < 60*ms || trips[0] >= 100*ms || trips[29] <= 100*ms {
		t.Errorf("two crossings of 50 ± 20 ms took %v", trips)
	}
	order := sequenceNumbers(runIn(t, n.Hosts[0], "ping", "-n", "-c", "30", "-l", "30", n.Hosts[2].Address.String()))
	if len(order) != 30 || !slices.IsSorted(order) {
		t.Errorf("a burst came back in the order %v", order)
	}
}

func checkRate(t *testing.T, n *Network) {
	// With 42 bytes of headers the frame has 10,000 bits, and takes 100 ms each way.
	trips := ping(t, n.Hosts[0], n.Hosts[3], 3, "-i", "0.25", "-s", "1208")
	if len(trips) != 3 || trips[0] < 200*ms || trips[0] > 290*ms {
		t.Errorf("two crossings of 100 ms each took %v", trips)
	}
}

func checkDrops(t *testing.T, n *Network) {
	// 0.7 × 0.7 of 400 is 196, and the bounds are six standard deviations away.
	if answered := len(ping(t, n.Hosts[0], n.Hosts[4], 400, "-i", "0.002", "-l", "10")); answered < 136 || answered > 256 {
		t.Errorf("%d of 400 survived two crossings at 30%% loss", answered)
	}
	if answered := len(ping(t, n.Hosts[0], n.Hosts[5], 20, "-l", "20", "-W", "2")); answered == 0 || answered > 10 {
		t.Errorf("%d of a burst of 20 passed a queue of 5", answered)
	}
}

func checkSwitches(t *testing.T, n *Network) {
	for peer, least := range map[int]time.Duration{9: 0, 0: 200 * ms, 10: 300 * ms} {
		if trips := ping(t, n.Hosts[8], n.Hosts[peer], 5, "-i", "0.05"); len(trips) != 5 || trips[0] < least || trips[0] > least+90*ms {
			t.Errorf("uplinks of %v in all took %v", least, trips)
		}
	}
}

func checkJitterWithoutDelay(t *testing.T, n *Network) {
	// A crossing takes over 40 ms three times in ten, and there are 60 of them.
	if trips := ping(t, n.Hosts[0], n.Hosts[6], 30, "-i", "0.02"); len(trips) != 30 || trips[20] < 40*ms {
		t.Errorf("two crossings of 0 ± 100 ms took %v", trips)
	}
}

func checkBursts(t *testing.T, n *Network) {
	answered := sequenceNumbers(runIn(t, n.Hosts[0], "ping", "-n", "-c", "500", "-i", "0.002", "-l", "10", "-W", "1", n.Hosts[7].Address.String()))
	bursts := 0
	for i := 1; i < len(answered); i++ {
		if answered[i] > answered[i-1]+1 {
			bursts++
		}
	}
	// Independent losses would come about two in a row, and these come about twelve.
	if bursts == 0 || 500-len(answered) < 4*bursts {
		t.Errorf("%d of 500 were lost in %d bursts", 500-len(answered), bursts)
	}
}

func sequenceNumbers(printed string) (numbers []int) {
	for _, found := range regexp.MustCompile(`seq=(\d+)`).FindAllStringSubmatch(printed, -1) {
		number, _ := strconv.Atoi(found[1])
		numbers = append(numbers, number)
	}
	return numbers
}
