package topic

// scanLimit is the size up to which scanning a slice beats hashing.
const scanLimit = 8

// table maps keys to values in constant time and lists them in an order that
// depends only on the calls made. Most tables in a trie hold one entry, so a
// table pays for a map only once it outgrows a scan.
type table[K comparable, V any] struct {
	entries   []entry[K, V]
	positions map[K]int32
}

type entry[K comparable, V any] struct {
	value V // First, because an empty struct in last place is padded.
	key   K
}

// set is a table of keys alone.
type set[K comparable] = table[K, struct{}]

func (t *table[K, V]) len() int { return len(t.entries) }

// position returns where key is in entries, or -1.
func (t *table[K, V]) position(key K) int {
	if t.positions != nil {
		if at, found := t.positions[key]; found {
			return int(at)
		}
		return -1
	}
	for at := range t.entries {
		if t.entries[at].key == key {
			return at
		}
	}
	return -1
}

func (t *table[K, V]) has(key K) bool { return t.position(key) >= 0 }

// find returns key's value, or nil. The pointer holds until the table changes.
func (t *table[K, V]) find(key K) *V {
	if at := t.position(key); at >= 0 {
		return &t.entries[at].value
	}
	return nil
}

// insert adds a key that is absent and returns its zero value.
func (t *table[K, V]) insert(key K) *V {
	at := len(t.entries)
	t.entries = append(t.entries, entry[K, V]{key: key})
	if t.positions != nil {
		t.positions[key] = int32(at)
	} else {
		t.reindex()
	}
	return &t.entries[at].value
}

// remove reports whether key was there. The last entry takes its place.
func (t *table[K, V]) remove(key K) bool {
	at, last := t.position(key), len(t.entries)-1
	if at < 0 {
		return false
	}
	if t.positions != nil {
		t.positions[t.entries[last].key] = int32(at)
		delete(t.positions, key)
	}
	t.entries[at] = t.entries[last]
	t.entries[last] = entry[K, V]{}
	t.entries = t.entries[:last]
	if last <= cap(t.entries)/4 {
		// Neither a slice nor a map gives memory back by itself.
		t.entries = append([]entry[K, V](nil), t.entries...)
		t.reindex()
	}
	return true
}

func (t *table[K, V]) reindex() {
	t.positions = nil
	if len(t.entries) <= scanLimit {
		return
	}
	t.positions = make(map[K]int32, len(t.entries))
	for at := range t.entries {
		t.positions[t.entries[at].key] = int32(at)
	}
}
