package pubsub

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/wire"
)

const (
	// snapshotLife counts from the publishing of a snapshot's oldest message. A snapshot that would
	// have less than minSnapshotLife left is refused.
	snapshotLife    = 7 * day
	minSnapshotLife = time.Hour
	maxSnapshots    = 5000
)

var snapshotSettings = []field[api.Snapshot]{
	{path: "labels", set: func(to, from *api.Snapshot) error {
		to.Labels = from.Labels
		return checkLabels(to.Labels)
	}},
	{path: "expire_time", set: func(to, from *api.Snapshot) error {
		if from.ExpiresUnixNanos <= 0 || from.ExpiresUnixNanos > to.ExpiresUnixNanos {
			return invalid("A snapshot's expire_time can only be brought forward.")
		}
		to.ExpiresUnixNanos = from.ExpiresUnixNanos
		return nil
	}},
}

func (j *job) snapshot(name string, may right) (*snapshotRecord, error) {
	if err := checkName(snapshots, name); err != nil {
		return nil, err
	}
	r := j.snapshots[name]
	if r == nil {
		return nil, notFound(name)
	}
	return r, may(j.caller.Grant, r.origin)
}

func (g *Gateway) snapshotsOf(topicName string) []string {
	return slices.DeleteFunc(ordered.SortedKeys(g.snapshots), func(name string) bool { return g.snapshots[name].Topic != topicName })
}

// setSnapshot follows a change that is safe. A deleted snapshot is nil.
func (g *Gateway) setSnapshot(name string, r *snapshotRecord) {
	before, after := orZero(g.snapshots[name]), orZero(r)
	g.replaceReferences([]string{before.head, before.tail}, []string{after.head, after.tail})
	delete(g.snapshots, name)
	if r != nil {
		g.snapshots[name] = r
		g.env.WakeAt(g.env.Now.Add(max(0, time.Duration(r.ExpiresUnixNanos-g.env.Wall()))))
	}
}

// Tick implements machine.Part. It deletes the snapshots that have expired.
func (g *Gateway) Tick() {
	g.start(ownPeer(), nil, func(j *job) error {
		return j.locked(func() error {
			for _, name := range ordered.SortedKeys(g.snapshots) {
				if g.env.Due(g.env.Now.Add(time.Duration(g.snapshots[name].ExpiresUnixNanos - g.env.Wall()))) {
					j.removeSnapshot(name)
				}
			}
			return nil
		})
	})
}

func (j *job) saveSnapshot(r *snapshotRecord) {
	j.write(put(snapshotKey+r.Name, r, snapshotFields))
	j.do(func() { j.setSnapshot(r.Name, r) })
}

func (j *job) removeSnapshot(name string) {
	j.write(durable.Change{Key: snapshotKey + name})
	j.do(func() { j.setSnapshot(name, nil) })
}

func (j *job) createSnapshot(call *api.Call) error {
	s, err := j.subscription(call.Other, j.caller.Grant, mayAdminister)
	if err != nil {
		return err
	}
	r := &snapshotRecord{Snapshot: api.Snapshot{Name: call.Name, Topic: s.Topic, Labels: call.Labels}, origin: s.origin}
	if r.Name == "" {
		r.Name = fmt.Sprintf("%s/%s/snapshot-%016x", projectOf(s.Name), snapshots, j.env.Random())
	}
	if err := checkName(snapshots, r.Name); err != nil {
		return err
	}
	if err := checkLabels(r.Labels); err != nil {
		return err
	}
	j.holding(&s.copying, func() error {
		oldest := j.env.Wall()
		j.then(func() error { return j.checkNewSnapshot(r, s) })
		j.do(func() {
			r.tail = j.keepHidden("", r.Topic, "", maxRetention)
			j.capture(s, &r.archive, func(_ uint64, record *wire.Record) bool {
				oldest = min(oldest, record.UnixNanos)
				return true
			})
		})
		return j.locked(func() error {
			r.ExpiresUnixNanos = oldest + int64(snapshotLife)
			if r.ExpiresUnixNanos < j.env.Wall()+int64(minSnapshotLife) {
				return api.Errorf(api.FailedPrecondition, "The subscription's backlog is so old that the snapshot would expire within an hour.")
			}
			j.saveSnapshot(r)
			j.answer.Snapshots = []api.Snapshot{r.Snapshot}
			return j.checkNewSnapshot(r, s) // Anything may have changed during the copy.
		})
	})
	return nil
}

func (j *job) checkNewSnapshot(r *snapshotRecord, s *subscription) error {
	switch {
	case j.snapshots[r.Name] != nil:
		return alreadyExists(r.Name)
	case len(j.snapshots) >= maxSnapshots:
		return api.Errorf(api.ResourceExhausted, "The broker has its limit of %d snapshots.", maxSnapshots)
	case s.Topic == api.DeletedTopic:
		return api.Errorf(api.FailedPrecondition, "The subscription's topic has been deleted.")
	}
	return s.checkCopyable()
}

func (j *job) getSnapshot(call *api.Call) error {
	r, err := j.snapshot(call.Name, mayInspect)
	if err == nil {
		j.answer.Snapshots = []api.Snapshot{r.Snapshot}
	}
	return err
}

func (j *job) updateSnapshot(call *api.Call) error {
	old, err := j.snapshot(call.Name, mayAdminister)
	if err != nil {
		return err
	}
	r := new(*old)
	if err := setMasked(snapshotSettings, call.Mask, &r.Snapshot, &api.Snapshot{Labels: call.Labels, ExpiresUnixNanos: orZero(call.UnixNanos)}); err != nil {
		return err
	}
	j.saveSnapshot(r)
	j.answer.Snapshots = []api.Snapshot{r.Snapshot}
	return nil
}

func (j *job) listSnapshots(call *api.Call) error {
	return j.page(call, keysIn(call.Name, j.snapshots), func(name string) int {
		r, err := j.snapshot(name, mayInspect)
		if err != nil {
			return 0
		}
		j.answer.Snapshots = append(j.answer.Snapshots, r.Snapshot)
		return len(wire.AppendFields(nil, r, snapshotFields))
	})
}

func (j *job) deleteSnapshot(call *api.Call) error {
	_, err := j.snapshot(call.Name, mayAdminister)
	if err == nil {
		j.removeSnapshot(call.Name)
	}
	return err
}
