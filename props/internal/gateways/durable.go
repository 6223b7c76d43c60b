package gateways

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

const (
	queueName, jobTopic = "jobs", "job"
	endpoint            = "http://hooks.test/in"
	consumerID          = 77
)

// job is a confirmed message.
type job struct {
	id      uint64
	payload []byte
}

// work takes a queue through its life by the durable calls of two sessions. The suites
// for queues judge what a queue does. This one judges that each call and each answer
// means the same through any member.
func (r *run) work(j jobs) {
	r.call(r.listener, client.Call{Op: client.OpClose}) // It would be sent the jobs too.
	r.OnPost = func(*world.Process, machine.Effect) {
		r.require(false, Contract, "", "the broker posts a message that belongs to the gateway's own pusher")
	}
	producer := r.open("producer", r.member(0), edge.Peer{Grant: access.Unrestricted()}, false)
	if r.NoDisk && !r.Cluster {
		producer.do(func() {
			producer.OpenQueues()
			producer.Manage(&durable.Manage{Call: 1, Operation: durable.ListQueues})
		})
		err := durable.Err(expect[*durable.Suspended](producer).Refusal)
		r.Run(calm)
		r.require(errors.Is(err, durable.ErrUnavailable) && len(producer.answers) == 0, Contract, producer.name, "with no disk it is told %v and %+v", err, producer.answers)
		return
	}
	r.await("", "the queues do not serve", r.leader.Server.Queues().Serving)
	producer.openQueues()
	consumer := r.openConsumer("consumer", j)
	config := durable.QueueConfig{Name: queueName, Bindings: []durable.Binding{{Filter: topic.Filter{Pattern: jobTopic}}}}
	if j.Push {
		config.PushEndpoint, j.Ending = endpoint, completion
	}
	producer.manage(&durable.Manage{Operation: durable.CreateQueue, Queue: config})
	stored := producer.produce(j)

	number := consumer.attach(j)
	if j.Ending != completion {
		r.Run(calm)
		if !r.endConsumer(consumer, producer, j) {
			return
		}
		consumer = r.openConsumer("successor", j)
		number = consumer.attach(j)
	}
	consumer.consume(number, stored, j)
	if producer.ended {
		return
	}
	left := producer.manage(&durable.Manage{Operation: durable.ShowQueue, Name: queueName}).Queues
	r.require(len(left) == 1 && left[0].Messages == 0, Contract, producer.name, "after every message was acknowledged, the queue is %+v", left)
}

func (s *session) openQueues() {
	s.do(s.OpenQueues)
	expect[*durable.Opened](s)
}

// openConsumer returns a session that leaves its deliveries alone for now.
func (r *run) openConsumer(name string, j jobs) *session {
	s := r.open(name, r.member(1), edge.Peer{ID: consumerID, Grant: access.Unrestricted(), Pusher: j.Push}, false)
	s.paused = true
	s.openQueues()
	return s
}

func (s *session) manage(request *durable.Manage) *durable.Managed {
	request.Call = uint64(s.run.Now())
	s.do(func() { s.Manage(request) })
	answer := expect[*durable.Managed](s)
	s.run.require(answer.Call == request.Call && answer.Refusal.Err() == nil, Contract, s.name, "operation %d is answered by %+v", request.Operation, answer)
	return answer
}

// produce stores the jobs, and returns them. A repeat must be recognized until Finish, and not after.
func (s *session) produce(j jobs) (stored []job) {
	publish := func(sequence int) job {
		payload := fmt.Append(nil, "job ", sequence)
		if j.Large {
			payload = append(payload, make([]byte, payloadBytes-len(payload))...)
		}
		m := durable.Publication{Sequence: uint64(sequence), Topic: jobTopic, Record: wire.Record{Payload: slices.Clone(payload)}}
		s.do(func() { s.PublishConfirmed(&durable.Publish{Floor: 1, Messages: []durable.Publication{m}}) })
		got := expect[*durable.Confirm](s).Receipts
		s.run.require(len(got) == 1 && got[0].Sequence == m.Sequence && got[0].Count == 1 && got[0].Refusal.Err() == nil, Contract, s.name, "job %d is answered by %+v", sequence, got)
		return job{got[0].ID, payload}
	}
	for i := range 1 + int(j.Count) {
		stored = append(stored, publish(1+i))
	}
	s.run.require(publish(1).id == stored[0].id, Contract, s.name, "a repeat is stored again")
	s.do(func() { s.Finish(&durable.Finish{}) })
	s.run.Run(calm)
	fresh := publish(1)
	s.run.require(fresh.id != stored[0].id, Contract, s.name, "its receipts are kept after Finish")
	return append(stored, fresh)
}

// attach returns the number of the session's consumer.
func (s *session) attach(j jobs) uint64 {
	if j.Push {
		pushing := expect[*durable.Pushing](s)
		s.run.require(pushing.Queue == queueName && pushing.Endpoint == endpoint && pushing.Timeout > 0, Contract, s.name, "it is told to push by %+v", pushing)
		return pushing.Consumer
	}
	s.do(func() { s.Consume(&durable.Consume{Consumer: 1, Queue: queueName, Prefetch: 1 + int(j.Prefetch)}) })
	return expect[*durable.Consuming](s).Consumer
}

// endConsumer ends a consumer that has deliveries waiting, which must then be void.
// It reports whether the queue is still there.
func (r *run) endConsumer(s, producer *session, j jobs) bool {
	switch {
	case j.Ending == deletion:
		producer.manage(&durable.Manage{Operation: durable.DeleteQueue, Name: queueName})
		expect[*durable.Cancelled](s)
	case j.Ending == breach:
		s.do(func() { s.Consume(&durable.Consume{Consumer: 1, Queue: queueName}) })
		err := durable.Err(expect[*edge.Ended](s).Reason)
		r.require(errors.Is(err, wire.ErrMalformed), Contract, s.name, "a breach of the protocol ends it with %v", err)
	case j.Ending == replacement:
		r.openConsumer("replacement", j).close()
		expect[*durable.Suspended](s)
	case j.Ending == brokenTrunk && s.member != r.leader:
		r.Begin(deploy.Fault{Do: deploy.Reset, Node: &s.member.Node, Peer: &r.leader.Node})
		err := durable.Err(expect[*edge.Ended](s).Reason)
		r.require(errors.Is(err, durable.ErrUnavailable), Contract, s.name, "a broken trunk ends it with %v", err)
	default:
		s.close()
	}
	s.do(func() {
		r.require(s.NextDelivery() == nil, Contract, s.name, "a consumer that has ended is given a message")
	})
	r.Run(5 * calm)
	sharedTrunk := j.Ending == brokenTrunk && s.member != r.leader && s.member == producer.member
	r.require(producer.ended == sharedTrunk, Contract, producer.name, "the end of another session leaves it with %+v", producer.answers)
	return j.Ending != deletion
}

// consume takes and acknowledges every job, each of which must come once and whole.
func (s *session) consume(number uint64, stored []job, j jobs) {
	r := s.run
	s.paused = false
	s.Wake()
	for tag := uint64(1); len(stored) > 0; tag++ {
		r.await(s.name, "a stored job does not come", func() bool { return len(s.deliveries) > 0 })
		d := s.deliveries[0]
		r.require(j.Push || len(s.deliveries) <= 1+int(j.Prefetch), guarantee.Bounded, s.name, "it holds %d jobs", len(s.deliveries))
		i := slices.IndexFunc(stored, func(wanted job) bool { return wanted.id == d.ID && bytes.Equal(wanted.payload, d.Record.Payload) })
		inOrder := i == 0 || i > 0 && j.Ending != completion // What a lost consumer held comes after a back-off.
		r.require(inOrder && d.Consumer == number && d.Tag == tag && d.Topic == jobTopic && d.Sender == "producer", Contract, s.name,
			"delivery %d is job %d of those left, with the tag %d and the sender %q", tag, i, d.Tag, d.Sender)
		s.deliveries, stored = s.deliveries[1:], slices.Delete(stored, i, i+1)
		report := &durable.Report{Consumer: number, Number: tag, Taken: tag, Answers: []durable.Answer{{Tag: tag, Verdict: durable.Ack}}}
		s.do(func() { s.Settle(report) })
		r.require(*expect[*durable.Reported](s) == durable.Reported{Consumer: number, Number: tag}, Contract, s.name, "report %d is answered wrongly", tag)
	}
	r.Run(calm)
	r.require(len(s.deliveries)+len(s.answers) == 0, guarantee.Once, s.name, "after the last job it has %d more, and %+v", len(s.deliveries), s.answers)
}
