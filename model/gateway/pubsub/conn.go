package pubsub

import (
	"fmt"
	"slices"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

const (
	// maxJobs and maxJobBytes bound a connection's calls in progress. At either, it is not read.
	maxJobs     = 1024
	maxJobBytes = 32 << 20
	// maxReceivers bounds a connection's pulls and streams. One more is refused.
	maxReceivers = 4096
)

type method struct {
	// kind is the collection that the call's Name must be in, or is empty for a project.
	kind string
	run  func(*job, *api.Call) error
	// changes says that the whole method runs under the lock on changes.
	changes bool
}

// methods has those that do not depend on their connection.
var methods = [...]method{
	api.CreateTopic:            {topics, (*job).createTopic, true},
	api.GetTopic:               {topics, (*job).getTopic, false},
	api.UpdateTopic:            {topics, (*job).updateTopic, true},
	api.ListTopics:             {"", (*job).listTopics, false},
	api.ListTopicSubscriptions: {topics, (*job).listTopicSubscriptions, false},
	api.ListTopicSnapshots:     {topics, (*job).listTopicSnapshots, false},
	api.DeleteTopic:            {topics, (*job).deleteTopic, true},

	api.CreateSubscription: {subscriptions, (*job).createSubscription, true},
	api.GetSubscription:    {subscriptions, (*job).getSubscription, false},
	api.UpdateSubscription: {subscriptions, (*job).updateSubscription, true},
	api.ModifyPushConfig:   {subscriptions, (*job).modifyPushConfig, true},
	api.ListSubscriptions:  {"", (*job).listSubscriptions, false},
	api.DetachSubscription: {subscriptions, (*job).detachSubscription, true},
	api.DeleteSubscription: {subscriptions, (*job).deleteSubscription, true},
	api.Acknowledge:        {subscriptions, (*job).acknowledge, false},
	api.ModifyAckDeadline:  {subscriptions, (*job).modifyAckDeadline, false},

	api.CreateSnapshot: {"", (*job).createSnapshot, false},
	api.GetSnapshot:    {snapshots, (*job).getSnapshot, false},
	api.UpdateSnapshot: {snapshots, (*job).updateSnapshot, true},
	api.ListSnapshots:  {"", (*job).listSnapshots, false},
	api.DeleteSnapshot: {snapshots, (*job).deleteSnapshot, true},
	api.Seek:           {subscriptions, (*job).seek, false},

	api.CreateSchema:         {"", (*job).createSchema, false},
	api.GetSchema:            {schemas, (*job).getSchema, false},
	api.ListSchemas:          {"", (*job).listSchemas, false},
	api.ListSchemaRevisions:  {schemas, (*job).listSchemaRevisions, false},
	api.CommitSchema:         {schemas, (*job).commitSchema, false},
	api.RollbackSchema:       {schemas, (*job).rollbackSchema, true},
	api.DeleteSchemaRevision: {schemas, (*job).deleteSchemaRevision, true},
	api.DeleteSchema:         {schemas, (*job).deleteSchema, true},
	api.ValidateSchema:       {"", (*job).validateSchema, false},
	api.ValidateMessage:      {"", (*job).validateMessage, false},
}

func (j *job) call(call *api.Call) error {
	if int(call.Method) >= len(methods) || methods[call.Method].run == nil {
		return api.Errorf(api.Unimplemented, "This broker does not know method %d.", call.Method)
	}
	if len(call.Unsupported) > 0 {
		return unsupported(strings.Join(call.Unsupported, ", "))
	}
	m := &methods[call.Method]
	if call.Method != api.CreateSnapshot { // It may leave the name to the broker.
		if err := checkName(m.kind, call.Name); err != nil {
			return err
		}
	}
	if m.changes {
		return j.locked(func() error { return m.run(j, call) })
	}
	return m.run(j, call)
}

func unsupported(fields string) error {
	return api.Errorf(api.Unimplemented, "Tandem does not support %s.", fields)
}

// conn is the adapter's connection for one client. It implements gateway.Handler.
type conn struct {
	*gateway.Conn
	gateway *Gateway
	// session publishes, with the client's own rights.
	session *gateway.Session
	// partial is the start of a frame.
	partial        []byte
	jobs, jobBytes int
	// receivers is by the ID of the call, and ready has those that may have something to send.
	receivers ordered.Map[uint64, receiver]
	ready     ordered.Ring[uint64]
	isReady   map[uint64]bool
}

// receiver is a pull or a stream.
type receiver interface {
	client
	// fill appends at most one answer to a write.
	fill(out *machine.Outgoing)
}

// Accept implements gateway.Gateway.
func (g *Gateway) Accept(accepted *gateway.Conn) gateway.Handler {
	c := &conn{Conn: accepted, gateway: g, isReady: map[uint64]bool{}}
	c.session = accepted.Open((*connListener)(c), nil)
	g.counts.connections++
	return c
}

// Receive implements gateway.Handler.
func (c *conn) Receive(data []byte) {
	// Each frame is gathered in memory of its own, because the queues keep the payloads.
	for len(data) > 0 && !c.Conn.Closed() {
		missing := api.FrameBytes(c.partial) - len(c.partial)
		taken := min(missing, len(data))
		c.partial, data = append(slices.Grow(c.partial, missing), data[:taken]...), data[taken:]
		switch frame, size := c.partial, api.FrameBytes(c.partial); {
		case size > api.MaxCallBytes:
			c.Close(fmt.Errorf("%w: a Pub/Sub call has %d bytes", wire.ErrMalformed, size))
		case size == len(frame):
			c.partial = nil
			c.handle(frame)
		}
	}
	c.updateHold()
}

func (c *conn) handle(frame []byte) {
	call := new(api.Call)
	if api.DecodeCall(frame, call) != nil {
		c.refuse(call.ID, invalid("The request is malformed, or has a list of more than %d elements.", wire.MaxListLength))
		return
	}
	to := c.receivers.Get(call.ID)
	s, _ := to.(*stream)
	switch {
	case call.Method == api.Continue && s != nil:
		s.request(call)
	case call.Method == api.Sent && s != nil:
		s.sent()
	case call.Method == api.Cancel && to != nil:
		to.end(nil)
	case call.Method == api.Continue, call.Method == api.Sent, call.Method == api.Cancel: // The call has ended meanwhile.
	case to != nil:
		c.Close(fmt.Errorf("%w: Pub/Sub call %d is in progress already", wire.ErrMalformed, call.ID))
	case call.Method == api.Pull:
		c.refuse(call.ID, c.startPull(call))
	case call.Method == api.StreamingPull:
		c.refuse(call.ID, c.startStream(call))
	default:
		c.startJob(call, len(frame))
	}
}

func (c *conn) startJob(call *api.Call, size int) {
	c.jobs, c.jobBytes = c.jobs+1, c.jobBytes+size
	done := func(answer *api.Answer) {
		c.jobs, c.jobBytes = c.jobs-1, c.jobBytes-size
		c.send(call.ID, answer)
		c.updateHold()
	}
	c.gateway.start(c.Peer, done, func(j *job) error {
		if call.Method == api.Publish {
			return j.publish(call, c.session)
		}
		return j.call(call)
	})
}

func (c *conn) updateHold() { c.Hold(c.jobs >= maxJobs || c.jobBytes >= maxJobBytes) }

func (c *conn) send(id uint64, answer *api.Answer) {
	if !c.Conn.Closed() {
		answer.ID = id
		c.Out = api.AppendAnswer(c.Out, answer)
		c.Wake()
	}
}

// refuse ends a call, unless err is nil.
func (c *conn) refuse(id uint64, err error) {
	switch to := c.receivers.Get(id); {
	case err == nil:
	case to != nil:
		to.end(err)
	default:
		c.send(id, &api.Answer{Error: refusal(err)})
	}
}

// subscriptionFor returns the subscription of a new pull or stream.
func (c *conn) subscriptionFor(call *api.Call) (*subscription, error) {
	s, err := c.gateway.subscription(call.Name, c.Peer.Grant, mayRead)
	switch {
	case err != nil:
		return nil, err
	case c.receivers.Len() >= maxReceivers || s.readers.Len() >= maxReaders:
		return nil, api.Errorf(api.ResourceExhausted, "A connection may have %d pulls and streams, and a subscription %d with outstanding messages.", maxReceivers, maxReaders)
	}
	return s, s.checkPullable()
}

// forget follows the end of a receiver, and tells its client of an error.
func (c *conn) forget(id uint64, err error) {
	c.receivers.Delete(id)
	c.refuse(id, err)
}

func (c *conn) markReady(id uint64) {
	if !c.isReady[id] {
		c.isReady[id] = true
		c.ready.Push(id)
	}
	c.Wake()
}

// Fill implements gateway.Handler.
func (c *conn) Fill(out *machine.Outgoing) {
	for c.ready.Len() > 0 && out.Len() < c.Env.Limit(gateway.WriteBytes) {
		id := c.ready.Pop()
		delete(c.isReady, id)
		if to := c.receivers.Get(id); to != nil {
			to.fill(out)
		}
	}
}

// Tick implements gateway.Handler. The adapter knows whether its client is alive.
func (*conn) Tick() {}

// Regrant implements gateway.Handler. Clients try again, and are then judged by their new rights.
func (c *conn) Regrant() {
	c.endReceivers(api.Errorf(api.Unavailable, "The permissions have changed."))
}

// Closed implements gateway.Handler.
func (c *conn) Closed(error) {
	c.endReceivers(nil)
	c.session.Close()
	c.gateway.counts.connections--
}

func (c *conn) endReceivers(err error) {
	for _, to := range c.receivers.All() {
		to.end(err)
	}
}

// connListener implements gateway.Listener.
type connListener conn

func (*connListener) Wake() {}

func (c *connListener) Answer(frame wire.Frame) {
	if ended, ok := frame.(*edge.Ended); ok {
		c.Close(durable.Err(ended.Reason))
	}
}
