package client

import "example.com/tandem/model/internal/ordered"

// recalls is a lease's part in key batches, whose rules are at durable.Deliver's Follows.
type recalls struct {
	// recalling has, for each ordering key whose deliveries may have been recalled on their
	// way here, the number of the report that recalls them.
	recalling ordered.Map[string, uint64]
	// batched says that some delivery has followed another. Until then there is
	// nothing to recall from the buffer or from the application.
	batched bool
}

// recall forgets the deliveries that follow a failed one under its key.
func (k *consumer) recall(key string, failed uint64) {
	k.recalling.Put(key, k.lastReport+1)
	k.gathering.recalled = append(k.gathering.recalled, key)
	if !k.batched {
		return
	}
	k.queues.Cover("durable.recall")
	for tag, d := range k.held.All() {
		if d.follows && tag > failed && d.key == key {
			k.forget(tag)
		}
	}
	for range k.buffer.Len() {
		if d := k.buffer.Pop(); !d.follows || d.Message.OrderingKey != key {
			k.buffer.Push(d)
		}
	}
}

// admit reports whether a delivery that has just arrived is one to keep.
func (k *consumer) admit(key string, follows bool) bool {
	if !follows {
		k.recalling.Delete(key)
		return true
	}
	k.batched = true
	return !k.recalling.Has(key)
}

// endRecalls follows a report's confirmation, after which nothing that it recalled can arrive.
func (k *consumer) endRecalls(r *report) {
	for _, key := range r.recalled {
		if k.recalling.Get(key) == r.number {
			k.recalling.Delete(key)
		}
	}
}
