package replication

import (
	"fmt"
	"slices"
	"strconv"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/sim/deploy"
)

// The names of the guarantees of backups.
const (
	BackupConsistent = "backup-consistent"
	BackupComplete   = "backup-complete"
	BackupPermitted  = "backup-permitted"
)

func ledgerOf(b *deploy.Broker) machine.Changes {
	return b.Disk.Contents([]byte(ledger.First), []byte(ledger.End))
}

// stateWatcher notes each ledger that a broker's disk comes to hold.
type stateWatcher struct {
	broker *deploy.Broker
	states map[string]bool
}

func (w stateWatcher) Written(machine.Changes) { w.states[string(ledgerOf(w.broker))] = true }
func (stateWatcher) Synced(machine.Changes)    {}
func (stateWatcher) Replaced()                 {}

func (r *backupRun) checkIsOneState(b *backup) {
	if !ledger.IsPage(b.pairs) || !r.states[string(b.pairs)] {
		r.trial.Failf(BackupConsistent, b.operator, "the backup of %s is no state that a broker ever had", b.operator)
	}
}

// restored is what a broker serves after a restore: the numbers of each queue's messages.
type restored map[string][]int

// restoreAll stops the brokers, and starts a new one on each different backup.
func (r *backupRun) restoreAll() {
	for _, b := range r.Brokers {
		b.Stop(deploy.Crash)
	}
	for _, c := range r.writers {
		c.Exit()
	}
	served := map[string]restored{}
	for _, b := range r.backups {
		if served[string(b.pairs)] == nil {
			served[string(b.pairs)] = r.restore(b, len(served))
		}
		r.checkRestored(b, served[string(b.pairs)])
	}
}

// restore asks a restored broker for its topics and queues, and reads all that those hold.
func (r *backupRun) restore(b *backup, serial int) restored {
	broker := r.AddBroker(r.AddHost(fmt.Sprint("restored", serial), r.Config.Link))
	broker.Disk.Replace(b.pairs)
	broker.Launch()
	config := r.Config.Client
	config.Brokers = []string{broker.Address(machine.Native)}
	c, found := r.startClient(fmt.Sprint("reader", serial), config), restored{}
	topics, queues := r.manage(c, durable.Manage{Operation: durable.ListTopics}).Topics, r.manage(c, durable.Manage{Operation: durable.ListQueues}).Queues
	if len(topics) != 1 || len(queues) != 2 {
		r.trial.Failf(BackupComplete, b.operator, "the backup of %s restores %d topics and %d queues, not one and two", b.operator, len(topics), len(queues))
	}
	for _, q := range queues {
		name := q.Config.Name
		r.consume(c, client.ConsumeConfig{Queue: name, Prefetch: 64, NoAck: true}, func(_ client.CallID, d *client.QueueDelivery) {
			found[name] = append(found[name], r.number(d))
		})
	}
	r.await("a restored broker has not delivered the messages that it counts", func() bool {
		return !slices.ContainsFunc(queues, func(q durable.QueueInfo) bool { return len(found[q.Config.Name]) < int(q.Messages) })
	})
	c.Exit()
	broker.Stop(deploy.Crash)
	return found
}

func (r *backupRun) number(d *client.QueueDelivery) int {
	number, err := strconv.Atoi(string(d.Message.Payload))
	if err != nil || number < 0 || number >= len(r.writes) {
		r.trial.Failf(BackupConsistent, "", "a queue gives out %.20q, which nobody published", d.Message.Payload)
	}
	return number
}

// checkRestored judges a backup by what clients were told before it began and did before it ended.
func (r *backupRun) checkRestored(b *backup, found restored) {
	copies := func(queue string, number int) int {
		return len(slices.DeleteFunc(slices.Clone(found[queue]), func(other int) bool { return other != number }))
	}
	for number, w := range r.writes {
		fail := func(name, text string) {
			r.trial.Failf(name, b.operator, "in the backup of %s, message %d %s", b.operator, number, text)
		}
		switch kept, worked := copies(keptQueue, number), copies(workedQueue, number); {
		case kept == 0 && w.confirmed && w.End < b.Begin:
			fail(BackupComplete, "is missing, though it was confirmed before the backup began")
		case worked > 0 && w.ack.End < b.Begin:
			fail(BackupComplete, "is still queued, though its ack was confirmed before the backup began")
		case kept > 1 || worked > kept:
			fail(BackupConsistent, fmt.Sprintf("has %d copies in one of its queues and %d in the other", kept, worked))
		case worked < kept && w.ack.Begin > b.End:
			fail(BackupConsistent, "is gone from one of its queues with no ack")
		}
	}
}
