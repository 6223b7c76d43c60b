package pubsub

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
)

// job is a call in progress, as a list of steps. A step runs once all that the last one started
// has finished, and the steps that it adds come before those that were waiting. So code that adds
// steps reads in the order in which things happen. The first error ends the job.
//
// A job goes on if its client leaves, so that no change is left half made.
type job struct {
	*Gateway
	caller edge.Peer
	answer api.Answer
	done   func(*api.Answer)

	steps []step
	// pending counts the requests and locks that the job waits for.
	pending int
	err     error
	// rescue, if set, follows an error, and may add steps in place of all others.
	rescue func(cause error)

	// session is nil until it is needed.
	session *gateway.Session
	locks   []*lock
	used    []string
}

type step func() error

func ownPeer() edge.Peer { return edge.Peer{Grant: access.Unrestricted()} }

// start runs a job. It gives the answer to done, unless that is nil.
func (g *Gateway) start(caller edge.Peer, done func(*api.Answer), first func(*job) error) {
	j := &job{Gateway: g, caller: caller, done: done}
	j.then(func() error { return first(j) })
	j.run()
}

func (j *job) then(next step) { j.steps = append(j.steps, next) }

func (j *job) run() {
	for j.pending == 0 {
		if j.err != nil && j.rescue != nil {
			rescue, cause := j.rescue, j.err
			j.answer.Error, j.steps, j.rescue, j.err = refusal(cause), nil, nil, nil
			rescue(cause)
		}
		if j.err != nil || len(j.steps) == 0 {
			j.finish()
			return
		}
		next, later := j.steps[0], j.steps[1:]
		j.steps = nil
		j.err = next()
		j.steps = append(j.steps, later...)
	}
}

// await returns the function that ends a wait. It must be called once, after the present step.
func (j *job) await() func(error) {
	j.pending++
	return j.resume
}

func (j *job) resume(err error) {
	j.pending--
	j.err = cmp.Or(j.err, err)
	j.run()
}

func (j *job) finish() {
	for len(j.locks) > 0 {
		j.unlock(j.locks[0])
	}
	j.replaceReferences(j.used, nil)
	if j.session != nil {
		j.session.Close()
	}
	if failure := cmp.Or(j.answer.Error, refusal(j.err)); failure.Code != api.OK {
		j.answer = api.Answer{Error: failure}
	}
	if j.done != nil {
		j.done(&j.answer)
	}
}

// queues returns a session whose queues count against the caller. It may do anything, since a
// subscription's permissions go by its topic even while its queue is not bound to that.
func (j *job) queues() *gateway.Session {
	if j.session == nil {
		j.session = j.host.Open(edge.Peer{User: j.caller.User, Grant: access.Unrestricted()}, nil, nil)
	}
	return j.session
}

// manage adds a step that makes a request.
func (j *job) manage(request *durable.Manage) {
	j.then(func() error {
		resume := j.await()
		j.queues().Manage(request, func(_ *durable.Managed, err error) { resume(err) })
		return nil
	})
}

// write adds a step that changes records.
func (j *job) write(changes ...durable.Change) {
	j.then(func() error {
		j.queues().Write(changes, j.await())
		return nil
	})
}

// do adds a step that cannot fail.
func (j *job) do(f func()) {
	j.then(func() error {
		f()
		return nil
	})
}

// lock has jobs take turns. Those that wait are bounded by the limit on each connection's calls.
type lock struct {
	holder  *job
	waiting ordered.Ring[*job]
}

// holding adds a step, which holds a lock until it and the steps that it adds are done.
func (j *job) holding(l *lock, body step) {
	j.do(func() {
		if l.holder == nil {
			l.holder, j.locks = j, append(j.locks, l)
		} else if l.holder != j {
			j.pending++
			l.waiting.Push(j)
		}
	})
	j.then(body)
	j.do(func() { j.unlock(l) })
}

// locked is holding for the lock on changes. Its result is nil, for a step to end with.
func (j *job) locked(body step) error {
	j.holding(&j.changing, body)
	return nil
}

func (j *job) unlock(l *lock) {
	l.holder, j.locks = nil, slices.DeleteFunc(j.locks, func(held *lock) bool { return held == l })
	if l.waiting.Len() > 0 {
		next := l.waiting.Pop()
		l.holder, next.locks = next, append(next.locks, l)
		j.host.Later(func() { next.resume(nil) })
	}
}

// codes gives Google's code for each of Tandem's errors. Any other is Unavailable.
var codes = [...]struct {
	err  error
	code api.Code
}{
	{message.ErrInvalid, api.InvalidArgument}, {durable.ErrSchema, api.InvalidArgument},
	{message.ErrDenied, api.PermissionDenied}, {durable.ErrNotFound, api.NotFound}, {durable.ErrExists, api.AlreadyExists},
	{message.ErrLimit, api.ResourceExhausted}, {durable.ErrQueueFull, api.ResourceExhausted}, {durable.ErrDiskFull, api.ResourceExhausted},
	{durable.ErrInUse, api.FailedPrecondition},
}

func refusal(err error) api.Error {
	if err == nil {
		return api.Error{}
	}
	if worded, ok := errors.AsType[api.Error](err); ok {
		return worded
	}
	result := api.Error{Code: api.Unavailable, Text: strings.ToValidUTF8(err.Error(), "\uFFFD")}
	for _, known := range codes {
		if errors.Is(err, known.err) {
			result.Code = known.code
		}
	}
	return result
}

func invalid(format string, args ...any) error {
	return api.Errorf(api.InvalidArgument, format, args...)
}

// Some clients look for Google's own words in these two.

func notFound(name string) error {
	return api.Errorf(api.NotFound, "Resource not found (resource=%s).", lastPart(name))
}

func alreadyExists(name string) error {
	return api.Errorf(api.AlreadyExists, "Resource already exists in the project (resource=%s).", lastPart(name))
}
