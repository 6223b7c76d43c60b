package guarantee

import "example.com/tandem/model/message"

// checkOrdered checks that a subscription sees each publisher's messages in the order of
// publishing, across the topics of one urgency too.
func checkOrdered(e *indexed) *Violation {
	for _, r := range e.readers {
		type lane struct {
			publisher message.PeerID
			urgency   message.Urgency
		}
		newest := map[lane]uint64{}
		for i := range r.Seen {
			seen := &r.Seen[i]
			if !seen.IsMessage() {
				continue
			}
			publisher := seen.ID.Publisher
			at := lane{publisher, e.publishers[publisher].bySequence[seen.ID.Sequence].Urgency}
			if seen.ID.Sequence < newest[at] {
				return Violated(Ordered, seen.At, r.client.Name, "%s got %s after message %d",
					r.Name, describe(e.name(publisher), seen.ID.Sequence, seen.Topic), newest[at])
			}
			newest[at] = seen.ID.Sequence
		}
	}
	return nil
}
