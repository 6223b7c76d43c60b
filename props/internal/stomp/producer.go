package stomp

import (
	"bytes"
	"fmt"
	"strconv"
	"time"
)

const largeBytes = 20 << 10

// job is one message, and what the clients know of it. A producer never sends it twice.
type job struct {
	number int
	body   []byte
	// origin names the connection that sent it.
	origin string
	// transaction is nil if it was sent by itself.
	transaction *transaction

	// safe says that a receipt has vouched for it.
	safe bool
	// deliveredAsNew says that a worker got it with redelivered:false.
	delivered, deliveredAsNew bool
	// answered says that an ACK or its COMMIT has been sent, and doneAt is when the receipt for that came, or zero.
	answered bool
	doneAt   time.Duration
	results  int
}

type transaction struct {
	jobs       []*job
	commitSent bool
}

// awkward is a header's value that needs every escape.
const awkward = "a:b\\c\r\n"

type producer struct {
	*client
	bursts []burst
	// unproven is what the present connection has sent outside transactions since it last asked for a receipt.
	unproven []*job
}

func (r *run) startProducer(name string, p producerPlan) *producer {
	self := &producer{client: r.newClient(name, p.Version, p.Member), bursts: p.Bursts}
	self.onConnected = func() { self.unproven = nil }
	return self
}

// produce sends each burst in its time, or as soon after as there is a connection.
func (p *producer) produce() {
	const retry = 50 * time.Millisecond
	if len(p.bursts) == 0 {
		return
	}
	var try func()
	try = func() {
		if !p.ready() {
			p.run.After(retry, try)
			return
		}
		p.sendBurst(p.bursts[0])
		p.bursts = p.bursts[1:]
		p.produce()
	}
	p.run.After(p.bursts[0].After.Duration(), try)
}

func (p *producer) sendBurst(b burst) {
	if b.Ending >= commit {
		p.sendTransaction(b)
		return
	}
	for i := range int(b.Count) + 1 {
		j := p.newJob(b, nil)
		p.unproven = append(p.unproven, j)
		var proven func()
		if b.Ending == receiptForEach || b.Ending == receiptForLast && i == int(b.Count) {
			proven = p.vouch(nil)
		}
		p.sendJob(j, proven)
	}
	if b.Ending == disconnect {
		p.connected = false
		p.send(newFrame("DISCONNECT"), p.vouch(nil))
	}
}

func (p *producer) sendTransaction(b burst) {
	t, id := &transaction{}, strconv.Itoa(len(p.run.jobs))
	p.send(newFrame("BEGIN", "transaction", id), nil)
	for range int(b.Count) + 1 {
		j := p.newJob(b, t)
		t.jobs = append(t.jobs, j)
		p.sendJob(j, nil, "transaction", id)
	}
	switch b.Ending {
	case commit:
		t.commitSent = true
		p.send(newFrame("COMMIT", "transaction", id), p.vouch(t.jobs))
	case abort:
		p.send(newFrame("ABORT", "transaction", id), p.vouch(nil))
	}
}

// vouch returns what the next receipt proves, which is also true of all that came before it.
func (p *producer) vouch(committed []*job) func() {
	jobs := append(p.unproven, committed...)
	p.unproven = nil
	return func() {
		for _, j := range jobs {
			j.safe = true
		}
	}
}

func (p *producer) newJob(b burst, t *transaction) *job {
	j := &job{number: len(p.run.jobs), origin: fmt.Sprint(p.name, "/", p.Opened), transaction: t}
	j.body = fmt.Appendf(nil, "job %d\x00\n\n", j.number)
	if b.Large {
		j.body = bytes.Repeat(j.body, largeBytes/len(j.body))
	}
	p.run.jobs = append(p.run.jobs, j)
	return j
}

func (p *producer) sendJob(j *job, proven func(), headers ...string) {
	f := newFrame("SEND", append(headers, "destination", p.run.route.send, "persistent", "true", "job", strconv.Itoa(j.number), "awkward", awkward)...)
	f.Body = j.body
	p.send(f, proven)
}
