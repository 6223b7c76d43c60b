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
	for _, q := range slices.Concat(s.waiting, s.surveyed) {
		asked[q.id()]++
	}
	a.Require(maps.Equal(s.asked, asked), "the status counts each asker's questions, and remembers no other asker")
}
