package live

import (
	"cmp"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Marks are the topics that every client, or the broker, marks.
type Marks struct {
	Urgent []Urgent `json:"urgent,omitempty"`
	// NeverWait is set in the clients, and BrokerNeverWait in the broker.
	NeverWait       []Filter `json:"never_wait,omitempty"`
	BrokerNeverWait []Filter `json:"broker_never_wait,omitempty"`
}

// Urgent is a client.Urgent in a plan.
type Urgent struct {
	Filter  Filter          `json:"filter"`
	Urgency message.Urgency `json:"urgency"`
}

func (m Marks) check() error {
	config := deploy.DefaultConfig()
	config.Client.Brokers = []string{"any"}
	m.apply(&config)
	return cmp.Or(config.Client.Check(), config.Server.Live.Check())
}

func (m Marks) apply(config *deploy.Config) {
	for _, urgent := range m.Urgent {
		config.Client.Urgent = append(config.Client.Urgent, client.Urgent{Filter: topic.Filter(urgent.Filter), Urgency: urgent.Urgency})
	}
	config.Client.NeverWait, config.Server.Live.NeverWait = topicFilters(m.NeverWait), topicFilters(m.BrokerNeverWait)
}

// lanes returns how many queues' worth one subscription may hold at one place.
func (m Marks) lanes() int {
	return (1 + len(m.Urgent)) * (1 + min(1, len(m.NeverWait)+len(m.BrokerNeverWait)))
}

// addRealTime gives a plan some of marks, deadlines and groups, and perhaps a client that knows none.
func (d *drawer) addRealTime(plan *Plan) {
	for range suite.Pick(d.below, 0, 1, 1, 3) {
		plan.Marks.Urgent = append(plan.Marks.Urgent, Urgent{suite.Pick(d.below, filters[1:]...), message.Urgency(1 + d.below(int(message.MaxUrgency)))})
	}
	if d.oneIn(3) {
		plan.Marks.NeverWait = []Filter{suite.Pick(d.below, filters...)}
	}
	if d.oneIn(5) {
		plan.Marks.BrokerNeverWait = []Filter{suite.Pick(d.below, filters...)}
	}
	if d.oneIn(4) {
		plan.Old = []int{1 + d.below(d.clients)}
	}
	expiries, groups := d.oneIn(2), d.oneIn(2)
	for i := range plan.Steps {
		switch s := &plan.Steps[i]; {
		case s.Do == Publish:
			s.Try = d.oneIn(8)
			if expiries && d.oneIn(2) {
				s.Expiry = d.below.UpTo(5*suite.Millisecond, 500*suite.Millisecond, 4*suite.Second, 30*suite.Second)
			}
		case s.Do == Subscribe && groups && !d.oneIn(4) && s.Overflow != message.Latest && !slices.Contains(plan.Old, s.Node):
			s.Group = suite.Pick(d.below, "g", "g", "g", "h")
		}
	}
}

// makeOld has a client's settings be those of one that knows nothing of real time.
func makeOld(config *client.Config) {
	config.Lacks, config.Urgent, config.NeverWait = wire.KnowsRealTime|wire.KnowsRetained|wire.KnowsManyTopics, nil, nil
}

// noteMarks records the marks on a message's topic.
func (a *app) noteMarks(record *history.Publish) {
	config := &a.run.Config
	record.NeverWaits = topic.AnyMatches(config.Server.Live.NeverWait, record.Topic)
	if !a.record.Old {
		record.Urgency = config.Client.UrgencyOf(record.Topic)
		record.NeverWaits = record.NeverWaits || topic.AnyMatches(config.Client.NeverWait, record.Topic)
	}
}

// truePublisher undoes the name under which an old client is given a publisher's urgent messages.
func (r *run) truePublisher(id *message.PeerID) {
	for _, a := range r.apps {
		for urgency := range message.MaxUrgency + 1 {
			if stream := (flow.Stream{StreamKey: flow.StreamKey{Publisher: a.record.ID}, Urgency: urgency}); stream.Origin() == *id {
				*id = a.record.ID
			}
		}
	}
}
