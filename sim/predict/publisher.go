package predict

import (
	"math"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
)

// wallAtZero is a plausible Unix time, so that time stamps have their real size.
const wallAtZero = 1_800_000_000 * time.Second

// headStart is how early the lab's publishers wake.
const headStart = 100 * time.Microsecond

type publisher struct {
	application
	message  message.Message
	first    int             // the scenario's number for this process's first message
	sent     []time.Duration // by sequence number, less one
	sleeping bool
}

func (r *run) launchPublisher(h *host) error {
	for r.started && h.next < h.Publisher.Messages && r.start+h.Publisher.Due(h.next) < r.world.Now() {
		h.next++ // It fell due while the host had no process.
	}
	p := &publisher{application: application{run: r, host: h}, first: h.next}
	if len(r.payload) < h.Publisher.SizeBytes {
		r.payload = make([]byte, h.Publisher.SizeBytes)
	}
	p.message = message.Message{Topic: h.Publisher.Topic, Payload: r.payload[:h.Publisher.SizeBytes]}
	if err := p.join(client.Call{Op: client.OpRegister, Topic: h.Publisher.Topic}, p.publish); err != nil {
		return err
	}
	r.senders[p.client.ID()] = p
	return nil
}

// publish sends what is due. As on real sockets, the first message is written
// at once, and those that follow it closely share their writes.
func (p *publisher) publish() {
	if p.send(1) {
		p.process.Drain()
		p.process.Do(func() { p.send(math.MaxInt) })
	}
}

// send publishes up to count messages, and reports whether more may be due.
func (p *publisher) send(count int) bool {
	r, h := p.run, p.host
	cost := r.options.Calibration.Message + r.options.Calibration.KiB*time.Duration(len(p.message.Payload))>>10
	for now := r.world.Now(); !p.sleeping && h.next < h.Publisher.Messages; now += cost {
		if due := r.start + h.Publisher.Due(h.next); due > r.world.Now() {
			p.sleepUntil(due)
			return false
		}
		if count--; count < 0 {
			return true
		}
		if _, err := p.client.Publish(p.process.Now(), &p.message, int64(wallAtZero+now), false); !p.proceed(err) {
			return false
		}
		p.process.Spend(cost)
		p.sent = append(p.sent, now-r.start)
		h.next++
		r.lastMove = now
	}
	return false
}

// sleepUntil wakes early and spins, as a punctual sender has to.
func (p *publisher) sleepUntil(due time.Duration) {
	w, costs := p.run.world, &p.run.options.Calibration
	p.sleeping = true
	w.At(due-max(headStart, costs.Wake+costs.Resume), func() {
		p.process.Do(func() {
			p.process.SpinUntil(due)
			p.process.Do(func() {
				p.sleeping = false
				p.publish()
			})
		})
	})
}
