package guarantee

import "example.com/tandem/model/message"

// checkOrdered: a subscription sees each publisher's messages on a topic in the
// order of publishing; in routing and direct mode, across topics too.
func checkOrdered(e *evidence) *Violation {
	type lane struct {
		publisher message.PeerID
		topic     string
	}
	acrossTopics := e.Mode == message.Routing || e.Mode == message.Direct
	for _, r := range e.readers {
		newest := map[lane]uint64{}
		for i := range r.Seen {
			seen := &r.Seen[i]
			if !seen.IsMessage() {
				continue
			}
			key := lane{seen.ID.Publisher, seen.Topic}
			if acrossTopics {
				key.topic = ""
			}
			if seen.ID.Sequence < newest[key] {
				return Violated(Ordered, seen.At, r.client.Name, "%s got %s after message %d",
					r.Name, describe(e.name(key.publisher), seen.ID.Sequence, seen.Topic), newest[key])
			}
			newest[key] = seen.ID.Sequence
		}
	}
	return nil
}
