package scenario

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/tandem/model/units"
)

func readScenario(path string, root value) *Scenario {
	root.CheckVersion(Version)
	f := root.Fields("mode", "congestion", "link", "broker", "publishers", "subscribers", "switches", "faults", "expect", "name", "version")
	file := filepath.Base(path)
	s := &Scenario{
		Name:     f["name"].Text(strings.TrimSuffix(file, filepath.Ext(file))),
		Mode:     choose(f["mode"], Modes()...),
		Switches: []Switch{{Name: RootSwitch, Parent: -1}},
	}
	base := Place{Link: readLink(f["link"], Link{Queue: DefaultQueue}), Congestion: readCongestion(f["congestion"], Cubic)}
	for _, v := range f["switches"].List(MaxSwitches) {
		s.Switches = append(s.Switches, s.readSwitch(v, base.Link))
	}
	s.readBrokers(f["broker"], base)
	s.readGroups(f["publishers"], f["subscribers"], base)
	if root.Err() != nil {
		return nil
	}
	if expected := s.Expected(); expected == 0 {
		f["subscribers"].Fail("no filter matches any publisher's topic, such as %q, so there is nothing to measure", s.Publishers[0].Topic)
	} else if expected > MaxDeliveries {
		f["subscribers"].Fail("would get %d deliveries in all; the limit is %d, so send fewer messages", expected, MaxDeliveries)
	}
	s.readFaults(f["faults"])
	s.readObjectives(f["expect"])
	return s
}

// readBrokers reads a single broker, or the members of a cluster.
func (s *Scenario) readBrokers(v value, base Place) {
	var places []Place
	for _, item := range v.List(MaxBrokers) {
		f := item.Fields("link", "switch", "congestion", "count")
		places = append(places, slices.Repeat([]Place{s.readPlace(f, base)}, count(f["count"], 1, MaxBrokers))...)
	}
	if len(places) == 2 || len(places) > MaxBrokers {
		v.Fail("makes a cluster of %d; it takes from 3 to %d members, so that a majority outlives one", len(places), MaxBrokers)
	}
	s.Broker = base
	if len(places) > 0 {
		s.Broker, s.Followers = places[0], places[1:]
	}
}

// readLink returns base with the keys that v sets replaced.
func readLink(v value, base Link) Link {
	f := v.Fields("delay", "jitter", "loss", "loss-burst", "rate", "queue")
	// netem takes a second quantity after each of these. As one duration, "1s 200ms" would be their sum.
	for _, netem := range [][2]string{{"delay", "{delay: 100ms, jitter: 20ms}"}, {"jitter", "{jitter: 20ms}"}, {"loss", "{loss: 1%}"}} {
		if text := f[netem[0]].Text(""); units.IsSeveral(text) {
			f[netem[0]].Fail("%q is more than one quantity; write it like %s", text, netem[1])
		}
	}
	link := Link{
		Delay:         duration(f["delay"], base.Delay, MaxLinkDelay),
		Jitter:        duration(f["jitter"], base.Jitter, MaxLinkDelay),
		Loss:          quantity(f["loss"], units.ParsePercent, base.Loss, 0, MaxLoss, fmt.Sprintf("from 0%% to %g%%", MaxLoss*100)),
		LossBurst:     count(f["loss-burst"], base.LossBurst, MaxLossBurst),
		BitsPerSecond: quantity(f["rate"], units.ParseBitRate, base.BitsPerSecond, 0, MaxBitsPerSec, "at most 1000Gbit"),
		Queue:         count(f["queue"], base.Queue, MaxQueue),
	}
	if link.BitsPerSecond != 0 && link.BitsPerSecond < MinBitsPerSec {
		f["rate"].Fail("is too slow to connect over; it must be at least %dbit", MinBitsPerSec)
	}
	return link
}

var namePattern = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,31}$`)

func readName(v value, fallback string) string {
	name := v.Word(fallback)
	if !namePattern.MatchString(name) {
		v.Fail("%q is not a name; use up to 32 letters, digits, - and _, with a letter first", name)
	}
	return name
}

func (s *Scenario) readSwitch(v value, base Link) Switch {
	f := v.Fields("name", "parent", "link")
	name := readName(f["name"].Required("name: east"), RootSwitch)
	if slices.ContainsFunc(s.Switches, func(other Switch) bool { return other.Name == name }) {
		f["name"].Fail("there is already a switch named %q; choose another name", name)
	}
	return Switch{Name: name, Parent: chooseIndex(f["parent"], s.Switches), Link: readLink(f["link"], base)}
}

func (s *Scenario) readPlace(f map[string]value, base Place) Place {
	if f["switch"].Present() {
		base.Switch = chooseIndex(f["switch"], s.Switches)
	}
	base.Link, base.Congestion = readLink(f["link"], base.Link), readCongestion(f["congestion"], base.Congestion)
	return base
}

func readCongestion(v value, fallback Congestion) Congestion {
	if !v.Present() {
		return fallback
	}
	return choose(v, Cubic, BBR, Reno)
}
