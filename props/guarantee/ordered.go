package guarantee

import "example.com/tandem/model/message"

// checkOrdered checks that a subscription sees each publisher's messages in the order of
// publishing, across topics too.
func checkOrdered(e *indexed) *Violation {
	for _, r := range e.readers {
		newest := map[message.PeerID]uint64{}
		for i := range r.Seen {
			seen := &r.Seen[i]
			if !seen.IsMessage() {
				continue
			}
			publisher := seen.ID.Publisher
			if seen.ID.Sequence < newest[publisher] {
				return Violated(Ordered, seen.At, r.client.Name, "%s got %s after message %d",
					r.Name, describe(e.name(publisher), seen.ID.Sequence, seen.Topic), newest[publisher])
			}
			newest[publisher] = seen.ID.Sequence
		}
	}
	return nil
}
