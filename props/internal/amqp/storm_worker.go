package amqp

import (
	"slices"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/props/internal/amqp/reference"
	"example.com/tandem/props/suite"
)

// worker consumes one queue, and answers each message after a pause.
type worker struct {
	*peer
	workerPlan
	storm *storm
	queue string
	// held is the deliveries that it has yet to answer, oldest first.
	held []held
	// latest is the last first delivery to each consumer, from each publisher's connection.
	latest map[[2]string]int
	// open is the transaction whose commit has not been answered.
	open          *transaction
	busy, retired bool
}

type held struct {
	*stage
	tag uint64
}

func (s *storm) startWorker(name string, p workerPlan) *worker {
	w := &worker{workerPlan: p, storm: s, queue: suite.At(workedQueues, p.Queue)}
	w.peer = s.startClient(name, w.begin, w.take)
	return w
}

func (w *worker) begin() {
	w.held, w.latest, w.open, w.busy = nil, map[[2]string]int{}, nil, false
	if w.Transactional {
		w.send(1, &codec.TxSelect{})
	}
	w.send(1, &codec.BasicQos{PrefetchCount: uint16(w.Prefetch), Global: w.Global})
	w.send(1, &codec.BasicConsume{Queue: w.queue, ConsumerTag: "first"})
	if w.Global {
		w.send(1, &codec.BasicConsume{Queue: w.queue, ConsumerTag: "second"})
	}
}

// retire closes the worker's connection properly, so that its last answers count.
func (w *worker) retire() {
	w.retired, w.OnClose = true, nil
	if w.connected() {
		w.Redial = false
		w.send(0, &codec.ConnectionClose{Code: codec.ReplySuccess})
		w.run.await(w.name, "its close is not answered", func() bool { return !w.Open() })
	}
	w.Drop()
}

func (s *storm) retiring() bool { return len(s.workers) > 0 && s.workers[0].retired }

func (w *worker) take(e event) {
	switch m := e.Method.(type) {
	case *codec.BasicDeliver:
		s := w.storm.fates.delivered(w.peer, w.queue, e)
		w.require(!slices.ContainsFunc(w.held, func(h held) bool { return h.stage == s }), Redelivers, "it is sent %s, which it holds", s)
		w.held = append(w.held, held{s, m.DeliveryTag})
		w.require(w.Prefetch == 0 || len(w.held) <= int(w.Prefetch), Prefetch, "it holds %d messages, with a prefetch of %d", len(w.held), w.Prefetch)
		// What a lost consumer had yet to be sent comes back late, and is not marked.
		if path := [2]string{m.ConsumerTag, s.sender}; !m.Redelivered && s.deaths == 0 && !w.storm.cutting && !w.storm.retiring() {
			w.require(s.Serial >= w.latest[path], Routes, "message %d comes after message %d of the same channel", s.Serial, w.latest[path])
			w.latest[path] = s.Serial
		}
	case *codec.TxCommitOk:
		w.require(w.open != nil, Transactions, "it is told of a commit that it did not ask for")
		w.open.committedAt, w.open = w.run.Now(), nil
	case *codec.ConnectionCloseOk:
		w.Drop()
	}
	w.schedule()
}

func (w *worker) schedule() {
	if w.busy || w.open != nil || len(w.held) == 0 {
		return
	}
	w.busy = true
	opened := w.Opened
	w.Process.After(w.run.UpTo(w.Pause.Duration()), func() {
		if w.Opened == opened && w.connected() && !w.retired {
			w.busy = false
			w.answer()
			w.schedule()
		}
	})
}

// answer deals with one message. A fussy worker refuses each only a few times, so that all come to an end.
func (w *worker) answer() {
	const mostRefusals = 4
	d := suite.Dice(w.run.Rand().IntN)
	i := suite.Pick(d, 0, 0, d(len(w.held)))
	h := w.held[i]
	w.held = slices.Delete(w.held, i, i+1)
	fussy := w.Fussy && h.deaths+h.requeues < mostRefusals
	if w.Transactional && fussy && d.OneIn(4) {
		w.acknowledge(h, &transaction{})
		w.send(1, &codec.TxRollback{})
	}
	if w.Transactional {
		w.open = &transaction{committing: true}
	}
	switch {
	case fussy && d.OneIn(4):
		h.requeues++
		w.send(1, &codec.BasicNack{DeliveryTag: h.tag, Requeue: true})
	case fussy && d.OneIn(3):
		h.rejected = true
		w.send(1, &codec.BasicReject{DeliveryTag: h.tag})
	case w.Transactional:
		w.acknowledge(h, w.open)
	default:
		w.acknowledgeUpTo(h, i)
	}
	if w.Transactional {
		w.send(1, &codec.TxCommit{})
	}
}

// acknowledge acks a message in a transaction that also publishes its result.
func (w *worker) acknowledge(h held, t *transaction) {
	w.storm.fates.send(w.peer, reference.Message{Key: results, Persistent: true}, 0, t)
	h.ackedIn = append(h.ackedIn, t)
	w.send(1, &codec.BasicAck{DeliveryTag: h.tag})
}

// acknowledgeUpTo acks a message together with so many older ones.
func (w *worker) acknowledgeUpTo(h held, older int) {
	for _, each := range append(w.held[:older:older], h) {
		each.acked = true
	}
	w.held = w.held[older:]
	w.send(1, &codec.BasicAck{DeliveryTag: h.tag, Multiple: older > 0})
}
