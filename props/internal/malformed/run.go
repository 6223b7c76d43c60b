package malformed

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/raw"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

const (
	lease = 2 * time.Second
	// calm is long enough for whatever has been sent to be answered.
	calm = 200 * time.Millisecond

	bystandersTopic = "bystanders"
	publishersPort  = 6000
	// A guest may use the topics that begin with x or y. Subscribers watch those with x.
	root, guest = "root", "guest"
)

type run struct {
	plan
	*deploy.Deployment
	trial  *suite.Trial
	broker *deploy.Broker

	publisher, subscriber *deploy.Client
	published, received   int
	// topics is those of the offenders' messages that have arrived.
	topics []string
	// warned is the addresses about which the broker has logged a warning.
	warned []string
}

func runPlan(p plan, trial *suite.Trial) *guarantee.Violation {
	r := &run{plan: p, trial: trial}
	r.Deployment = trial.Deploy(r.deployment())
	serves := func(b *deploy.Broker) bool { return b.Server.Serving() }
	r.require(r.RunUntil(10*lease, func() bool { return slices.ContainsFunc(r.Brokers, serves) }), guarantee.Recovers, "", "no broker serves")
	r.broker = r.Brokers[slices.IndexFunc(r.Brokers, serves)]
	for _, b := range r.Brokers {
		// A follower dials its trunk for its first stock socket, and then keeps it.
		raw.Start(r.Deployment, "push-"+b.Host.Name(), "").Connect(b.Address(machine.Pull))
	}
	r.startBystanders()
	conns, feeds := r.holdings()

	offenders := r.startOffenders()
	r.chat(3 * calm)
	var topics []string
	for _, o := range offenders {
		o.judge()
		topics = append(topics, o.topics...)
	}
	r.chat(lease)
	for _, o := range offenders {
		o.leave()
	}
	r.chat(lease + r.Config.Server.Live.Terms.Resume + 2*calm)

	slices.Sort(topics)
	slices.Sort(r.topics)
	r.require(slices.Equal(r.topics, topics), Answered, "subscriber", "it got messages on %.30q, and should have on %.30q", r.topics, topics)
	r.require(r.received == r.published, Contained, "subscriber", "it got %d of %d messages", r.received, r.published)
	connsNow, feedsNow := r.holdings()
	r.require(connsNow == conns && feedsNow == feeds, Contained, "", "there were %d connections and %d queues before the offenders came, and are %d and %d after they left", conns, feeds, connsNow, feedsNow)
	if p.Lie != "" {
		r.tell(lies[findLie(p.Lie)])
	}
	return nil
}

func (r *run) deployment() deploy.Config {
	config := deploy.DefaultConfig()
	config.World = world.Config{Seed: r.Seed, Split: 0.2, Lag: 100 * time.Microsecond, Observe: r.observe}
	config.Link.Delay, config.Server.Disk, config.User, config.MemberUser = 100*time.Microsecond, !r.NoDisk, root, root
	live, terms := &config.Server.Live, &config.Server.Live.Terms
	live.Mode, terms.Heartbeat, terms.Lease, terms.Resume = r.Mode, lease/2, lease, lease/2
	terms.PayloadBytes, terms.TopicBytes, terms.Topics, terms.Subscriptions, terms.Filters = payloadBytes, topicBytes, mostOfEach, mostOfEach, mostOfEach
	if r.Cluster {
		config.Members, config.Cluster.Election = 3, lease/2
	}
	if r.Secured {
		scope := access.Scope{Allow: []topic.Filter{{Dialect: topic.Prefix, Pattern: "x"}, {Dialect: topic.Prefix, Pattern: "y"}}}
		grant := access.Grant{Publish: scope, Subscribe: scope}
		live.Access = &access.Policy{
			Users: map[string]access.Grant{root: access.Unrestricted(), guest: grant},
			Ports: map[machine.Port]access.Grant{machine.Pull: grant, machine.XSub: grant, machine.XPub: grant},
		}
	}
	return config
}

func (r *run) observe(record world.Record) {
	if effect := &record.Effect; effect.Kind == machine.Log && effect.Level >= machine.Warn && strings.HasSuffix(effect.Text, "closed") {
		r.warned = append(r.warned, effect.Attrs...)
	}
}

// require ends the run with a violation of the named promise unless ok.
func (r *run) require(ok bool, promise, who, format string, args ...any) {
	if !ok {
		r.trial.Failf(promise, who, "%.600s", fmt.Sprintf(format, args...))
	}
}

// holdings counts what the broker and the bystanders keep for their peers.
func (r *run) holdings() (conns, feeds int) {
	for range r.broker.Server.Hub().Feeds() {
		feeds++
	}
	return len(r.broker.Process.Conns()) + len(r.publisher.Conns()) + len(r.subscriber.Conns()), feeds
}

func (r *run) startClient(name string) *deploy.Client {
	node, config := r.AddNode(name), r.Config.Client
	config.Listen = node.Host.Address(publishersPort)
	c := r.NewClient(config)
	c.OnEvent = func(event message.Event) {
		r.require(event.Kind != message.Interrupted, Contained, name, "it is told: %v", event)
	}
	return c.Start(node)
}

func (r *run) startBystanders() {
	r.publisher, r.subscriber = r.startClient("publisher"), r.startClient("subscriber")
	subscribed := 0
	for pattern, take := range []func(*client.Delivery){r.takeBystanders, r.takeOffenders} {
		filter := topic.Filter{Dialect: topic.Prefix, Pattern: []string{bystandersTopic, "x"}[pattern]}
		r.subscriber.Do(func() {
			r.subscriber.Subscribe(client.Call{Filters: []topic.Filter{filter}}, func(result client.Result) {
				r.require(result.Err == nil, guarantee.Recovers, "subscriber", "it could not subscribe: %v", result.Err)
				subscribed++
			}, take)
		})
	}
	r.require(r.RunUntil(5*lease, func() bool { return subscribed == 2 }), guarantee.Recovers, "subscriber", "it could not subscribe")
	r.publish()
	r.require(r.RunUntil(5*lease, func() bool { return r.received == 1 }), guarantee.Recovers, "subscriber", "its first message does not come")
	r.Run(calm)
}

func (r *run) takeBystanders(delivery *client.Delivery) {
	if kind := delivery.Event.Kind; kind != message.PeerJoined {
		r.require(kind == 0 && delivery.Message.Text() == fmt.Sprint(r.received), Contained, "subscriber", "it awaits message %d, and is given %v", r.received, *delivery)
		r.received++
	}
}

func (r *run) takeOffenders(delivery *client.Delivery) {
	if delivery.Event.Kind == 0 {
		r.topics = append(r.topics, delivery.Message.Topic)
	}
}

func (r *run) publish() {
	r.publisher.Post(&message.Message{Topic: bystandersTopic, Payload: fmt.Append(nil, r.published)}, func(_ uint64, err error) {
		r.require(err == nil, Contained, "publisher", "it could not publish: %v", err)
	})
	r.published++
}

// chat lets time pass, in which each of the bystanders' messages must arrive promptly.
func (r *run) chat(lasts time.Duration) {
	for range lasts / calm {
		r.publish()
		r.Run(calm)
		r.require(r.received == r.published, Contained, "subscriber", "message %d is late", r.received)
	}
}

func (r *run) startOffenders() (all []*offender) {
	for _, name := range r.Offences {
		if o := offences[findOffence(name)]; o.needs == nil || o.needs(r.plan) {
			all = append(all, r.startOffender(len(all), o))
		}
	}
	for _, seed := range r.Noise {
		if r.Secured {
			script := noise(rand.New(rand.NewPCG(uint64(seed), 0)).IntN)
			all = append(all, r.startOffender(len(all), offence{target: session, script: bytesOf(script)}))
		}
	}
	r.Run(calm / 10)
	for _, o := range all {
		o.open()
	}
	r.Run(calm / 10)
	for _, o := range all {
		o.offend()
	}
	return all
}
