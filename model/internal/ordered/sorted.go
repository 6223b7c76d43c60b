package ordered

import (
	"cmp"
	"maps"
	"slices"
)

// SortedKeys is the one way in which the model reads a whole Go map, for those
// that users hand it.
func SortedKeys[K cmp.Ordered, V any](m map[K]V) []K {
	return slices.Sorted(maps.Keys(m))
}
