package topic

import "slices"

// union merges the members of the filters that match one topic. It is empty
// between matches, so a match leaves no trace in a state's hash.
type union[V comparable] struct {
	sets []*set[V] // The largest is first.
	seen map[V]struct{}
}

func (u *union[V]) add(members *set[V]) {
	if members.len() == 0 {
		return
	}
	u.sets = append(u.sets, members)
	if last := len(u.sets) - 1; members.len() > u.sets[0].len() {
		u.sets[0], u.sets[last] = members, u.sets[0]
	}
}

// drain appends each member once. The largest set is copied unchecked, so a
// wide fan-out costs no hashing.
func (u *union[V]) drain(into []V) []V {
	if len(u.sets) == 0 {
		return into
	}
	largest, others := u.sets[0], u.sets[1:]
	for i := range largest.entries {
		into = append(into, largest.entries[i].key)
	}
	start := len(into)
	for _, members := range others {
		for i := range members.entries {
			if value := members.entries[i].key; !largest.has(value) {
				into = append(into, value)
			}
		}
	}
	if len(others) > 1 {
		into = into[:start+u.distinct(into[start:])]
	}
	u.sets = emptied(u.sets)
	return into
}

// distinct moves the first of each value to the front and counts them.
func (u *union[V]) distinct(values []V) (count int) {
	if len(values) <= 4*scanLimit {
		for _, value := range values {
			if !slices.Contains(values[:count], value) {
				values[count] = value
				count++
			}
		}
		return count
	}
	if u.seen == nil {
		u.seen = make(map[V]struct{})
	}
	for _, value := range values {
		u.seen[value] = struct{}{}
		if len(u.seen) > count {
			values[count] = value
			count++
		}
	}
	// Clearing would cost as much as the largest match there ever was.
	for _, value := range values[:count] {
		delete(u.seen, value)
	}
	return count
}
