package replication

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

// BackupSuite takes backups while clients write and brokers fail, and restores them.
var BackupSuite = suite.New(suite.Definition[BackupPlan]{Name: "backup", Draw: drawBackup, Check: BackupPlan.Check, Run: runBackups})

const (
	// Both queues take every message. Nobody reads the first, and a consumer acks the second's.
	keptQueue, workedQueue = "kept", "worked"
	writtenTopic           = "written"
	limitedUser            = "limited"
	writers                = 2
)

// backupRun is one BackupPlan in progress.
type backupRun struct {
	*run
	plan    BackupPlan
	writers [writers]*deploy.Client
	// writes is by number, which is each one's payload.
	writes []*write
	// pending counts the steps and the calls that have yet to end.
	pending int
	// backups holds those that came to their last page.
	backups []*backup
	// operators counts the hosts from which backups have been begun.
	operators int
	// cutAt is when an operator last vanished, or zero.
	cutAt time.Duration
	// states holds each ledger that a broker has had.
	states map[string]bool
}

// write is a confirmed publish, and the ack of its copy in the worked queue.
type write struct {
	history.Span
	confirmed bool
	ack       history.Span
}

type backup struct {
	history.Span
	operator string
	pairs    machine.Changes
}

func (p BackupPlan) deployment() deploy.Config {
	config := p.Cluster.deployment()
	config.World = world.Config{Seed: uint64(p.Seed), Split: 0.1, Lag: p.Delay.Duration() / 4}
	config.Link, config.SyncTime = world.Link{Delay: p.Delay.Duration(), Jitter: p.Delay.Duration() / 2}, p.Sync.Duration()
	config.Server.BackupPageBytes = int(p.BackupPageBytes)
	if p.Rules {
		limited := access.Unrestricted()
		limited.Admin = access.Scope{Allow: []topic.Filter{access.Everything}, Deny: []topic.Filter{{Pattern: writtenTopic}}}
		config.Server.Live.Access = &access.Policy{Others: access.Unrestricted(), Users: map[string]access.Grant{limitedUser: limited}}
	}
	return config
}

func runBackups(plan BackupPlan, trial *suite.Trial) *guarantee.Violation {
	r := &backupRun{run: newRun(plan.Cluster, trial, trial.Deploy(plan.deployment())), plan: plan, states: map[string]bool{}}
	for _, b := range r.Brokers {
		b.Disk.Watch(stateWatcher{b, r.states})
	}
	r.setUp()
	r.startFaults()
	for _, step := range plan.Steps {
		r.pending++
		r.After(step.At.Duration(), func() { r.perform(step) })
	}
	r.RunUntil(2*maxTime.Duration()+recoveryLimit, func() bool { return r.pending == 0 && r.unfinished == 0 })
	r.await("a call or a backup has not ended", func() bool { return r.pending == 0 })
	if r.cutAt > 0 {
		r.Run(max(0, r.cutAt+r.Config.Server.Live.Terms.Lease+time.Second-r.Now())) // Only silence tells the broker.
	}
	r.Run(watchInterval)
	r.finish()
	r.await("a disk keeps a view for a backup or a snapshot that has ended", func() bool {
		return !slices.ContainsFunc(r.Brokers, func(b *deploy.Broker) bool { return b.Disk.Views() > 0 })
	})
	r.takeLastBackup()
	r.restoreAll()
	return nil
}

// setUp makes the queues and declares the topic, and starts the consumer.
func (r *backupRun) setUp() {
	for i := range r.writers {
		r.writers[i] = r.startClient(fmt.Sprint("c", i), r.Config.Client)
	}
	c := r.writers[0]
	for _, name := range []string{keptQueue, workedQueue} {
		bindings := []durable.Binding{{Filter: topic.Filter{Pattern: writtenTopic}}}
		r.manage(c, durable.Manage{Operation: durable.CreateQueue, Queue: durable.QueueConfig{Name: name, Bindings: bindings}})
	}
	r.manage(c, durable.Manage{Operation: durable.CreateTopic, Topic: durable.TopicConfig{Name: writtenTopic}})
	r.consume(c, client.ConsumeConfig{Queue: workedQueue, Prefetch: 4}, func(consumer client.CallID, d *client.QueueDelivery) {
		w := r.writes[r.number(d)]
		w.ack.Begin = min(w.ack.Begin, r.trial.Now())
		c.Call(client.Call{Op: client.OpAnswer, Consumer: consumer, Verdict: durable.Ack, Leases: []client.Lease{d.Lease}}, func(result client.Result) {
			if result.Err == nil {
				w.ack.End = min(w.ack.End, r.trial.Now())
			}
		})
	})
}

func (r *backupRun) startClient(host string, config client.Config) *deploy.Client {
	config.Name = host
	return r.NewClient(config).Start(r.AddNode(host))
}

// manage makes a call at a time of no faults, and waits for its answer.
func (r *backupRun) manage(c *deploy.Client, request durable.Manage) (answer *durable.Managed) {
	var try func()
	try = func() {
		c.Call(client.Call{Op: client.OpManage, Manage: new(request)}, func(result client.Result) {
			answer = result.Managed
			if result.Err != nil {
				answer = nil
				c.After(watchInterval, try)
			}
		})
	}
	c.Do(try)
	r.await(c.Name()+" has had no answer from the queues", func() bool { return answer != nil })
	return answer
}

func (r *backupRun) consume(c *deploy.Client, config client.ConsumeConfig, take func(client.CallID, *client.QueueDelivery)) {
	var id client.CallID
	read := func() {
		for d := new(client.QueueDelivery); c.Model.NextQueued(c.Now(), id, d) == nil; d = new(client.QueueDelivery) {
			take(id, d)
		}
	}
	c.Do(func() {
		id = c.Call(client.Call{Op: client.OpConsume, Consume: config}, func(client.Result) { read() })
		c.Watch(id, read)
	})
}

func (r *backupRun) perform(step BackupStep) {
	r.pending += int(step.More)
	for range int(step.More) + 1 {
		if c := r.writers[step.Node%writers]; step.Do == Write {
			c.Do(func() { r.write(c) })
		} else {
			r.takeBackup(step, func(error) { r.pending-- })
		}
	}
}

func (r *backupRun) write(c *deploy.Client) {
	w := &write{Span: history.Span{Begin: r.trial.Now(), End: history.Never}, ack: history.Span{Begin: history.Never, End: history.Never}}
	m := &message.Message{Topic: writtenTopic, Payload: fmt.Append(nil, len(r.writes))}
	r.writes = append(r.writes, w)
	c.PublishConfirmed(m, deploy.Epoch, durable.PublishOptions{}, func(result client.Result) {
		r.trial.Notef(c.Name(), "message %s: error %v", m.Payload, result.Err)
		w.End, w.confirmed = r.trial.Now(), result.Err == nil
		r.pending--
	})
}
