package predict

import (
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/sim/deploy"
)

type subscriber struct {
	*deploy.Client
	run          *run
	host         *host
	subscription client.CallID
	delivery     client.Delivery
	working      bool
}

func (r *run) launchSubscriber(h *host) {
	call := client.Call{Op: client.OpSubscribe, Filters: slices.Clone(h.Subscriber.Filters)}
	call.Overflow = h.Subscriber.Overflow
	s := &subscriber{run: r, host: h}
	s.Client, s.subscription = r.join(h, call, s.consume)
}

// consume takes deliveries until there are none, or one makes it work.
func (s *subscriber) consume() {
	r := s.run
	for now := r.Now(); !s.working && r.proceed(s.host, s.Model.Next(s.Now(), s.subscription, &s.delivery)); {
		switch event := &s.delivery.Event; event.Kind {
		case 0:
			now += r.options.Calibration.Message
			s.Spend(r.options.Calibration.Message)
			s.record(now)
			s.work()
		case message.Gap:
			r.result.Lost += int(event.Count)
		case message.Interrupted:
			r.result.Interruptions++
		}
	}
}

func (s *subscriber) work() {
	if d := s.host.Subscriber.Work; d > 0 {
		s.working = true
		s.After(d, func() {
			s.working = false
			s.consume()
		})
	}
}

func (s *subscriber) record(now time.Duration) {
	r, id := s.run, s.delivery.Message.ID
	from := r.senders[id.Publisher]
	number := from.first + int(id.Sequence) - 1
	sample := Sample{
		Publisher: from.host.index, Subscriber: s.host.index, Sequence: uint32(number + 1),
		Due: from.host.Publisher.Due(number), Sent: from.sent[id.Sequence-1], Received: now - r.start,
	}
	r.lastMove = now
	r.result.Delivered++
	r.result.Latencies = append(r.result.Latencies, sample.Received-sample.Due)
	if r.options.KeepSamples {
		r.result.Samples = append(r.result.Samples, sample)
	}
}
