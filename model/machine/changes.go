package machine

import "encoding/binary"

// Changes is a list of changes to the disk, end to end in one buffer:
//
//	+------+------------+-----+--------------+-------+
//	| kind | key length | key | value length | value |
//	+------+------------+-----+--------------+-------+
//	   1      uvarint              uvarint
type Changes []byte

// ChangeKind says what a Change does.
type ChangeKind uint8

// The kinds of change.
const (
	Put         ChangeKind = iota + 1 // sets Key to Value
	Delete                            // removes Key
	DeleteRange                       // removes the keys from Key up to, but not including, Value
	Reclaim                           // is DeleteRange, and asks for the space back soon
	Compact                           // changes nothing, and asks for the space of what has been deleted from Key up to Value
)

// Change is one item of a Changes, and its slices point into that buffer.
type Change struct {
	Kind       ChangeKind
	Key, Value []byte
}

// Add appends a change, copying key and value.
func (b *Changes) Add(kind ChangeKind, key, value []byte) {
	out := binary.AppendUvarint(append(*b, byte(kind)), uint64(len(key)))
	out = binary.AppendUvarint(append(out, key...), uint64(len(value)))
	*b = append(out, value...)
}

// PutJoined appends a Put whose value is in two parts, so that a large one is copied only once.
func (b *Changes) PutJoined(key, head, rest []byte) {
	out := binary.AppendUvarint(append(*b, byte(Put)), uint64(len(key)))
	out = binary.AppendUvarint(append(out, key...), uint64(len(head)+len(rest)))
	*b = append(append(out, head...), rest...)
}

// Next removes the first change from b. At the end, and at bytes that are not
// a change, it returns false and leaves b as it is.
func (b *Changes) Next() (Change, bool) {
	rest := *b
	if len(rest) == 0 || ChangeKind(rest[0]) < Put || ChangeKind(rest[0]) > Compact {
		return Change{}, false
	}
	key, afterKey, keyOK := cutCounted(rest[1:])
	value, afterValue, valueOK := cutCounted(afterKey)
	if !keyOK || !valueOK {
		return Change{}, false
	}
	*b = afterValue
	return Change{Kind: ChangeKind(rest[0]), Key: key, Value: value}, true
}

func cutCounted(data []byte) (field, rest []byte, ok bool) {
	length, width := binary.Uvarint(data)
	if width <= 0 || length > uint64(len(data)-width) {
		return nil, nil, false
	}
	end := width + int(length)
	return data[width:end:end], data[end:], true
}
