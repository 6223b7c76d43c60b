// Package ring is what the parts of overlay mode share: the geometry of the
// ring and the frames that describe it. The parts stack up as:
//
//	circuit   reliable connections from subscribers to publishers ─┐ in a
//	traffic   the audited traffic test                             │ client
//	relay     packets, passed from node to node by a table        ─┘
//	registry  who is in the ring, and each node's table            in the broker
//
// It is exported for Tandem's own folders and is not part of the offered API.
package ring

import (
	"fmt"
	"math/bits"
	"slices"
)

// ID is a node's place on the ring. Zero is no node.
type ID uint64

// MaxID has 48 bits, so that even a registry which has restarted is very
// unlikely to give out the ID of a node that has yet to come back.
const MaxID ID = 1<<48 - 1

// MaxTableSize bounds the table size that may be set.
const MaxTableSize = 32

// String returns the ID as twelve hexadecimal digits, which sort as IDs do.
func (id ID) String() string { return fmt.Sprintf("%012x", uint64(id)) }

// MarshalText returns String's bytes.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// Distance returns how far ahead of from to lies, going round.
func Distance(from, to ID) uint64 { return uint64((to - from) & MaxID) }

// DefaultTableSize returns log2 of the number of nodes, rounded up. With tables of
// that size, no packet takes more than that many hops.
func DefaultTableSize(nodes int) int { return bits.Len(uint(max(nodes, 1) - 1)) }

// Places returns how many places ahead a table's entries are, nearest first:
// 1, 2, 4 and so on, wrapping around, without repeats or the node itself.
func Places(nodes, tableSize int) []int {
	var places []int
	for i, place := 0, 1; i < tableSize && nodes > 1; i, place = i+1, 2*place%nodes {
		if place != 0 {
			places = append(places, place)
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// HopBound returns the most hops that a packet takes once every node has its
// table and is connected to all of it. The longest shortcut is taken as often
// as it fits, and after that each hop more than halves what is left.
func HopBound(nodes, tableSize int) int {
	if nodes < 2 {
		return 0
	}
	doublings := min(tableSize, DefaultTableSize(nodes)) - 1
	return (nodes-1)>>doublings + doublings
}
