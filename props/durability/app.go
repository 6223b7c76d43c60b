package durability

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/props/durability/reference"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/deploy"
)

// app is one incarnation of a client, and the application code on it.
type app struct {
	*deploy.Client
	run     *Workload
	node    *deploy.Node
	closing bool
	// workers is those that have not left.
	workers []*worker
	sent    []*sent
}

func (r *Workload) startApp(node int) *app {
	a := &app{Client: r.NewClient(r.Config.Client), run: r, node: r.nodes[node]}
	r.apps = append(r.apps, a)
	// The checkers tell clients apart by name, so each incarnation has its own.
	a.Program.Name, a.Wall = fmt.Sprintf("%s.%d", a.node.Host.Name(), len(r.apps)), func() time.Duration { return deploy.Epoch }
	if r.Config.Server.Live.Access != nil {
		a.Program.Identity = userOf(node)
	}
	a.Start(a.node)
	return a
}

func (a *app) failf(name, format string, args ...any) {
	a.run.trial.Failf(name, a.Name(), format, args...)
}

func (a *app) perform(step *Step) {
	if a.closing {
		return
	}
	queue := int(step.Queue) % len(a.run.plan.Queues)
	switch step.Do {
	case Publish:
		a.publishAll(step, queue)
	case Consume:
		a.consume(nameOf(step.Name, queue), step, func() {})
	case Leave:
		if len(a.workers) > 0 {
			a.workers[0].leave()
		}
	case Close:
		a.close(step)
	default:
		a.administer(step, queue)
	}
}

// cancelLater cancels a call when the step's timeout has passed.
func (a *app) cancelLater(step *Step, id client.CallID) {
	if step.Timeout > 0 && id != 0 {
		a.After(step.Timeout.Duration(), func() { a.Model.Cancel(a.Now(), id) })
	}
}

// explains reports whether the caller or a fault accounts for an error that no leader gave.
func (a *app) explains(err error, step *Step, began history.Time) bool {
	switch {
	case errors.Is(err, client.ErrCanceled) && step.Timeout > 0, errors.Is(err, message.ErrClosed) && a.closing:
		return true
	case errors.Is(err, durable.ErrInDoubt), errors.Is(err, durable.ErrUnavailable), errors.Is(err, durable.ErrDiskFull):
		return a.disturbed(began-time.Second, a.run.trial.Now())
	}
	return false
}

// isRefusal reports whether a caller's error is a definite one of the given kind, or both are nil.
func isRefusal(err, kind error) bool {
	return errors.Is(err, kind) && !errors.Is(err, durable.ErrInDoubt)
}

func (a *app) close(step *Step) {
	if a.closing {
		return
	}
	a.closing = true
	for _, w := range a.workers {
		w.release()
	}
	a.cancelLater(step, a.Call(client.Call{Op: client.OpClose}, func(result client.Result) {
		a.run.trial.Notef(a.Name(), "closed: %v", result.Err)
		a.judgeClose(step, result)
	}))
}

// judgeClose checks that Close counts exactly the publishes that it gave up, and that one
// which was not cancelled gave up none and gave back every delivery.
func (a *app) judgeClose(step *Step, result client.Result) {
	var abandoned, plain uint64
	for _, m := range a.sent {
		switch {
		case m.plain && m.err == nil && m.flushed == history.Never:
			plain++
		case !m.plain && m.End == history.Never:
			a.failf(reference.HonestClose, "Close has returned, and %v has no result", m)
		case errors.Is(m.err, message.ErrClosed) && !m.plain:
			abandoned++
		case errors.Is(m.err, message.ErrClosed):
			plain++ // On a topic with a schema, it was a confirmed publish.
		}
	}
	if result.Unconfirmed < abandoned || result.Unconfirmed > abandoned+plain || (result.Err == nil) != (result.Unconfirmed == 0) {
		a.failf(reference.HonestClose, "Close gave up %d confirmed publishes, and returns %d unconfirmed with error %v", abandoned, result.Unconfirmed, result.Err)
	}
	if result.Err == nil {
		a.noteFlushed(a.sent)
	}
	if step.Timeout > 0 {
		return
	}
	if abandoned > 0 {
		a.failf(reference.HonestClose, "Close was not cancelled, and gave up %d publishes", abandoned)
	}
	for _, w := range a.workers {
		w.judgeLeft()
	}
}

// attachments returns those that leaders have seen from this client on a queue.
func (a *app) attachments(queue string) []*reference.Attachment {
	return slices.DeleteFunc(slices.Clone(a.run.referee.Attachments[a.Model.ID()]), func(k *reference.Attachment) bool { return k.Queue != queue })
}
