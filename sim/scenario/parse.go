package scenario

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/units"
)

func readScenario(path string, root value) *Scenario {
	root.CheckVersion(Version)
	f := root.Fields("mode", "congestion", "link", "broker", "publishers", "subscribers", "switches", "faults", "name", "version")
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
	s.Broker = s.readPlace(f["broker"].Fields("link", "switch", "congestion"), base)

	hosts := 1
	grow := func(v value, count int) {
		hosts += count
		if hosts > MaxHosts {
			v.Fail("makes %d hosts in all; the limit is %d", hosts, MaxHosts)
		}
	}
	for i, v := range groups(f["publishers"], "publishers: [{topic: prices/eur}]") {
		s.Publishers = append(s.Publishers, s.readPublisher(v, base))
		grow(v, s.Publishers[i].Count)
	}
	for i, v := range groups(f["subscribers"], "subscribers: [{filter: prices/#}]") {
		s.Subscribers = append(s.Subscribers, s.readSubscriber(v, base))
		grow(v, s.Subscribers[i].Count)
	}
	if root.Err() != nil {
		return nil
	}
	if expected := s.Expected(); expected == 0 {
		f["subscribers"].Fail("no filter matches any publisher's topic, such as %q, so there is nothing to measure", s.Publishers[0].Topic)
	} else if expected > MaxDeliveries {
		f["subscribers"].Fail("would get %d deliveries in all; the limit is %d, so send fewer messages", expected, MaxDeliveries)
	}
	s.readFaults(f["faults"])
	return s
}

func groups(v value, example string) []value {
	items := v.Required(example).List(MaxGroups)
	if len(items) == 0 {
		v.Fail("is empty; add a group, as in %s", example)
	}
	return items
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

func readGroupName(v value, fallback string) string {
	name := readName(v, fallback)
	if name == BrokerName {
		v.Fail("%q is the broker's name; choose another", name)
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
	return Place{
		Switch:     chooseIndex(f["switch"], s.Switches),
		Link:       readLink(f["link"], base.Link),
		Congestion: readCongestion(f["congestion"], base.Congestion),
	}
}

func readCongestion(v value, fallback Congestion) Congestion {
	if !v.Present() {
		return fallback
	}
	return choose(v, Cubic, BBR, Reno)
}

func (s *Scenario) readPublisher(v value, base Place) Publisher {
	f := v.Fields("topic", "count", "messages", "rate", "size", "start", "link", "switch", "congestion", "name")
	p := Publisher{
		Place:     s.readPlace(f, base),
		Name:      readGroupName(f["name"], "publisher"),
		Count:     count(f["count"], 1, MaxHosts),
		Topic:     f["topic"].Required("topic: prices/eur").Text(""),
		Messages:  count(f["messages"], DefaultMessages, MaxMessages),
		PerSecond: quantity(f["rate"], units.ParseMessageRate, 0, 0, units.MaxMessageRate, "at most 1G/s"),
		SizeBytes: int(quantity(f["size"], units.ParseSize, DefaultSizeBytes, 0, MaxSizeBytes, "at most 16MiB")),
		Start:     duration(f["start"], 0, MaxDuration),
	}
	if err := topic.DefaultLimits().CheckTopic(p.Topic); err != nil {
		f["topic"].Fail("%v", err)
	}
	if p.PerSecond > 0 && float64(p.Messages)/p.PerSecond > MaxDuration.Seconds() {
		f["rate"].Fail("would take longer than the limit of %v; send faster, or fewer messages", MaxDuration)
	}
	return p
}

func (s *Scenario) readSubscriber(v value, base Place) Subscriber {
	f := v.Fields("filter", "count", "dialect", "overflow", "work", "link", "switch", "congestion", "name")
	sub := Subscriber{
		Place:    s.readPlace(f, base),
		Name:     readGroupName(f["name"], "subscriber"),
		Count:    count(f["count"], 1, MaxHosts),
		Overflow: choose(f["overflow"], message.Block, message.Drop, message.Latest),
		Work:     duration(f["work"], 0, time.Minute),
	}
	dialect := choose(f["dialect"], topic.MQTT, topic.AMQP, topic.Prefix)
	for _, item := range f["filter"].Required("filter: prices/#").List(MaxFilters) {
		filter := topic.Filter{Dialect: dialect, Pattern: item.Text("")}
		if err := topic.DefaultLimits().CheckFilter(filter); err != nil {
			item.Fail("%v", err)
		}
		sub.Filters = append(sub.Filters, filter)
	}
	if len(sub.Filters) == 0 {
		f["filter"].Fail("has no value; one that begins with # needs quotes, as in \"#\"")
	}
	return sub
}
