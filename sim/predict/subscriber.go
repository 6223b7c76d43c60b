package predict

import (
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
)

type subscriber struct {
	application
	delivery client.Delivery
	working  bool
}

func (r *run) launchSubscriber(h *host) error {
	call := client.Call{Op: client.OpSubscribe, Filters: slices.Clone(h.Subscriber.Filters)}
	if err := call.Overflow.UnmarshalText([]byte(h.Subscriber.Overflow)); err != nil {
		return err
	}
	s := &subscriber{application: application{run: r, host: h}}
	return s.join(call, s.consume)
}

// consume takes deliveries until there are none, or one makes it work.
func (s *subscriber) consume() {
	r := s.run
	for now := r.world.Now(); !s.working && s.proceed(s.client.Next(s.process.Now(), s.call, &s.delivery)); {
		switch event := &s.delivery.Event; event.Kind {
		case 0:
			now += r.options.Calibration.Message
			s.process.Spend(r.options.Calibration.Message)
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
		s.process.After(d, func() {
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
