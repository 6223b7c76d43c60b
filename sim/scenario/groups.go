package scenario

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/units"
	"example.com/tandem/model/wire"
)

type fields = map[string]value

var (
	groupKeys      = []string{"count", "host", "link", "switch", "congestion", "name", "urgency"}
	publisherKeys  = []string{"topic", "messages", "rate", "size", "start", "arrivals", "burst", "expiry", "never-wait", "retain", "confirm", "request", "timeout"}
	subscriberKeys = []string{"filter", "dialect", "overflow", "work", "queue-size", "stall", "group", "reply"}
)

// writtenGroup is a group with the keys that it was read from, for errors that show only between groups.
type writtenGroup struct {
	*Group
	value  value
	fields fields
}

func (s *Scenario) readGroups(publishers, subscribers value, base Place) {
	publishing, subscribing := groups(publishers, "publishers: [{topic: prices/eur}]"), groups(subscribers, "subscribers: [{filter: prices/#}]")
	s.Publishers, s.Subscribers = make([]Publisher, len(publishing)), make([]Subscriber, len(subscribing))
	var all []writtenGroup
	for i, v := range publishing {
		f := v.Fields(slices.Concat(publisherKeys, groupKeys)...)
		s.Publishers[i] = readPublisher(f, s.readGroup(f, base, "publisher"))
		all = append(all, writtenGroup{&s.Publishers[i].Group, v, f})
	}
	for i, v := range subscribing {
		f := v.Fields(slices.Concat(subscriberKeys, groupKeys)...)
		s.Subscribers[i] = readSubscriber(f, s.readGroup(f, base, "subscriber"))
		all = append(all, writtenGroup{&s.Subscribers[i].Group, v, f})
	}
	if publishers.Err() == nil {
		s.shareHosts(all, base)
	}
	if publishers.Err() == nil {
		s.checkNames(all)
		s.checkRequests(all)
	}
}

func groups(v value, example string) []value {
	items := v.Required(example).List(MaxGroups)
	if len(items) == 0 {
		v.Fail("is empty; add a group, as in %s", example)
	}
	return items
}

func (s *Scenario) readGroup(f fields, base Place, name string) Group {
	limits := fmt.Sprintf("from 0 to %d", message.MaxUrgency)
	g := Group{
		Place: s.readPlace(f, base), Name: readGroupName(f["name"], name), Count: count(f["count"], 1, MaxHosts),
		Urgency: message.Urgency(quantity(f["urgency"], units.ParseCount, 0, 0, int64(message.MaxUrgency), limits)),
	}
	if f["host"].Present() {
		g.Host = readGroupName(f["host"], name)
	}
	return g
}

func readGroupName(v value, fallback string) string {
	name := readName(v, fallback)
	if name == BrokerName {
		v.Fail("%q is the broker's name; choose another", name)
	}
	return name
}

// shareHosts gives the groups that name one host the place that they describe between them.
func (s *Scenario) shareHosts(all []writtenGroup, base Place) {
	places, counts, hosts := map[string]Place{}, map[string]int{}, 1+len(s.Followers)
	for _, g := range all {
		place, seen := places[g.Host]
		if g.Host == "" || !seen {
			place, counts[g.Host] = base, g.Count
			hosts += g.Count
		}
		if hosts > MaxHosts {
			g.value.Fail("makes %d hosts in all; the limit is %d", hosts, MaxHosts)
			return
		}
		if g.Count != counts[g.Host] {
			g.fields["count"].Fail("is %d, and an earlier group on host %q has %d; it is the number of such hosts, so give each group the same", g.Count, g.Host, counts[g.Host])
		}
		places[g.Host] = s.readPlace(g.fields, place)
	}
	for _, g := range all {
		if g.Host == "" {
			continue
		}
		g.Place = places[g.Host]
		if s.readPlace(g.fields, g.Place) != g.Place {
			g.fields["host"].Fail("a later group gives %q another link, switch or congestion; a host has one of each, so write it in one group", g.Host)
		}
	}
}

// checkNames finds a host that the file has given the name of a numbered one.
func (s *Scenario) checkNames(all []writtenGroup) {
	named := map[string]bool{}
	for _, host := range s.Hosts() {
		if named[host.Name] {
			i := slices.IndexFunc(all, func(g writtenGroup) bool {
				return g.Host != "" && (g.Host == host.Name || slices.Contains(host.Groups, g.Host))
			})
			all[max(i, 0)].fields["host"].Fail("two hosts would be named %q; choose another name", host.Name)
			return
		}
		named[host.Name] = true
	}
}

// checkRequests makes sure that each request has a responder, and that a topic's latency has one meaning.
func (s *Scenario) checkRequests(all []writtenGroup) {
	requested := map[string]bool{}
	for i, p := range s.Publishers {
		request := p.Call == Request
		if earlier, seen := requested[p.Topic]; seen && earlier != request {
			all[i].fields["topic"].Fail("%q has both requests and other messages; give the requests a topic of their own", p.Topic)
		}
		requested[p.Topic] = request
		if request && !slices.ContainsFunc(s.Subscribers, func(sub Subscriber) bool { return sub.Replies && sub.Matches(p.Topic) }) {
			all[i].fields["request"].Fail("nobody replies on %q; give a subscriber of it the size of its replies, as in reply: 256B", p.Topic)
		}
	}
	for i, sub := range s.Subscribers {
		if sub.Replies && !slices.ContainsFunc(s.Publishers, func(p Publisher) bool { return p.Call == Request && sub.Matches(p.Topic) }) {
			all[len(s.Publishers)+i].fields["reply"].Fail("its filter matches no topic with requests; give a publisher request: true")
		}
	}
}

func readPublisher(f fields, group Group) Publisher {
	p := Publisher{
		Group:     group,
		Topic:     f["topic"].Required("topic: prices/eur").Text(""),
		Messages:  count(f["messages"], DefaultMessages, MaxMessages),
		PerSecond: quantity(f["rate"], units.ParseMessageRate, 0, 0, units.MaxMessageRate, "at most 1G/s"),
		Poisson:   f["arrivals"].Choice("even", "poisson") == "poisson",
		Burst:     count(f["burst"], 1, MaxMessages),
		Start:     duration(f["start"], 0, MaxDuration),
		Expiry:    positiveDuration(f["expiry"], 0),
		NeverWait: truth(f["never-wait"]),
		Retain:    truth(f["retain"]),
	}
	p.SizeBytes, p.MostBytes = readSizes(f["size"])
	if err := topic.DefaultLimits().CheckTopic(p.Topic); err != nil {
		f["topic"].Fail("%v", err)
	}
	switch {
	case p.PerSecond == 0 && (p.Poisson || p.Burst > 1):
		f["rate"].Fail("is needed for arrivals and bursts, since flat out all messages are due at once; write it like rate: 100/s")
	case p.PerSecond > 0 && float64(p.Messages)/p.PerSecond > MaxDuration.Seconds():
		f["rate"].Fail("would take longer than the limit of %v; send faster, or fewer messages", MaxDuration)
	}
	p.readCall(f)
	return p
}

func (p *Publisher) readCall(f fields) {
	refuse := func(key string, set bool, reason string) {
		if set {
			f[key].Fail("%s; remove it", reason)
		}
	}
	confirmed := truth(f["confirm"]) || p.Retain
	switch {
	case truth(f["request"]):
		refuse("request", confirmed, "a request is neither confirmed nor retained")
		refuse("expiry", p.Expiry > 0, "a request expires at its timeout")
		p.Call, p.Expiry = Request, positiveDuration(f["timeout"], DefaultTimeout)
	case confirmed:
		refuse("urgency", p.Urgency > 0, "a confirmed or retained message has no urgency")
		refuse("never-wait", p.NeverWait, "a confirmed or retained message waits for the broker")
		p.Call = Confirm
	}
	refuse("timeout", p.Call != Request && f["timeout"].Present(), "only a request has a timeout, and other messages have an expiry")
}

var rangePattern = regexp.MustCompile(`^(\d.*?)\s*(?:\.{2,3}|\s+to\s+|[-–—])\s*(\d.*)$`)

// readSizes reads a size, or a range of sizes as text, as a list or as a mapping.
func readSizes(v value) (least, most int) {
	switch items := v.List(2); {
	case v.IsMapping():
		f := v.Fields("min", "max")
		least, most = size(f["min"].Required("min: 100B"), 0), size(f["max"].Required("max: 2kB"), 0)
	case len(items) == 2:
		least, most = size(items[0], 0), size(items[1], 0)
	default:
		end := func(i int) int {
			return int(quantity(v, func(text string) (int64, error) { return parseRangeEnd(text, i) }, DefaultSizeBytes, 0, MaxSizeBytes, sizeLimits))
		}
		least, most = end(0), end(1)
	}
	if least > most {
		v.Fail("goes from %d bytes down to %d; write the smaller size first", least, most)
	}
	return least, most
}

// parseRangeEnd returns the first or the second size of a range, or a lone size as both.
func parseRangeEnd(text string, end int) (int64, error) {
	size, err := units.ParseSize(text)
	ends := rangePattern.FindStringSubmatch(text)
	if err == nil || ends == nil {
		return size, err
	}
	if _, err := units.ParseCount(ends[1]); err == nil && ends[1] != "0" && ends[2][len(ends[2])-1] > '9' {
		return 0, fmt.Errorf("%q has a unit on one end only; write it like 100B..2kB", text)
	}
	return units.ParseSize(ends[1+end])
}

func readSubscriber(f fields, group Group) Subscriber {
	sub := Subscriber{
		Group:    group,
		Overflow: choose(f["overflow"], message.Block, message.Drop, message.Latest),
		Work:     duration(f["work"], 0, time.Minute),
		Stall:    quantity(f["stall"], units.ParseDuration, client.DefaultStall, time.Millisecond, time.Hour, "from 1ms to 1h"),
		Share:    f["group"].Text(""),
		Replies:  f["reply"].Present(), ReplyBytes: size(f["reply"], 0),
	}
	terms := wire.DefaultTerms()
	limits := fmt.Sprintf("from 1B to %dMiB", terms.QueueBytes>>20)
	sub.QueueBytes = int(quantity(f["queue-size"], units.ParseSize, client.DefaultQueueBytes, 1, int64(terms.QueueBytes), limits))
	dialect := choose(f["dialect"], topic.MQTT, topic.AMQP, topic.Prefix)
	for _, item := range f["filter"].Required("filter: prices/#").List(MaxFilters) {
		sub.Filters = append(sub.Filters, readFilter(item, dialect))
	}
	if len(sub.Filters) == 0 {
		f["filter"].Fail("has no value; one that begins with # needs quotes, as in \"#\"")
	}
	spec := wire.Spec{Filters: sub.Filters, Overflow: sub.Overflow, QueueBytes: sub.QueueBytes, Stall: sub.Stall, Group: sub.Share}
	if err := spec.Check(terms); err != nil && sub.Share != "" {
		f["group"].Fail("%v", err)
	} else if err != nil {
		f["filter"].Fail("%v", err)
	}
	if sub.Urgency > 0 && !sub.Replies {
		f["urgency"].Fail("is that of a subscriber's replies, and this one makes none; give it to the publisher")
	}
	return sub
}

func readFilter(v value, dialect topic.Dialect) topic.Filter {
	filter := topic.Filter{Dialect: dialect, Pattern: v.Text("")}
	if err := topic.DefaultLimits().CheckFilter(filter); err != nil {
		v.Fail("%v", err)
	}
	return filter
}
