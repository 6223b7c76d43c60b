package stomp

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/gateway/stomp/frame"
	"example.com/tandem/model/machine"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/outage"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

const (
	// waitLimit is how long anything may take once the faults have ended.
	waitLimit = 30 * time.Second
	// calm is long enough for whatever has been sent to arrive.
	calm         = 100 * time.Millisecond
	payloadBytes = 64 << 10
	results      = "/queue/results"
)

// route is a way from the producers to the queue that the workers share.
type route struct {
	send, queue string
	subscribe   []string
}

var routes = []route{
	{"/queue/jobs", "jobs", []string{"destination", "/queue/jobs"}},
	{"/topic/jobs.new", "shared", []string{"destination", "/topic/jobs.*", "durable", "true", "auto-delete", "false", "x-queue-name", "shared"}},
	{"/exchange/amq.direct/jobs", "direct", []string{"destination", "/exchange/amq.direct/jobs", "durable", "true", "auto-delete", "false", "x-queue-name", "direct"}},
}

type run struct {
	plan
	*deploy.Deployment
	trial *suite.Trial
	route route
	jobs  []*job
	// troubled says that a fault has begun.
	troubled bool
	// subscriptions counts the workers' since the producers began.
	subscriptions, hosts int
}

func runPlan(p plan, trial *suite.Trial) *guarantee.Violation {
	r := &run{plan: p, trial: trial, route: suite.At(routes, p.Route)}
	r.Deployment = trial.Deploy(p.deployment())
	r.await("", "no broker serves", func() bool { return outage.Server(r.Deployment) != nil })
	for _, d := range suite.Distinct(dialogues, p.Dialogues) {
		r.play(d)
	}
	if len(p.Producers) > 0 {
		r.work()
		r.judge()
	}
	return nil
}

func (p plan) deployment() deploy.Config {
	config := deploy.DefaultConfig()
	config.World = world.Config{Seed: p.Seed, Split: 0.1, Lag: 100 * time.Microsecond}
	config.Link.Delay, config.SyncTime = 500*time.Microsecond, 10*time.Millisecond
	config.Server.Gateways = []machine.Port{machine.STOMP}
	config.Server.Live.Mode, config.Server.Live.Terms.PayloadBytes = p.Mode, payloadBytes
	config.Shrink(p.Shrink)
	if p.Cluster {
		config.Members = 3
	}
	return config
}

// require ends the run with a violation of the named promise unless ok.
func (r *run) require(ok bool, promise, who, format string, args ...any) {
	if !ok {
		r.trial.Failf(promise, who, "%.600s", fmt.Sprintf(format, args...))
	}
}

func (r *run) await(who, complaint string, done func() bool) {
	r.require(r.RunUntil(waitLimit, done), guarantee.Recovers, who, "%s", complaint)
}

// excuses reports whether a fault can be the cause of an ERROR.
func (r *run) excuses(f *frame.Frame) bool {
	return f.Get("message") == "connection_forced" || strings.Contains(string(f.Body), "disk is full")
}

// work runs the producers and the workers through the faults, and then empties the queue.
func (r *run) work() {
	first := r.startWorker("first", workerPlan{})
	r.await(first.name, "its SUBSCRIBE has no receipt", func() bool { return first.subscribed })
	first.stop()
	r.subscriptions = 0
	var producers []*producer
	var clients []*client
	for i, p := range r.Producers {
		producers = append(producers, r.startProducer(fmt.Sprint("producer", i), p))
		clients = append(clients, producers[i].client)
	}
	for i, w := range r.Workers {
		clients = append(clients, r.startWorker(fmt.Sprint("worker", i), w).client)
	}
	r.Run(calm)
	for _, p := range producers {
		p.produce()
	}
	var end time.Duration
	for _, f := range r.Faults {
		r.After(f.At.Duration(), func() { r.inject(f) })
		end = max(end, (f.At + 2*f.For).Duration())
	}
	r.Run(end + calm)
	for _, p := range producers {
		r.require(r.RunUntil(waitLimit+mostItems*mostTime.Duration(), func() bool { return len(p.bursts) == 0 }), guarantee.Recovers, p.name, "it cannot connect")
		r.await(p.name, "a receipt does not come", func() bool { return len(p.awaited) == 0 })
	}
	for _, c := range clients {
		c.stop()
	}
	r.drain()
}

func (r *run) inject(f outage.Fault) {
	r.troubled = true
	f.Strike(r.Deployment, r.trial)
}

// drain has one more worker take all that is left, which includes what dead connections still hold.
func (r *run) drain() {
	last := r.startWorker("last", workerPlan{Version: frame.V12})
	r.awaitEmpty(last, r.route.queue)
	last.stop()
	reader := &worker{client: r.newClient("reader", frame.V12, 0)}
	reader.onConnected = func() {
		reader.send(newFrame("SUBSCRIBE", "id", "results", "destination", results, "ack", "client-individual"), func() { reader.subscribed = true })
		for _, j := range r.jobs {
			j.results = 0
		}
	}
	// It acknowledges nothing, so a connection that a late fault ends can count afresh.
	reader.onMessage = func(f *frame.Frame) { r.jobOf(reader.name, f).results++ }
	r.await(reader.name, "it does not get every result", func() bool {
		count := 0
		for _, j := range r.jobs {
			count += j.results
		}
		return reader.ready() && reader.subscribed && r.backlog("results") == count
	})
}

func (r *run) awaitEmpty(w *worker, queue string) {
	empty := func() bool { return w.ready() && w.subscribed && len(w.awaited) == 0 && r.backlog(queue) == 0 }
	r.await(w.name, "the queue does not become empty", empty)
	// A frame from a client that has hung up may still be on its way.
	r.Run(calm)
	r.await(w.name, "the queue does not become empty", empty)
}

// backlog returns how many messages a queue holds, or -1 if no broker can say.
func (r *run) backlog(queue string) int {
	b := outage.Server(r.Deployment)
	if b == nil {
		return -1
	}
	catalog := b.Server.Queues().Catalog()
	q := catalog.Queue(queue)
	if q == nil {
		return -1
	}
	waiting, held, _ := catalog.Counts(q)
	return int(waiting + held)
}

func (r *run) judge() {
	for _, j := range r.jobs {
		r.require(!j.safe || j.delivered, Receipt, "", "job %d had a receipt, and is lost", j.number)
		r.require(!j.delivered || j.answered, Delivery, "", "job %d is gone, and nobody acknowledged it", j.number)
		if t := j.transaction; t != nil {
			whole := !slices.ContainsFunc(t.jobs, func(other *job) bool { return other.delivered != j.delivered })
			r.require(whole, Transaction, "", "only a part of the transaction of job %d has taken effect", j.number)
		}
		want := 0
		if r.Relay && j.delivered {
			want = 1
		}
		r.require(j.results == want, Transaction, "", "job %d has %d results in place of %d", j.number, j.results, want)
	}
}
