package predict

import (
	"math"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/sim/deploy"
)

// headStart is how early the lab's publishers wake.
const headStart = 100 * time.Microsecond

type publisher struct {
	*deploy.Client
	run      *run
	host     *host
	message  message.Message
	first    int             // the scenario's number for this process's first message
	sent     []time.Duration // by sequence number, less one
	sleeping bool
}

func (r *run) launchPublisher(h *host) {
	for r.started && h.next < h.Publisher.Messages && r.start+h.Publisher.Due(h.next) < r.Now() {
		h.next++ // It fell due while the host had no process.
	}
	p := &publisher{run: r, host: h, first: h.next}
	if len(r.payload) < h.Publisher.SizeBytes {
		r.payload = make([]byte, h.Publisher.SizeBytes)
	}
	p.message = message.Message{Topic: h.Publisher.Topic, Payload: r.payload[:h.Publisher.SizeBytes]}
	p.Client, _ = r.join(h, client.Call{Op: client.OpRegister, Topic: h.Publisher.Topic}, p.publish)
	r.senders[p.Model.ID()] = p
}

// publish sends what is due. As on real sockets, the first message is written
// at once, and those that follow it closely share their writes.
func (p *publisher) publish() {
	if p.send(1) {
		p.Drain()
		p.Do(func() { p.send(math.MaxInt) })
	}
}

// send publishes up to count messages, and reports whether more may be due.
func (p *publisher) send(count int) bool {
	r, h := p.run, p.host
	cost := r.options.Calibration.Message + r.options.Calibration.KiB*time.Duration(len(p.message.Payload))>>10
	for now := r.Now(); !p.sleeping && h.next < h.Publisher.Messages; now += cost {
		if due := r.start + h.Publisher.Due(h.next); due > r.Now() {
			p.sleepUntil(due)
			return false
		}
		if count == 0 {
			return true
		}
		count--
		_, _, err := p.Model.Publish(p.Now(), &p.message, int64(deploy.Epoch+now))
		if !r.proceed(h, err) {
			return false
		}
		p.Spend(cost)
		p.sent = append(p.sent, now-r.start)
		h.next++
		r.lastMove = now
	}
	return false
}

// sleepUntil wakes early and spins, as a punctual sender has to.
func (p *publisher) sleepUntil(due time.Duration) {
	w, costs := p.run.World, &p.run.options.Calibration
	p.sleeping = true
	w.At(due-max(headStart, costs.Wake+costs.Resume), func() {
		p.Do(func() {
			p.SpinUntil(due)
			p.Do(func() {
				p.sleeping = false
				p.publish()
			})
		})
	})
}
