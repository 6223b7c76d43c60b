package ordered

import "iter"

// Recent is a map that remembers at least the Limit most recently used keys,
// and at most twice as many.
type Recent[K comparable, V any] struct {
	Limit int

	young, old Map[K, V]
	generation uint64
}

// Young returns how many keys have been used in this generation. None of them is forgotten before the next.
func (r *Recent[K, V]) Young() int { return r.young.Len() }

// Generation returns how often the young keys have become the old ones.
func (r *Recent[K, V]) Generation() uint64 { return r.generation }

// Get returns key's value, or the zero value, and counts as a use.
func (r *Recent[K, V]) Get(key K) V {
	if i, ok := r.young.find(key); ok {
		return r.young.At(i)
	}
	var value V
	if i, ok := r.old.find(key); ok {
		value = r.old.At(i)
		r.Put(key, value)
	}
	return value
}

// Put sets key's value.
func (r *Recent[K, V]) Put(key K, value V) {
	if i, ok := r.young.find(key); ok {
		r.young.entries[i].value = value
		return
	}
	r.old.Delete(key)
	r.Add(key, value)
}

// Add is Put, at less cost, for a key that Get has just not found.
func (r *Recent[K, V]) Add(key K, value V) {
	if r.young.Len() >= r.Limit {
		r.old.clear()
		r.old, r.young = r.young, r.old
		r.generation++
	}
	r.young.add(key, value)
}

// Values visits every value, and counts as no use.
func (r *Recent[K, V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, generation := range []*Map[K, V]{&r.young, &r.old} {
			for _, value := range generation.All() {
				if !yield(value) {
					return
				}
			}
		}
	}
}

// DeleteFunc removes the entries for which remove returns true.
func (r *Recent[K, V]) DeleteFunc(remove func(V) bool) {
	for _, generation := range []*Map[K, V]{&r.young, &r.old} {
		for key, value := range generation.All() {
			if remove(value) {
				generation.Delete(key)
			}
		}
	}
}
