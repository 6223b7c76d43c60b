package replication

import (
	"errors"
	"fmt"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

// takeBackup runs the machine that `tandem backup` runs, on a host of its own.
func (r *backupRun) takeBackup(step BackupStep, done func(error)) {
	r.operators++
	b, node := &backup{operator: fmt.Sprint("operator", r.operators)}, r.AddNode(fmt.Sprint("operator", r.operators))
	b.Begin = r.trial.Now()
	first := int(step.Node) % len(r.Config.Client.Brokers)
	admin := client.NewAdmin(slices.Concat(r.Config.Client.Brokers[first:], r.Config.Client.Brokers[:first]), &wire.Fetch{})
	program, denied := world.Program{Machine: admin}, step.Limited && r.plan.Rules
	var storing, ended bool
	if step.Limited {
		program.Identity = limitedUser
	}
	end := func(err error) {
		ended = true
		node.Stop(deploy.Crash) // The host closes the connection, as the real driver does.
		r.trial.Notef(b.operator, "the backup ends with %d bytes: error %v", len(b.pairs), err)
		if denied && len(b.pairs) > 0 || !denied && errors.Is(err, message.ErrDenied) {
			r.trial.Failf(BackupPermitted, b.operator, "%s, with the right to a backup: %t, gets %d bytes and the error %v", b.operator, !denied, len(b.pairs), err)
		}
		done(err)
	}
	var next func()
	next = func() {
		storing = false
		switch page, err := admin.Next(node.Process.Now()); {
		case errors.Is(err, client.ErrWait):
		case err != nil:
			end(err)
		case page.More:
			b.pairs, storing = append(b.pairs, page.Pairs...), true
			node.Process.After(r.UpTo(step.Pause.Duration()), next)
		default:
			b.pairs, b.End = append(b.pairs, page.Pairs...), r.trial.Now()
			end(nil)
			r.checkIsOneState(b)
			r.backups = append(r.backups, b)
		}
	}
	program.Notify = func(uint64) {
		if !storing && !ended {
			next()
		}
	}
	r.StartProcess(node, program)
	if step.Cut > 0 {
		r.After(step.Cut.Duration(), func() {
			if !ended {
				node.Stop(deploy.PowerOff)
				r.cutAt = r.Now()
				end(errCut)
			}
		})
	}
}

var errCut = errors.New("the host lost power")

// takeLastBackup must succeed at once, since no fault is left and no other backup is running.
func (r *backupRun) takeLastBackup() {
	r.manage(r.writers[1], durable.Manage{Operation: durable.ListTopics})
	ended := false
	r.takeBackup(BackupStep{}, func(err error) {
		if err != nil {
			r.trial.Failf(guarantee.Recovers, "", "with no fault, a backup fails: %v", err)
		}
		ended = true
	})
	r.await("a backup has not ended", func() bool { return ended })
}
