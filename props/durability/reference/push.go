package reference

import (
	"slices"

	"example.com/tandem/model/durable"
)

// postsAtOnce is how many posts a queue may have under way.
const postsAtOnce = 16

// pushing follows the leader's giving a consumer to the push gateway, or a new endpoint.
func (t *term) pushing(c *session, frame *durable.Pushing) {
	k := c.consumers[frame.Consumer]
	if k == nil {
		// Of the queues that have had the name, the leader is at the oldest that is not deleted.
		l := find(t.lines, func(l *line) bool { return l.Name == frame.Queue && !l.deleted })
		k = l.attach(c, &Attachment{Consume: durable.Consume{Consumer: frame.Consumer, Queue: l.Name, Prefetch: postsAtOnce}, Client: c.ID})
	}
	if l := k.line; frame.Endpoint != l.PushEndpoint || frame.Timeout != l.AckDeadline {
		t.failf(QueueAccess, "%s is pushed to %q with a limit of %v, against its settings", l.Name, frame.Endpoint, frame.Timeout)
	}
	k.finishing, k.Deadline, k.Endpoints = false, frame.Timeout, append(k.Endpoints, frame.Endpoint)
}

// finishPushing lets the posts that are under way end, if the queue has no endpoint.
func (l *line) finishPushing() {
	for _, k := range l.consumers {
		k.finishing = k.session.Pusher && l.PushEndpoint == ""
	}
}

// checkPushed checks that a queue with an endpoint has one consumer, which posts there.
func (l *line) checkPushed() {
	if l.PushEndpoint == "" {
		return
	}
	attached := slices.DeleteFunc(slices.Clone(l.consumers), func(k *consumer) bool { return k.detached })
	if len(attached) != 1 || !attached[0].session.Pusher || attached[0].Endpoints[len(attached[0].Endpoints)-1] != l.PushEndpoint {
		l.term.failf(OnTime, "%s is not being pushed to its endpoint alone", l.Name)
	}
}
