package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"example.com/tandem/model/machine"
)

// Pebble holds four or five copies of a value while it flushes or compacts it, so a large
// value is stored in chunks. The first is under the value's own key, and so reads go by the
// machine's keys alone. The rest are among the store's own records:
//
//	KEY                  the first chunk
//	\x00chunk KEY NUMBER  a later one; the number takes four bytes, big-endian, from 1
//	\x00large KEY         the number of chunks
//
// A value that was written whole, as all were in format 1, has no such records.
const (
	chunkBytes  = 1 << 20
	chunkPrefix = "\x00chunk"
	largePrefix = "\x00large"
	largeEnd    = "\x00largf"
)

// largeValue is one that is stored in chunks.
type largeValue struct {
	key    string
	chunks uint32
}

// largeValues is all of those, in the order of their keys. It lets a deletion find their
// chunks without a read, and has one element for each mebibyte on the disk at most.
type largeValues []largeValue

func largeKey(key string) []byte { return []byte(partition0 + largePrefix + key) }

func chunkKey(key string, number uint32) []byte {
	return binary.BigEndian.AppendUint32([]byte(partition0+chunkPrefix+key), number)
}

func loadLargeValues(db *pebble.DB) (largeValues, error) {
	pairs, err := db.NewIter(&pebble.IterOptions{LowerBound: largeKey(""), UpperBound: []byte(partition0 + largeEnd)})
	if err != nil {
		return nil, err
	}
	var found largeValues
	for ok := pairs.First(); ok; ok = pairs.Next() {
		chunks, _ := binary.Uvarint(pairs.Value())
		found = append(found, largeValue{string(pairs.Key()[len(partition0+largePrefix):]), uint32(chunks)})
	}
	return found, pairs.Close()
}

// search returns the place of a key, and whether a large value has it.
func (l largeValues) search(key []byte) (int, bool) {
	return slices.BinarySearchFunc(l, key, func(v largeValue, key []byte) int {
		switch {
		case v.key < string(key):
			return -1
		case v.key > string(key):
			return 1
		}
		return 0
	})
}

// drop deletes the later chunks of the values that a change overwrites or deletes.
func (l *largeValues) drop(batch *pebble.Batch, change machine.Change) (err error) {
	first, found := l.search(change.Key)
	end := first
	switch {
	case change.Kind == machine.DeleteRange || change.Kind == machine.Reclaim:
		end, _ = l.search(change.Value)
	case found:
		end++
	}
	if end <= first {
		return nil
	}
	for _, v := range (*l)[first:end] {
		err = errors.Join(err, batch.Delete(largeKey(v.key), nil))
		for number := uint32(1); number < v.chunks; number++ {
			err = errors.Join(err, batch.Delete(chunkKey(v.key, number), nil))
		}
	}
	*l = slices.Delete(*l, first, end)
	return err
}

// split writes the later chunks of a value, if it has any, and returns the first.
func (l *largeValues) split(batch *pebble.Batch, key, value []byte) (first []byte, err error) {
	if len(value) <= chunkBytes {
		return value, nil
	}
	added := largeValue{key: string(key), chunks: 1}
	for chunk := range slices.Chunk(value[chunkBytes:], chunkBytes) {
		err = errors.Join(err, batch.Set(chunkKey(added.key, added.chunks), chunk, nil))
		added.chunks++
	}
	place, _ := l.search(key)
	*l = slices.Insert(*l, place, added)
	return value[:chunkBytes], errors.Join(err, batch.Set(largeKey(added.key), binary.AppendUvarint(nil, uint64(added.chunks)), nil))
}

// join returns the whole of a value, given what is under its own key.
func join(from pebble.Reader, key string, first []byte) ([]byte, error) {
	var chunks uint64
	err := get(from, largeKey(key), func(value []byte) { chunks, _ = binary.Uvarint(value) })
	if errors.Is(err, pebble.ErrNotFound) {
		return first, nil
	}
	whole := append(make([]byte, 0, chunks*chunkBytes), first...)
	for number := uint32(1); err == nil && uint64(number) < chunks; number++ {
		err = get(from, chunkKey(key, number), func(chunk []byte) { whole = append(whole, chunk...) })
	}
	if errors.Is(err, pebble.ErrNotFound) {
		err = fmt.Errorf("%w: a chunk of the value of %q is missing", ErrDamaged, key)
	}
	return whole, err
}

// get lends the value of a key to take.
func get(from pebble.Reader, key []byte, take func(value []byte)) error {
	value, closer, err := from.Get(key)
	if err != nil {
		return err
	}
	take(value)
	return closer.Close()
}
