package amqp

import (
	"cmp"
	"slices"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

const (
	declareExchange deploy.Action = "declare-exchange"
	deleteExchange  deploy.Action = "delete-exchange"
	bindExchange    deploy.Action = "bind-exchange"
	declareQueue    deploy.Action = "declare-queue"
	inspectQueue    deploy.Action = "inspect-queue" // A passive declare.
	deleteQueue     deploy.Action = "delete-queue"
	purgeQueue      deploy.Action = "purge-queue"
	bindQueue       deploy.Action = "bind-queue"
	unbind          deploy.Action = "unbind"
	publish         deploy.Action = "publish"
	publishNative   deploy.Action = "publish-native"
	consume         deploy.Action = "consume"
	cancel          deploy.Action = "cancel"
	get             deploy.Action = "get"
	setPrefetch     deploy.Action = "qos"
	ack             deploy.Action = "ack"
	nack            deploy.Action = "nack"
	reject          deploy.Action = "reject"
	recoverAll      deploy.Action = "recover"
	commit          deploy.Action = "commit"
	rollBack        deploy.Action = "rollback"
	changeMode      deploy.Action = "change-mode"
	closeChannel    deploy.Action = "close-channel"
	closeConnection deploy.Action = "close-connection"
	drop            deploy.Action = "drop" // The client's socket is closed with no farewell.
	wait            deploy.Action = "wait" // Time passes until the next thing expires.
)

var (
	topologySteps = []deploy.Action{declareExchange, deleteExchange, bindExchange, declareQueue, declareQueue, deleteQueue, bindQueue, bindQueue, unbind, unbind}
	consumerSteps = []deploy.Action{consume, consume, consume, cancel, get, get, setPrefetch, ack, ack, ack, nack, nack, nack, reject, reject, commit, commit}
	otherSteps    = []deploy.Action{
		publishNative, publishNative, inspectQueue, purgeQueue, recoverAll, rollBack, rollBack, changeMode, closeChannel, closeConnection, drop, deploy.Reset, wait, wait,
	}
	restarts = []deploy.Action{deploy.Crash, deploy.PowerOff, deploy.Shutdown}
)

// What a step's positions stand for. Some keys are the names of queues, for the default exchange.
var (
	kinds    = []string{"direct", "topic", "fanout", "headers"}
	builtIns = []string{"", "amq.topic", "amq.direct", "amq.fanout", "amq.match"}
	keys     = []string{"q0", "q1", "a", "a.b", "q2", "a.b.c", "b.b", "a..c", ""}
	patterns = []string{"#", "q0", "q1", "a", "a.b", "*", "a.*", "a.#", "#.b", "*.*.c", "#.b.#", "#.*.#.c", ""}
	headers  = []codec.Table{
		nil,
		{{Name: "colour", Value: "red"}},
		{{Name: "colour", Value: "blue"}, {Name: "x-shape", Value: "round"}},
		{{Name: "colour", Value: "red"}, {Name: "size", Value: int32(3)}},
		{{Name: "size", Value: "3"}},
	}
	headerPatterns = []codec.Table{
		nil,
		{{Name: "colour", Value: "red"}},
		{{Name: "size", Value: int64(3)}, {Name: "x-match", Value: "all"}, {Name: "colour", Value: "red"}},
		{{Name: "x-match", Value: "any"}, {Name: "colour", Value: "blue"}, {Name: "size", Value: int8(3)}},
		{{Name: "x-match", Value: "any"}},
		{{Name: "colour"}, {Name: "x-shape", Value: "square"}},
		{{Name: "x-match", Value: "any-with-x"}, {Name: "x-shape", Value: "round"}},
	}
	overflows = []string{"", "drop-head", "reject-publish", "reject-publish-dlx"}
	sizes     = []int{0, 100, codec.MinFrameBytes - codec.Overhead, 9000}
)

const (
	// Each connection has two channels, and the last may be in another virtual host.
	scriptConnections, scriptChannels = 3, 6
	// textHeaders is how many of the first headers hold only strings, as a native client's do.
	textHeaders = 3
)

// scriptPlan is a script. Its exchanges and queues are declared before its steps.
type scriptPlan struct {
	Exchanges []exchangePlan `json:"exchanges,omitempty"`
	Queues    []queuePlan    `json:"queues,omitempty"`
	// Modes is what each channel is opened as.
	Modes     []channelMode `json:"modes,omitempty"`
	OtherHost bool          `json:"other_host,omitempty"`
	Steps     []step        `json:"steps,omitempty"`
}

type channelMode uint

const (
	plain channelMode = iota
	confirming
	transactional
	channelModes
)

type exchangePlan struct {
	Kind       uint `json:"kind,omitempty"`
	Transient  bool `json:"transient,omitempty"`
	AutoDelete bool `json:"auto_delete,omitempty"`
	Internal   bool `json:"internal,omitempty"`
	// Alternate is one more than an exchange's position, or zero for none.
	Alternate uint `json:"alternate,omitempty"`
}

type queuePlan struct {
	Transient    bool `json:"transient,omitempty"`
	Exclusive    bool `json:"exclusive,omitempty"`
	AutoDelete   bool `json:"auto_delete,omitempty"`
	Unnamed      bool `json:"unnamed,omitempty"`
	SingleActive bool `json:"single_active,omitempty"`
	// TTL and Expires are in seconds.
	TTL         uint8 `json:"ttl,omitempty"`
	Expires     uint8 `json:"expires,omitempty"`
	MaxLength   uint8 `json:"max_length,omitempty"`
	Overflow    uint  `json:"overflow,omitempty"`
	MaxPriority uint8 `json:"max_priority,omitempty"`
	// DeadExchange and DeadKey are one more than a position, or zero for none.
	DeadExchange uint `json:"dead_exchange,omitempty"`
	DeadKey      uint `json:"dead_key,omitempty"`
}

// step is one thing that a client does. Its numbers are positions in lists, modulo their lengths.
type step struct {
	Do       deploy.Action `json:"do"`
	Channel  uint          `json:"channel,omitempty"`
	Queue    uint          `json:"queue,omitempty"`
	Exchange uint          `json:"exchange,omitempty"`
	Key      uint          `json:"key,omitempty"`
	Headers  uint          `json:"headers,omitempty"`
	// Number is a prefetch, or the position of a delivery, a consumer, a binding or a second exchange.
	Number uint `json:"number,omitempty"`
	// Careless has the step take no heed of what exists, so that it may well be refused.
	Careless bool `json:"careless,omitempty"`

	NoWait    bool `json:"no_wait,omitempty"`
	Multiple  bool `json:"multiple,omitempty"`
	Requeue   bool `json:"requeue,omitempty"`
	NoAck     bool `json:"no_ack,omitempty"`
	Exclusive bool `json:"exclusive,omitempty"`
	Global    bool `json:"global,omitempty"`
	IfUnused  bool `json:"if_unused,omitempty"`
	IfEmpty   bool `json:"if_empty,omitempty"`

	Messages []messagePlan `json:"messages,omitempty"`
	// Unconfirmed makes a native client's publishes plain ones.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

type messagePlan struct {
	Key       uint   `json:"key,omitempty"`
	Headers   uint   `json:"headers,omitempty"`
	CC        []uint `json:"cc,omitempty"`
	BCC       []uint `json:"bcc,omitempty"`
	Size      uint   `json:"size,omitempty"`
	Priority  uint8  `json:"priority,omitempty"`
	TTL       uint8  `json:"ttl,omitempty"`
	Transient bool   `json:"transient,omitempty"`
	Mandatory bool   `json:"mandatory,omitempty"`
	Rich      bool   `json:"rich,omitempty"`
}

func (p *scriptPlan) check() error {
	const mostSeconds, mostKeys = 5, 4
	err := suite.Within("the length of a list", max(len(p.Exchanges), len(p.Queues), len(p.Steps)), longestList)
	for _, q := range p.Queues {
		err = cmp.Or(err, suite.Within("a queue's time", int(max(q.TTL, q.Expires)), mostSeconds), suite.Within("max_priority", int(q.MaxPriority), 9))
	}
	for _, s := range p.Steps {
		err = cmp.Or(err, suite.Known(s.Do, topologySteps, consumerSteps, otherSteps, restarts, []deploy.Action{publish}), suite.Within("a burst", len(s.Messages), longestList))
		for _, m := range s.Messages {
			err = cmp.Or(err, suite.Within("ttl", int(m.TTL), mostSeconds), suite.Within("priority", int(m.Priority), 9), suite.Within("cc", len(m.CC)+len(m.BCC), mostKeys))
		}
	}
	return err
}

// drawScript turns on some features, so that each is met both alone and beside others.
func drawScript(d suite.Dice) *scriptPlan {
	p := &scriptPlan{OtherHost: d.OneIn(6)}
	timed, dying, bounded, fleeting := d.OneIn(3), d.OneIn(2), d.OneIn(3), d.OneIn(3)
	routing := d.OneIn(3)
	exchanges := d(4)
	if routing {
		exchanges = 2 + d(3)
	}
	for range exchanges {
		x := exchangePlan{Kind: uint(d(len(kinds))), Transient: fleeting && d.OneIn(3), AutoDelete: fleeting && d.OneIn(3), Internal: d.OneIn(12)}
		x.Alternate = optional(d, d.OneIn(3), 6)
		p.Exchanges = append(p.Exchanges, x)
	}
	for range 1 + d(4) {
		q := queuePlan{SingleActive: d.OneIn(6), DeadExchange: optional(d, dying && !d.OneIn(4), 5), DeadKey: optional(d, d.OneIn(2), 5)}
		if fleeting {
			q.Transient, q.Exclusive, q.AutoDelete, q.Unnamed = d.OneIn(3), d.OneIn(4), d.OneIn(3), d.OneIn(8)
		}
		if timed {
			q.TTL, q.Expires = suite.Pick[uint8](d, 0, 1, 2), suite.Pick[uint8](d, 0, 0, 0, 0, 3)
		}
		switch {
		case bounded && d.OneIn(2):
			q.MaxLength, q.Overflow = uint8(1+d(3)), uint(d(len(overflows)))
		case d.OneIn(4):
			q.MaxPriority = suite.Pick[uint8](d, 2, 9)
		}
		p.Queues = append(p.Queues, q)
	}
	for range scriptChannels {
		p.Modes = append(p.Modes, suite.Pick(d, plain, confirming, confirming, transactional))
	}
	channels, restarting := suite.Pick(d, 1, 2, 4, scriptChannels), d.OneIn(3)
	for range 2 + d(7) + 2*len(p.Exchanges) {
		p.Steps = append(p.Steps, drawStep(d, suite.Pick(d, bindQueue, bindQueue, bindQueue, bindExchange, setPrefetch), channels, timed))
	}
	for range 10 + d(40) {
		do := suite.Pick(d, suite.Pick(d, []deploy.Action{publish}, []deploy.Action{publish}, consumerSteps, consumerSteps, consumerSteps, topologySteps, otherSteps)...)
		if restarting && d.OneIn(25) {
			do = suite.Pick(d, restarts...)
		}
		p.Steps = append(p.Steps, drawStep(d, do, channels, timed))
	}
	if routing {
		// The plan's own exchanges come after two of the built-in ones.
		for i := range p.Steps {
			p.Steps[i].Exchange = 2 + uint(d(len(p.Exchanges)))
			if p.Steps[i].Do == bindExchange {
				p.Steps[i].Number = 1 + uint(d(1+len(p.Exchanges)))
			}
		}
	}
	return p
}

func optional(d suite.Dice, present bool, choices int) uint {
	if !present {
		return 0
	}
	return 1 + uint(d(choices))
}

func drawStep(d suite.Dice, do deploy.Action, channels int, timed bool) step {
	s := step{
		Do: do, Channel: uint(d(channels)), Queue: uint(d(12)), Exchange: uint(d(suite.Pick(d, 3, 12))), Key: uint(d(suite.Pick(d, 3, len(patterns)))),
		Headers: uint(d(len(headerPatterns))), Number: uint(d(suite.Pick(d, 4, 12))), Careless: d.OneIn(14), NoWait: d.OneIn(8),
		Multiple: d.OneIn(3), Requeue: d.OneIn(2), NoAck: d.OneIn(6), Exclusive: d.OneIn(10), Global: d.OneIn(3), IfUnused: d.OneIn(4), IfEmpty: d.OneIn(4),
	}
	if !slices.Contains([]deploy.Action{publish, publishNative}, do) {
		return s
	}
	s.Unconfirmed = d.OneIn(2)
	for range suite.Pick(d, 1, 1, 3, 8) {
		m := messagePlan{
			Key: uint(d(suite.Pick(d, 2, len(keys)))), Headers: uint(d(len(headers))), Size: suite.Pick[uint](d, 0, 0, 0, 0, 1, 1, 2, 3),
			CC: d.Positions(suite.Pick(d, 0, 0, 0, 0, 2), len(keys)), BCC: d.Positions(suite.Pick(d, 0, 0, 0, 0, 1), len(keys)),
			Priority: suite.Pick[uint8](d, 0, 0, 1, 2, 5), Transient: d.OneIn(4), Mandatory: d.OneIn(2), Rich: d.OneIn(5),
		}
		if timed && d.OneIn(4) {
			m.TTL = uint8(1 + d(2))
		}
		s.Messages = append(s.Messages, m)
	}
	return s
}
