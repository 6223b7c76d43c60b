package ledger

import (
	"encoding/binary"

	"example.com/tandem/model/machine"
)

// First and End bound the keys that hold a ledger, and nothing else. Copying the range
// copies the ledger. Numbers in keys take eight bytes, big-endian. The store puts the
// number of the partition before each key.
//
//	qa                                   the header, with the applied index
//	qb                                   what format 2 adds to the header
//	qc QUEUE                             a queue's settings
//	qd QUEUE                             its tally
//	qe NAME                              a topic
//	qf NAME                              a schema
//	qg NAME                              a publisher's receipts
//	qh QUEUE                             a queue's snapshots
//	qi LETTER AREA                       an area that is to be swept
//	qj TOPIC                             a retained value
//	qk NAME                              a publisher's will
//	ql KEY                               a gateway's record
//
//	qm AREA PRIORITY      PLACE PART     a lane: one priority, in order of arrival
//	qm AREA ff LENGTH KEY PLACE PART     a chain: one ordering key, in that order
//	qn BODY                              a body's label, if a journal refers to it
//	qo BODY                              a body: one message's headers and payload
//	qp BLOCK                             the counts of references to 256 bodies
//	qr NUMBER                            a note of changes to those counts
//	qs AREA DUE BODY PART                a queue's schedule of delayed messages
//	qt QUEUE END                         an extent of a queue's journal
//
// The keys before qm are the catalog, which is small and is read whole at the start.
//
// A message with no ordering key has its entry in its lane. A message with a key has its
// entry in its chain, and its lane holds only a pointer. A key that is held up therefore
// costs no memory, however many messages wait behind it.
//
// An entry holds a small message that went to one queue. Any other message is stored once,
// as a body, and entries, schedules and journals refer to it.
const (
	First = "q"
	End   = "r"
	// CatalogEnd ends the keys that Restore takes.
	CatalogEnd = entryPrefix

	headerKey       = "qa"
	sharedKey       = "qb"
	settingsPrefix  = "qc"
	tallyPrefix     = "qd"
	topicPrefix     = "qe"
	schemaPrefix    = "qf"
	receiptsPrefix  = "qg"
	snapshotsPrefix = "qh"
	sweepPrefix     = "qi"
	valuePrefix     = "qj"
	willPrefix      = "qk"
	recordPrefix    = "ql"
	entryPrefix     = "qm"
	labelPrefix     = "qn"
	bodyPrefix      = "qo"
	countsPrefix    = "qp"
	notePrefix      = "qr"
	schedulePrefix  = "qs"
	journalPrefix   = "qt"

	chainMarker = 0xff
)

// part is the last byte of an entry's keys. Progress sorts before the message,
// so a page that has a message also has its progress.
type part byte

const (
	progressPart part = iota
	messagePart
	pointerPart
)

const (
	numberBytes = 8
	// placeAndPartBytes is the length of the end of an entry's key.
	placeAndPartBytes = numberBytes + 1
)

func numberKey(dst []byte, prefix string, numbers ...uint64) []byte {
	dst = append(dst, prefix...)
	for _, n := range numbers {
		dst = binary.BigEndian.AppendUint64(dst, n)
	}
	return dst
}

// lastNumber returns the number with which a key ends.
func lastNumber(key []byte) uint64 {
	var number [numberBytes]byte
	copy(number[:], key[max(0, len(key)-numberBytes):])
	return binary.BigEndian.Uint64(number[:])
}

func laneKey(dst []byte, area uint64, priority uint8, place uint64) []byte {
	return binary.BigEndian.AppendUint64(append(numberKey(dst, entryPrefix, area), priority), place)
}

func chainKey(dst []byte, area uint64, key string, place uint64) []byte {
	dst = binary.AppendUvarint(append(numberKey(dst, entryPrefix, area), chainMarker), uint64(len(key)))
	return binary.BigEndian.AppendUint64(append(dst, key...), place)
}

// Span is the keys from From up to, but not including, To.
type Span struct{ From, To []byte }

func numberSpan(prefix string, first, end uint64) Span {
	return Span{numberKey(nil, prefix, first), numberKey(nil, prefix, end)}
}

// EntrySpan holds all of a queue's entries.
func (q *Queue) EntrySpan() Span { return numberSpan(entryPrefix, q.entryArea(), q.entryArea()+1) }

// LaneSpan holds one priority's places from first up to end.
func (q *Queue) LaneSpan(priority uint8, first, end uint64) Span {
	return Span{laneKey(nil, q.entryArea(), priority, first), laneKey(nil, q.entryArea(), priority, end)}
}

// ChainSpan holds one ordering key's places from first up to end.
func (q *Queue) ChainSpan(key string, first, end uint64) Span {
	return Span{chainKey(nil, q.entryArea(), key, first), chainKey(nil, q.entryArea(), key, end)}
}

// JournalSpan holds the extent that has a position, and all later ones.
func (q *Queue) JournalSpan(position uint64) Span {
	return Span{numberKey(nil, journalPrefix, q.ID, position+1), numberKey(nil, journalPrefix, q.ID+1)}
}

// ScheduleSpan holds the delayed messages that are due at or after a time.
func (q *Queue) ScheduleSpan(from WallTime) Span {
	return Span{numberKey(nil, schedulePrefix, q.ScheduleArea(), uint64(from)), numberKey(nil, schedulePrefix, q.ScheduleArea()+1)}
}

// LabelSpan holds the labels of the bodies from first up to end.
func LabelSpan(first, end uint64) Span { return numberSpan(labelPrefix, first, end) }

// BodySpan holds the bodies from first up to end.
func BodySpan(first, end uint64) Span { return numberSpan(bodyPrefix, first, end) }

// IsPage reports whether page is nothing but Puts of a ledger's keys.
func IsPage(page machine.Changes) bool {
	for pair, ok := page.Next(); ok; pair, ok = page.Next() {
		if pair.Kind != machine.Put || len(pair.Key) == 0 || pair.Key[0] != First[0] {
			return false
		}
	}
	return len(page) == 0
}
