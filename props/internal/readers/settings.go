package readers

import (
	"errors"
	"fmt"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/message"
	"example.com/tandem/model/server"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// setting is a number with a range. A refusal of it must have its words.
type setting struct {
	words       string
	set         func(int64)
	least, most int64
}

// unbounded stands for the most of a setting that has none.
const unbounded = -1

func ranged[T ~int | ~int64 | ~uint8](words string, field *T, least, most int64) setting {
	return setting{words, func(value int64) { *field = T(value) }, least, most}
}

const (
	millisecond = int64(time.Millisecond)
	hour        = int64(time.Hour)
	gibibyte    = 1 << 30
)

func trySettings(t *trial) {
	pick(t, (*trial).brokerSettings, (*trial).brokerSettings, (*trial).brokerSettings, (*trial).memberSettings, (*trial).clientSettings, (*trial).subscriptionSettings, (*trial).queueSettings)(t)
}

// atAnEnd puts one setting at an end of its range, or just beyond, and judges the verdict.
func (t *trial) atAnEnd(check func() error, settings ...setting) {
	s, beyond := pick(t, settings...), int64(t.Dice(2))
	value := s.least - beyond
	if s.most != unbounded && t.OneIn(2) {
		value = s.most + beyond
	}
	s.set(value)
	if err := check(); beyond == 0 {
		t.require(err == nil, "%d is refused for %s: %v", value, s.words, err)
	} else {
		t.refused(err, s.words, fmt.Sprint(value))
		t.require(errors.Is(err, message.ErrInvalid) || errors.Is(err, message.ErrLimit), "%q is of no known kind", err)
	}
}

func checkServer(config *server.Config) func() error {
	return func() error {
		_, err := server.New(*config)
		return err
	}
}

func (t *trial) brokerSettings() {
	config := server.DefaultConfig()
	live, terms, stock := &config.Live, &config.Live.Terms, &config.Stock
	t.atAnEnd(checkServer(&config),
		ranged("heartbeat", &terms.Heartbeat, millisecond, unbounded), ranged("lease", &terms.Lease, 2*int64(terms.Heartbeat), 24*hour),
		ranged("reach", &terms.Reach, millisecond, 24*hour), ranged("resume", &terms.Resume, millisecond, 24*hour),
		ranged("payload bytes", &terms.PayloadBytes, 1, gibibyte), ranged("topic bytes", &terms.TopicBytes, 1, 65535),
		ranged("levels", &terms.Levels, 1, 65535), ranged("topics per client", &terms.Topics, 1, gibibyte),
		ranged("subscriptions per client", &terms.Subscriptions, 1, gibibyte), ranged("filters per client", &terms.Filters, 1, gibibyte),
		ranged("queue bytes", &terms.QueueBytes, 1, gibibyte),
		ranged("mode", &live.Mode, 0, int64(message.Overlay)), ranged("grace", &live.Grace, 0, hour), ranged("clients", &live.Clients, 1, unbounded),
		ranged("members per filter", &live.MembersPerFilter, 1, unbounded), ranged("uplink", &live.UplinkBytes, 1, unbounded), ranged("marks", &live.Marks, 1, unbounded),
		ranged("overflow", &stock.Overflow, 0, int64(message.Drop)), ranged("queue", &stock.QueueBytes, 1, gibibyte), ranged("stall", &stock.Stall, millisecond, hour))

	config = server.DefaultConfig()
	live.Access = &access.Policy{Others: access.Grant{Admin: access.Scope{Allow: []topic.Filter{mqtt("a#")}}}}
	t.refused(checkServer(&config)(), "permissions", "a#")
}

func (t *trial) memberSettings() {
	config, member := server.DefaultConfig(), cluster.DefaultConfig()
	member.Name, member.Members = "a", []cluster.Member{{Name: "a", Address: "tcp://a:1"}, {Name: "b", Address: "tcp://b:1"}}
	config.Disk, config.Cluster = true, &member
	check := checkServer(&config)
	switch t.Dice(8) {
	case 0:
		config.Disk = false
		t.refused(check(), "data directory", "a member with no disk")
	case 1:
		member.Name = "c"
		t.refused(check(), "not among the members", member.Name)
	case 2:
		member.Members[1].Name = pick(t, "a", "", "b c")
		t.refused(check(), "name", member.Members[1].Name)
	case 3:
		member.Members[1].Address = pick(t, "", "tcp://a:1")
		t.require(errors.Is(check(), message.ErrInvalid), "a second member may be at %q", member.Members[1].Address)
	default:
		t.atAnEnd(check, ranged("election", &member.Election, 10*millisecond, int64(time.Minute)), ranged("page", &member.PageBytes, 1, unbounded),
			ranged("log", &member.RetainBytes, 1, int64(member.HoldBytes)))
	}
}

func (t *trial) clientSettings() {
	config := client.DefaultConfig("tcp://a:1")
	check := func() error {
		_, err := client.New(config)
		return err
	}
	t.atAnEnd(check, ranged("redial", &config.Redial, millisecond, unbounded), ranged("batch", &config.BatchBytes, 1, 256<<10),
		ranged("uplink", &config.UplinkBytes, 2, unbounded), ranged("marks", &config.Marks, 1, unbounded),
		ranged("streams", &config.Streams, 1, unbounded), ranged("relaying", &config.RelayBytes, 1, unbounded))
	config = client.DefaultConfig()
	t.refused(check(), "no broker", "")
}

func (t *trial) subscriptionSettings() {
	terms, spec := wire.DefaultTerms(), wire.Spec{Filters: []topic.Filter{t.validFilter()}, QueueBytes: 1, Stall: time.Second}
	valid := spec
	t.atAnEnd(func() error { return spec.Check(terms) }, ranged("overflow", &spec.Overflow, 0, int64(message.Latest)),
		ranged("queue", &spec.QueueBytes, 1, int64(terms.QueueBytes)), ranged("stall", &spec.Stall, millisecond, 24*hour))
	var fault error
	switch t.Dice(3) {
	case 0:
		valid.Filters, fault = nil, message.ErrInvalid
	case 1:
		valid.Filters, fault = append(valid.Filters, mqtt("#/a")), message.ErrInvalid
	default:
		valid.Filters = t.filtersOf(512<<10, &fault)
	}
	t.require(errors.Is(valid.Check(terms), fault), "%d filters give %v, not %v", len(valid.Filters), valid.Check(terms), fault)
}
