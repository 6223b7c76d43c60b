package pubsub

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/machine"
)

// job is one message, whose data is its number.
type job struct {
	number int
	key    string
	// unwanted says that the filter leaves it out, and poison that every worker nacks it.
	unwanted, poison bool
	// follows is the last wanted job with its key that had an ID when this one was sent.
	follows *job
	// id is the one that its publisher was given, and seenAs the one that it was delivered with.
	id, seenAs uint64
	progress
}

// progress is what a seek undoes.
type progress struct {
	// answered says that an ack has been sent, and settled that one was confirmed, at settledAt.
	delivered, answered, settled bool
	settledAt                    time.Duration
	// leasedUntil is a time before which the latest delivery's deadline cannot pass.
	leasedUntil time.Duration
	deadAs      uint64
}

func (r *run) jobOf(who string, data []byte) *job {
	number, err := strconv.Atoi(string(data))
	r.require(err == nil && number < len(r.jobs), Delivery, who, "nobody published %q", data)
	return r.jobs[number]
}

type publisher struct {
	*client
	requests []request
	// last is by ordering key.
	last map[string]*job
}

func (p *publisher) next() {
	if len(p.requests) > 0 {
		p.run.After(p.requests[0].After.Duration(), p.publish)
	}
}

func (p *publisher) publish() {
	r, request := p.run, p.requests[0]
	if !p.Open() {
		r.After(calm, p.publish)
		return
	}
	call, first := &api.Call{Method: api.Publish, Name: jobsTopic}, len(r.jobs)
	for number := first; number <= first+int(request.Count); number++ {
		j := &job{number: number, unwanted: r.Filter && number%4 == 3, poison: r.Feature == deadLetters && number%5 == 1}
		m := api.Message{Data: []byte(strconv.Itoa(number))}
		if request.Key != 0 {
			j.key = fmt.Sprint(p.name, "/", request.Key)
		}
		if j.unwanted {
			m.Attributes = map[string]string{"unwanted": ""}
		}
		m.OrderingKey, j.follows = j.key, p.last[j.key]
		call.Messages, r.jobs = append(call.Messages, m), append(r.jobs, j)
	}
	p.call(call, func(answer *api.Answer) {
		p.excuse(answer)
		for i, id := range answer.MessageIDs {
			j := r.jobs[first+i]
			j.id = id
			r.require(j.seenAs == 0 || j.seenAs == id, Delivery, p.name, "job %d has the ID %d, and was delivered as %d", j.number, id, j.seenAs)
			if j.key != "" && !j.unwanted {
				p.last[j.key] = j
			}
		}
		p.requests = p.requests[1:]
		p.next()
	})
}

// judge takes a delivery, which the broker made no sooner than askedAt.
func (r *run) judge(who string, m *api.Message, askedAt time.Duration) *job {
	j := r.jobOf(who, m.Data)
	r.require(!j.unwanted, Delivery, who, "job %d does not match the filter", j.number)
	r.require((j.id == 0 || j.id == m.ID) && (j.seenAs == 0 || j.seenAs == m.ID) && m.OrderingKey == j.key, Delivery, who, "job %d comes as %+v", j.number, m)
	// A dead letter may have used up its attempts on deliveries that were lost on the way.
	if before := j.follows; r.Ordering && before != nil && r.Feature != deadLetters {
		r.require(before.delivered, Delivery, who, "job %d comes before job %d, with the same key", j.number, before.number)
	}
	// The failure of an earlier message with its key takes a delivery back, even while that is on its way.
	recallable := r.Ordering && j.key != ""
	if r.ExactlyOnce {
		r.require(!j.settled || recallable && askedAt <= j.settledAt, ExactlyOnce, who, "job %d comes after a confirmed ack", j.number)
		r.require(recallable || r.Now() >= j.leasedUntil, ExactlyOnce, who, "job %d comes again %v before its deadline", j.number, j.leasedUntil-r.Now())
	}
	j.seenAs, j.delivered, j.leasedUntil = m.ID, true, askedAt+ackDeadline
	return j
}

// takePost is the push endpoint, which refuses some posts at first.
func (r *run) takePost(effect machine.Effect) string {
	var body struct {
		Message struct {
			Data        []byte
			MessageID   uint64 `json:",string"`
			OrderingKey string
		}
	}
	r.require(json.Unmarshal(effect.Data, &body) == nil, Delivery, "endpoint", "it is posted %q", effect.Data)
	fresh := !r.jobOf("endpoint", body.Message.Data).delivered
	j := r.judge("endpoint", &api.Message{Data: body.Message.Data, ID: body.Message.MessageID, OrderingKey: body.Message.OrderingKey}, r.Now())
	if fresh && j.number%2 == 0 {
		return [...]string{"203", "503", "500"}[j.number%3]
	}
	j.answered = true
	return [...]string{"200", "201", "204"}[j.number%3]
}

type worker struct {
	*client
	workerPlan
	// held is deliveries that it has yet to answer. It is busy while it has any.
	held      []held
	receiving bool
}

type held struct {
	*job
	ackID string
}

func (r *run) startWorker(p workerPlan) *worker {
	w := &worker{client: r.newClient("worker", root, p.Member), workerPlan: p}
	w.onOpen = w.receive
	return w
}

// receive opens a stream, or makes a pull, unless one is in progress.
func (w *worker) receive() {
	if w.receiving || w.stopped || !w.Open() {
		return
	}
	r, askedAt, limit := w.run, w.run.Now(), int(w.Outstanding)+1
	call := &api.Call{Method: api.Pull, Name: jobs, MaxMessages: int64(limit), Deadline: ackDeadline}
	if w.workerPlan.Stream {
		call.Method = api.StreamingPull
	}
	w.receiving = true
	var mine []string
	w.call(call, func(answer *api.Answer) {
		w.excuse(answer)
		for i := range answer.Messages {
			m := &answer.Messages[i]
			w.held, mine = append(w.held, held{r.judge(w.name, m, askedAt), m.AckID}), append(mine, m.AckID)
			if len(w.held) == 1 {
				r.After(w.Think.Duration(), w.answer)
			}
		}
		mine = slices.DeleteFunc(mine, func(id string) bool { return !slices.ContainsFunc(w.held, func(h held) bool { return h.ackID == id }) })
		r.require(len(mine) <= limit || r.Ordering && w.workerPlan.Stream, Delivery, w.name, "it holds %d messages, and asked for %d", len(mine), limit)
		if answer.Error.Code != api.OK || !w.workerPlan.Stream {
			w.receiving = false
			r.After(calm/10, w.receive)
		}
	})
}

func (w *worker) answer() {
	if w.stopped {
		return
	}
	r, h, next := w.run, w.held[0], acknowledge
	w.held = w.held[1:]
	if len(w.held) > 0 {
		r.After(w.Think.Duration(), w.answer)
	}
	if len(w.Habits) > 0 {
		next, w.Habits = w.Habits[0], w.Habits[1:]
	}
	if h.poison {
		next = nack
	}
	call, sentAt := &api.Call{Method: api.ModifyAckDeadline, Name: jobs, AckIDs: []string{h.ackID}}, r.Now()
	switch next {
	case acknowledge:
		call.Method, h.answered = api.Acknowledge, true
	case nack:
		h.leasedUntil = 0
	case extend:
		call.Deadline = longDeadline
	case dropConnection:
		w.reconnect()
		return
	default:
		return
	}
	w.call(call, func(answer *api.Answer) {
		w.excuse(answer)
		switch {
		case len(answer.Acked.Done) > 0:
			r.require(!h.settled, ExactlyOnce, w.name, "two acks of job %d are confirmed", h.number)
			h.settled, h.settledAt = true, r.Now()
		case len(answer.Modified.Done) > 0 && next == extend:
			h.leasedUntil = sentAt + longDeadline
		}
	})
}
