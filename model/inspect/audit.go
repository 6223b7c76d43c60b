package inspect

import (
	"maps"
	"slices"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// Audit checks the service's own state.
func (s *Service) Audit(a *machine.Audit) {
	asked := map[message.PeerID]int{}
	for _, q := range slices.Concat(s.waiting, s.surveyed, s.sample.waiting, s.sample.sampled) {
		asked[q.id()]++
	}
	a.Require(maps.Equal(s.asked, asked), "the status counts each asker's questions, and remembers no other asker")
	remembered := 0
	for id, session := range s.broker.Sessions() {
		if _, has := s.sample.digests[id]; has && session.Conn() != nil {
			remembered++
		}
	}
	a.Require(remembered == len(s.sample.digests), "the totals keep the reports of connected clients only")
}
