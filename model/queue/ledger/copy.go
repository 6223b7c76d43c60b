package ledger

import "example.com/tandem/model/machine"

// Empty reports whether there is no queue, topic or schema.
func (l *Ledger) Empty() bool { return l.queues.Len()+l.topics.Len()+l.schemas.Len() == 0 }

// IsPage reports whether page is nothing but Puts of a ledger's keys.
func IsPage(page machine.Changes) bool {
	for pair, ok := page.Next(); ok; pair, ok = page.Next() {
		if pair.Kind != machine.Put || len(pair.Key) == 0 || pair.Key[0] != First[0] {
			return false
		}
	}
	return len(page) == 0
}
