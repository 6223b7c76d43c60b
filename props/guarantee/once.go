package guarantee

import "example.com/tandem/model/message"

// checkOnce checks that a subscription sees a message at most once, and only messages that
// were published, unchanged, and that match.
func checkOnce(e *indexed) *Violation {
	for _, r := range e.readers {
		had, wanted := map[message.ID]bool{}, map[string][]span{}
		for i := range r.Seen {
			seen := &r.Seen[i]
			if !seen.IsMessage() {
				continue
			}
			if wanted[seen.Topic] == nil {
				wanted[seen.Topic] = r.possiblySubscribed(seen.Topic)
			}
			var fault string
			_, matches := enclosing(wanted[seen.Topic], instant(seen.At))
			switch p := e.publishers[seen.ID.Publisher]; {
			case p == nil || p.bySequence[seen.ID.Sequence] == nil || p.bySequence[seen.ID.Sequence].Begin > seen.At:
				fault = "which had not been published"
			case p.bySequence[seen.ID.Sequence].Topic != seen.Topic || p.bySequence[seen.ID.Sequence].Digest != seen.Digest:
				fault = "but not as it was published"
			case had[seen.ID]:
				fault = "for the second time"
			case !matches:
				fault = "which none of its filters matches"
			default:
				had[seen.ID] = true
				continue
			}
			return Violated(Once, seen.At, r.client.Name, "%s got %s, %s",
				r.Name, describe(e.name(seen.ID.Publisher), seen.ID.Sequence, seen.Topic), fault)
		}
	}
	return nil
}
