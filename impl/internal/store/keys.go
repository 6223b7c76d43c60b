package store

import (
	"bytes"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"example.com/tandem/model/cluster"
	"example.com/tandem/model/queue/ledger"
)

// Every key in Pebble begins with the number of its partition, big-endian:
//
//	+-----------+-------------------+
//	| partition | the machine's key |
//	+-----------+-------------------+
//	      4
//
// Format 1 had the machine's keys alone. They all sort after those of partition 0, so
// both kinds can share a database while it is being migrated.
const (
	// partition0 is the only partition so far.
	partition0 = "\x00\x00\x00\x00"
	// commitKey holds the number of the partition's last commit, to compare with the sync point.
	commitKey = "\x00commit"
	// firstFormat1Key is the lowest key of format 1, since no machine's key begins with a zero byte.
	firstFormat1Key = commitKey
)

// logStart and logEnd bound a member's log.
var logStart, logEnd = partition0 + string(cluster.EntryKey(0)), partition0 + string(cluster.EntryKey(math.MaxUint64))

// splitAtPrefixes ends a table at both ends of the log, where the messages begin,
// and again after each of their prefixes. The other keys change with every write, and
// the log and each prefix grow at their own ends. Tables that held several would all overlap,
// and each compaction would copy the backlog again.
func splitAtPrefixes(first []byte) (_ pebble.SpanPolicy, end []byte, _ error) {
	return pebble.SpanPolicy{}, tableEnd(first), nil
}

// tableEnd returns the key before which a table that begins at first must end, or nil
// for a key of format 1.
func tableEnd(first []byte) []byte {
	const messages, prefixBytes = partition0 + ledger.CatalogEnd, len(partition0 + ledger.CatalogEnd)
	const lastPrefix, ledgerEnd = partition0 + ledger.First + "\xff", partition0 + ledger.End
	const chunks = partition0 + chunkPrefix
	switch key, isChunk := bytes.CutPrefix(first, []byte(chunks)); {
	case isChunk: // Chunks are kept apart as their values' keys are.
		if end, found := bytes.CutPrefix(tableEnd(append([]byte(partition0), key...)), []byte(partition0)); found {
			return append([]byte(chunks), end...)
		}
		return []byte(partition0 + commitKey)
	case string(first) < logStart:
		return []byte(logStart)
	case string(first) < logEnd:
		return []byte(logEnd)
	case string(first) < messages:
		return []byte(messages)
	case string(first) < lastPrefix:
		return append(first[:prefixBytes-1:prefixBytes-1], first[prefixBytes-1]+1)
	case string(first) < ledgerEnd:
		return []byte(ledgerEnd)
	case string(first) < firstFormat1Key:
		return []byte(firstFormat1Key)
	}
	return nil
}
