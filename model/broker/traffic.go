package broker

import (
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// timeArrival notes how long the first of some records took from its publisher's call.
func (b *Broker) timeArrival(records []byte) {
	var first wire.Record
	first.Read(records)
	b.Traffic.Arrival.Observe(time.Duration(b.Wall() - first.UnixNanos))
}

// AddReport takes the counts that the client has reported since its last report.
func (s *Session) AddReport(report *wire.Report) {
	s.reported.Add(report.Tally)
	b := s.broker
	if b.config.Mode == message.Routing {
		return // The broker has counted the bytes itself.
	}
	b.Traffic.Bytes += report.DirectBytes
	for _, traffic := range report.Traffic {
		if r := s.registrations.Get(traffic.Stream); r != nil {
			b.Traffic.CountByFilter(r.Topic, traffic.Messages, traffic.Bytes)
		}
	}
}
