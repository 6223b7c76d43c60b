// Package inspection checks what a broker tells its operators: the status, the list
// of topics, `why` and its health. A run knows its own truth, since it does all the
// publishing and reading, and plants at most one trouble for the answers to find.
//
// The whole status is judged against that truth. Every other answer comes from the
// same survey, and is judged against the whole status and its asker's permissions.
package inspection

import (
	"cmp"
	"errors"
	"math/rand/v2"

	"pgregory.net/rapid"

	"example.com/tandem/model/access"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/internal/reference"
	"example.com/tandem/props/suite"
)

// Suite is the suite called "status".
var Suite = suite.New(suite.Definition[plan]{Name: "status", Draw: draw, Check: plan.check, Run: runPlan})

// The promises to operators.
const (
	// Truthful says that an answer agrees with what has happened.
	Truthful = "status-truthful"
	// Discreet says that an answer shows its asker all that they may see, and no more.
	Discreet = "status-discreet"
	// Diagnosed says that `why` finds each cause that is there, and no other.
	Diagnosed = "why-diagnoses"
)

// The ticker and the troubles each have a topic to themselves.
const (
	tickerTopic = "ticker/beat"
	floodTopic  = "flood/gate"
)

var (
	topics  = []string{"prices/eur", "prices/usd", "news/sport", "logs.app.error", "$sys/load", "/root/dir"}
	filters = []topic.Filter{
		access.Everything, mqtt("#"), mqtt("prices/#"), mqtt("+/eur"), mqtt("$sys/#"), mqtt("flood/+"), mqtt("ticker/+"),
		amqp("logs.#"), prefix("news"), prefix("prices/u"),
	}
	// users are the first holders of rules, and the two stock ports are the rest.
	users = []string{"ann", "bob", ""}
)

const (
	pullHolder, xpubHolder, holders = 3, 4, 5
	// root may do everything.
	root = "root"
)

func mqtt(pattern string) topic.Filter { return topic.Filter{Pattern: pattern} }
func amqp(pattern string) topic.Filter { return topic.Filter{Dialect: topic.AMQP, Pattern: pattern} }
func prefix(pattern string) topic.Filter {
	return topic.Filter{Dialect: topic.Prefix, Pattern: pattern}
}

// plan is one run. Its numbers are positions in lists, modulo their lengths.
type plan struct {
	Seed    uint64           `json:"seed,omitempty"`
	Mode    message.Mode     `json:"mode,omitzero"`
	Cluster bool             `json:"cluster,omitempty"`
	NoDisk  bool             `json:"no_disk,omitempty"`
	Secured bool             `json:"secured,omitempty"`
	Rules   []reference.Rule `json:"rules,omitempty"`

	Clients []role `json:"clients,omitempty"`
	// Ticker has a publisher send all the time, so that there are rates.
	Ticker bool `json:"ticker,omitempty"`
	// Pushed is the topics of a stock PUSH socket's messages, and Prefix is a SUB socket's.
	Pushed  []uint  `json:"pushed,omitempty"`
	Prefix  *string `json:"prefix,omitempty"`
	DeadTap bool    `json:"dead_tap,omitempty"`

	Trouble   trouble    `json:"trouble,omitempty"`
	Questions []question `json:"questions,omitempty"`
	// Idle lets the base for rates expire before the last questions.
	Idle bool `json:"idle,omitempty"`
	// LongTopics ends the run with more topics than fit an answer.
	LongTopics bool `json:"long_topics,omitempty"`
	// Stored ends it with a retained value and a queue, and Fleet with many clients.
	Stored bool `json:"stored,omitempty"`
	Fleet  bool `json:"fleet,omitempty"`
}

type role struct {
	User uint `json:"user,omitempty"`
	// Published is the topics of its messages, and Subscriptions is lists of filters.
	Published     []uint   `json:"published,omitempty"`
	Subscriptions [][]uint `json:"subscriptions,omitempty"`
}

type question struct {
	// Asker is one of the clients. Each question is also put about the status, by
	// the broker's driver with that client's permissions.
	Asker uint `json:"asker,omitempty"`
	About uint `json:"about,omitempty"`
	// Filter is one of queries.
	Filter uint `json:"filter,omitempty"`
	// Limit is zero for the most that there can be.
	Limit uint8 `json:"limit,omitempty"`
}

type trouble uint8

// The first three troubles befall the first client. The others bring clients of their own.
const (
	noTrouble trouble = iota
	frozenClient
	crashedClient
	departedClient
	slowReader
	stalledReader
	slowSocket
	stalledSocket
	undialablePublisher
	troubles
)

func (p plan) check() error {
	const most = 32
	if !p.Mode.Valid() || p.Trouble >= troubles {
		return errors.New("the mode or the trouble is unknown")
	}
	err := suite.Within("the length of a list", max(len(p.Rules), len(p.Pushed), len(p.Clients)), most)
	for _, c := range p.Clients {
		err = cmp.Or(err, suite.Within("the length of a client's list", max(len(c.Published), len(c.Subscriptions)), most))
	}
	// The driver also asks for the whole status, and may have sixteen questions waiting.
	return cmp.Or(err, suite.Within("the number of questions", len(p.Questions), 15))
}

func draw(t *rapid.T) plan {
	p := plan{Seed: rapid.Uint64().Draw(t, "seed")}
	d := suite.Dice(rand.New(rand.NewPCG(p.Seed, rapid.Uint64().Draw(t, "dice"))).IntN)
	p.Mode, p.Cluster, p.NoDisk, p.Secured = message.Mode(d(3)), d.OneIn(6), d.OneIn(4), d.OneIn(2)
	if p.Secured {
		p.Rules = reference.DrawRules(d, 20, holders, len(filters))
	}
	for range 1 + d(3) {
		c := role{User: uint(d(len(users))), Published: d.Positions(d(6), len(topics))}
		for range d(3) {
			c.Subscriptions = append(c.Subscriptions, d.Positions(1+d(2), len(filters)))
		}
		p.Clients = append(p.Clients, c)
	}
	p.Ticker, p.DeadTap, p.Pushed = d.OneIn(2), d.OneIn(5), d.Positions(suite.Pick(d, 0, 0, 1, 4), len(topics))
	p.Prefix = suite.Pick(d, nil, nil, nil, new(""), new("prices"), new("ticker"))
	p.Trouble, p.Idle, p.LongTopics = trouble(d(int(troubles))), d.OneIn(12) && !p.Cluster, d.OneIn(150)
	for range 3 + d(5) {
		// The first queries are those that the troubles bear on.
		p.Questions = append(p.Questions, question{
			Asker: uint(d(8)), About: suite.Pick[uint](d, 0, 1, 2, 2, 2, 2, 3, 4, 4, 5), Filter: uint(d(suite.Pick(d, 3, len(queries), len(queries)))), Limit: uint8(d(4)),
		})
	}
	p.Stored, p.Fleet = d.OneIn(4), d.OneIn(40)
	return p
}
