package pubsub

import (
	"fmt"
	"time"

	"example.com/tandem/impl/schema"
	"example.com/tandem/model/access"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/outage"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

const (
	// waitLimit is how long anything may take once the faults have ended.
	waitLimit = 2 * time.Minute
	// calm is long enough for whatever has been sent to arrive.
	calm = 100 * time.Millisecond

	ackDeadline  = 10 * time.Second
	longDeadline = 14 * time.Second

	root, guest = "root", "guest"

	jobsTopic, jobs = "projects/work/topics/jobs", "projects/work/subscriptions/jobs"
	deadTopic, dead = "projects/work/topics/dead", "projects/work/subscriptions/dead"
	start           = "projects/work/snapshots/start"
)

type run struct {
	plan
	*deploy.Deployment
	trial    *suite.Trial
	operator *client
	jobs     []*job
	// troubled says that a fault has begun.
	troubled bool
	hosts    int
	// endpoint returns the status with which a post is answered.
	endpoint func(machine.Effect) string
}

func runPlan(p plan, trial *suite.Trial) *guarantee.Violation {
	r := &run{plan: p, trial: trial}
	r.ExactlyOnce = p.ExactlyOnce && p.Feature != pushed
	r.Deployment = trial.Deploy(p.deployment())
	r.OnPost = r.post
	r.await("", "no broker serves", func() bool { return outage.Server(r.Deployment) != nil })
	for i, d := range suite.Distinct(dialogues, p.Dialogues) {
		r.play(d, fmt.Sprint("projects/p", i))
	}
	if len(p.Publishers) > 0 {
		r.work()
	}
	return nil
}

func (p plan) deployment() deploy.Config {
	config := deploy.DefaultConfig()
	config.World = world.Config{Seed: p.Seed, Split: 0.1, Lag: 100 * time.Microsecond}
	config.Link.Delay, config.SyncTime, config.Check = 500*time.Microsecond, 10*time.Millisecond, new(schema.Checker).Answer
	config.Server.Gateways, config.Server.Live.Mode, config.Server.Live.Access = []machine.Port{machine.PubSub}, p.Mode, rules("open")
	config.User, config.MemberUser = root, root
	config.Shrink(p.Shrink)
	if p.Cluster {
		config.Members = 3
	}
	return config
}

// rules let the guest publish to and read the topics with one ID.
func rules(id string) *access.Policy {
	scope := access.Scope{Allow: []topic.Filter{{Pattern: "projects/+/topics/" + id}}}
	return &access.Policy{Users: map[string]access.Grant{root: access.Unrestricted(), guest: {Publish: scope, Subscribe: scope}}}
}

// require ends the run with a violation of the named promise unless ok.
func (r *run) require(ok bool, promise, who, format string, args ...any) {
	if !ok {
		r.trial.Failf(promise, who, "%.1200s", fmt.Sprintf(format, args...))
	}
}

func (r *run) await(who, complaint string, done func() bool) {
	r.require(r.RunUntil(waitLimit, done), guarantee.Recovers, who, "%s", complaint)
}

// empty reports whether a broker serves, and has nothing in a subscription's queue.
func (r *run) empty(subscription string) bool {
	b := outage.Server(r.Deployment)
	return b != nil && b.Server.Queues().Catalog().Queue(subscription).Messages == 0
}

func (r *run) post(broker *world.Process, effect machine.Effect) {
	event := machine.Event{Kind: machine.Posted, Token: effect.Token, Data: []byte(r.endpoint(effect))}
	if event.Data[0] != '2' {
		event.Cause = "the endpoint refused"
	}
	broker.After(time.Millisecond, func() { broker.Handle(event) })
}

func (r *run) declare() {
	topic, subscription := api.Topic{}, api.Subscription{Topic: jobsTopic, AckDeadline: ackDeadline, Ordering: r.Ordering, ExactlyOnce: r.ExactlyOnce}
	if r.Filter {
		subscription.Filter = "NOT attributes:unwanted"
	}
	if r.Retry {
		subscription.Retry = &api.Retry{Minimum: new(20 * time.Millisecond), Maximum: new(100 * time.Millisecond)}
	}
	switch r.Feature {
	case deadLetters:
		subscription.DeadLetter = &api.DeadLetter{Topic: deadTopic}
		r.operator.must(&api.Call{Method: api.CreateTopic, Name: deadTopic})
		r.operator.must(&api.Call{Method: api.CreateSubscription, Name: dead, Subscription: api.Subscription{Topic: deadTopic}})
	case pushed:
		subscription.Push, r.endpoint = api.Push{Endpoint: "http://127.0.0.1/"}, r.takePost
	case retainedAcks:
		subscription.RetainAcked = true
	case retainingTopic:
		topic.Retention = new(time.Hour)
	}
	r.operator.must(&api.Call{Method: api.CreateTopic, Name: jobsTopic, Topic: topic})
	r.operator.must(&api.Call{Method: api.CreateSubscription, Name: jobs, Subscription: subscription})
}

func (r *run) work() {
	r.operator = r.newClient("operator", root, 0)
	r.declare()
	if r.Feature >= snapshot {
		r.workAcrossSeek()
	} else {
		var workers []*worker
		for _, w := range r.Workers {
			if r.Feature != pushed {
				workers = append(workers, r.startWorker(w))
			}
		}
		r.publish(r.Faults)
		for _, w := range workers {
			w.stop()
		}
		r.drain()
	}
	if r.Feature == deadLetters {
		r.collectDeadLetters()
	}
	for _, j := range r.jobs {
		r.require(j.id == 0 || j.unwanted || j.answered || j.deadAs != 0, Delivery, "", "job %d was given an ID, and is gone with no ack", j.number)
	}
}

// publish runs the publishers to their ends, and through some faults.
func (r *run) publish(faults []outage.Fault) {
	var publishers []*publisher
	for _, p := range r.Publishers {
		publishers = append(publishers, &publisher{client: r.newClient("publisher", root, p.Member), requests: p.Requests, last: map[string]*job{}})
	}
	r.Run(calm)
	for _, p := range publishers {
		p.next()
	}
	var end time.Duration
	for _, f := range faults {
		r.After(f.At.Duration(), func() { r.inject(f) })
		end = max(end, (f.At + 2*f.For).Duration())
	}
	r.Run(end + calm)
	for _, p := range publishers {
		r.await(p.name, "its requests are not answered", func() bool { return len(p.requests) == 0 })
		p.stop()
	}
}

func (r *run) inject(f outage.Fault) {
	r.troubled = true
	f.Strike(r.Deployment, r.trial)
}

// drain has one more worker take all that is left, which includes what others hold until their deadlines.
func (r *run) drain() {
	if r.Feature != pushed {
		defer r.startWorker(workerPlan{Stream: true, Outstanding: mostItems}).stop()
	}
	for range 2 { // A request from a client that has hung up may still be on its way.
		r.await("", "the subscription does not become empty", func() bool { return r.empty(jobs) })
		r.Run(calm)
	}
}

// workAcrossSeek has some messages acknowledged while all is well. Then it seeks back to them,
// among faults and further messages.
func (r *run) workAcrossSeek() {
	seek := &api.Call{Method: api.Seek, Name: jobs, UnixNanos: new(int64(0))}
	r.publish(nil)
	if r.Feature == snapshot {
		r.operator.must(&api.Call{Method: api.CreateSnapshot, Name: start, Other: jobs})
		seek.Other, seek.UnixNanos = start, nil
	}
	r.drain()
	earlier := r.jobs
	for _, j := range earlier {
		j.progress = progress{}
	}
	var answer *api.Answer
	r.After(calm+r.SeekAt.Duration(), func() { r.operator.call(seek, func(got *api.Answer) { answer = got }) })
	r.publish(r.Faults)
	r.await(r.operator.name, "its seek is not answered", func() bool { return answer != nil })
	r.operator.excuse(answer)
	if answer.Error.Code != api.OK {
		r.Run(2 * patience) // The request may yet arrive, and a new leader may have to finish it.
	}
	r.drain()
	back, wanted := 0, 0
	for _, j := range earlier {
		if !j.unwanted {
			wanted++
		}
		if j.answered {
			back++
		}
		j.answered = true
	}
	r.require(back == wanted || back == 0 && answer.Error.Code != api.OK, Seek, "", "the seek brought back %d of %d messages", back, wanted)
}

func (r *run) collectDeadLetters() {
	missing := func() (waiting bool) {
		for _, j := range r.jobs {
			waiting = waiting || j.id != 0 && !j.unwanted && !j.answered && j.deadAs == 0
		}
		return waiting
	}
	for began := r.Now(); missing() || !r.empty(dead); {
		r.require(r.Now()-began < waitLimit, DeadLetter, "", "a message that nobody acknowledged is not in the dead-letter topic")
		for _, m := range r.operator.must(&api.Call{Method: api.Pull, Name: dead, MaxMessages: mostItems, Patience: time.Second}).Messages {
			j := r.jobOf(r.operator.name, m.Data)
			r.require(j.deadAs == 0 || j.deadAs == m.ID, DeadLetter, "", "job %d was forwarded twice", j.number)
			r.require(m.Attributes["CloudPubSubDeadLetterSourceDeliveryCount"] >= "5", DeadLetter, "", "job %d is forwarded with %v", j.number, m.Attributes)
			r.require(!j.settled, ExactlyOnce, "", "job %d is a dead letter after a confirmed ack", j.number)
			j.deadAs = m.ID
			r.operator.must(&api.Call{Method: api.Acknowledge, Name: dead, AckIDs: []string{m.AckID}})
		}
	}
}
