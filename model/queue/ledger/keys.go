package ledger

import (
	"encoding/binary"

	"example.com/tandem/model/machine"
)

// First and End bound the keys that hold a ledger, and nothing else. Copying
// the range copies the ledger. Numbers in keys take eight bytes, big-endian.
//
//	qa                                   the header, with the applied index
//	qc QUEUE                             a queue's settings
//	qd QUEUE                             its tally
//	qe NAME                              a topic
//	qf NAME                              a schema
//	qg NAME                              a publisher's receipts
//	qm QUEUE PRIORITY     PLACE PART     a lane: one priority, in order of arrival
//	qm QUEUE ff LENGTH KEY PLACE PART    a chain: one ordering key, in that order
//
// The keys before qm are the catalog, which is small and is read whole at the
// start. A message with no ordering key is stored in its lane. A message with a
// key is stored in its chain, and its lane holds only a pointer. A key that is
// held up therefore costs no memory, however many messages wait behind it.
const (
	First = "q"
	End   = "r"
	// CatalogEnd ends the keys that Restore takes.
	CatalogEnd = messagePrefix

	headerKey      = "qa"
	settingsPrefix = "qc"
	tallyPrefix    = "qd"
	topicPrefix    = "qe"
	schemaPrefix   = "qf"
	receiptsPrefix = "qg"
	messagePrefix  = "qm"

	chainMarker = 0xff
)

// part is the last byte of a message's keys. Progress sorts before the body,
// so a page that has a body also has its progress.
type part byte

const (
	progressPart part = iota
	bodyPart
	pointerPart
)

// placeAndPartBytes is the length of the end of a message's key.
const placeAndPartBytes = 9

func queueKey(dst []byte, prefix string, queue uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, prefix...), queue)
}

func laneKey(dst []byte, queue uint64, priority uint8, place uint64) []byte {
	return binary.BigEndian.AppendUint64(append(queueKey(dst, messagePrefix, queue), priority), place)
}

func chainKey(dst []byte, queue uint64, key string, place uint64) []byte {
	dst = binary.AppendUvarint(append(queueKey(dst, messagePrefix, queue), chainMarker), uint64(len(key)))
	return binary.BigEndian.AppendUint64(append(dst, key...), place)
}

// Span is the keys from From up to, but not including, To.
type Span struct{ From, To []byte }

// QueueSpan holds all of a queue's messages.
func QueueSpan(queue uint64) Span {
	return Span{queueKey(nil, messagePrefix, queue), queueKey(nil, messagePrefix, queue+1)}
}

// LaneSpan holds one priority's places from first up to end.
func LaneSpan(queue uint64, priority uint8, first, end uint64) Span {
	return Span{laneKey(nil, queue, priority, first), laneKey(nil, queue, priority, end)}
}

// ChainSpan holds one ordering key's places from first up to end.
func ChainSpan(queue uint64, key string, first, end uint64) Span {
	return Span{chainKey(nil, queue, key, first), chainKey(nil, queue, key, end)}
}

// IsPage reports whether page is nothing but Puts of a ledger's keys.
func IsPage(page machine.Changes) bool {
	for pair, ok := page.Next(); ok; pair, ok = page.Next() {
		if pair.Kind != machine.Put || len(pair.Key) == 0 || pair.Key[0] != First[0] {
			return false
		}
	}
	return len(page) == 0
}
