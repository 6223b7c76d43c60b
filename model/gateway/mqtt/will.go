package mqtt

import (
	"errors"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// willGrace is how long a new gateway keeps back the wills that are due. Every subscriber has lost
// its connection too, and one whose session is not stored would miss them.
const willGrace = 3 * time.Second

// will is stored before its CONNACK, whether or not its session is.
type will struct {
	topic  string
	record wire.Record
	// delay is in seconds.
	delay uint32
	// loaded says that an earlier gateway took it.
	loaded bool
}

func (g *Gateway) newWill(p *packet.Publish, publisher uint64) *will {
	return &will{
		topic: string(p.Topic), delay: p.Properties.Number(packet.WillDelay, 0),
		record: wire.Record{Headers: g.appendHeaders(nil, p, publisher), Payload: slices.Clone(p.Payload)},
	}
}

// publishWill publishes the will under the rights that its user has now. Its record is deleted in
// the same step, so it is published once, whatever fails.
func (s *session) publishWill() {
	g, w := s.gateway, s.will
	publication := durable.Publication{Topic: w.topic, Record: w.record}
	publication.Record.UnixNanos, publication.Changes = s.env.Wall(), []durable.Change{s.willChange(nil)}
	link, done := g.host.OpenAs(s.user, nil), s.change(func() { s.will = nil })
	link.Publish(publication, func(_ uint64, err error) {
		switch {
		case err == nil:
			g.counts.wills++
			done(nil)
		case reasonFor(err) == packet.ShuttingDown || errors.Is(err, durable.ErrDiskFull) && s.claimant == nil:
			done(err)
		default:
			s.env.Cover("mqtt.will-refused")
			s.env.Log(machine.Warn, "a will is refused", "client", s.id, "user", s.user, "topic", w.topic, "cause", err.Error())
			g.counts.refusedWills++
			g.housekeeping().Write(publication.Changes, done)
		}
	})
	link.Close()
}
