package exhaustive

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"math"
	"reflect"
	"slices"
	"strings"

	"example.com/tandem/model/flow"
)

// fingerprinter hashes all that can be reached from a value, unexported fields
// too. Pointers count by which of them are the same, not by their addresses. To
// tell apart states that are alike costs only time, so it leaves out no more
// than spare memory.
type fingerprinter struct {
	seed     maphash.Seed
	bytes    []byte
	pointers map[pointer]int
}

type pointer struct {
	address uintptr
	to      reflect.Type
}

func newFingerprinter() *fingerprinter {
	return &fingerprinter{seed: maphash.MakeSeed(), pointers: map[pointer]int{}}
}

func (f *fingerprinter) of(values ...any) uint64 {
	f.bytes = f.bytes[:0]
	clear(f.pointers)
	for _, value := range values {
		f.walk(reflect.ValueOf(value))
	}
	return maphash.Bytes(f.seed, f.bytes)
}

func (f *fingerprinter) number(n uint64) { f.bytes = binary.AppendUvarint(f.bytes, n) }

func (f *fingerprinter) text(text string) {
	f.number(uint64(len(text)))
	f.bytes = append(f.bytes, text...)
}

func (f *fingerprinter) flag(set bool) bool {
	if set {
		f.number(1)
	} else {
		f.number(0)
	}
	return set
}

func (f *fingerprinter) walk(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		f.flag(v.Bool())
	case v.CanInt():
		f.number(uint64(v.Int()))
	case v.CanUint():
		f.number(v.Uint())
	case v.CanFloat():
		f.number(math.Float64bits(v.Float()))
	case kind == reflect.String:
		f.text(v.String())
	case kind == reflect.Slice || kind == reflect.Array:
		f.number(uint64(v.Len()))
		for i := range v.Len() {
			f.walk(v.Index(i))
		}
	case kind == reflect.Struct:
		f.walkStruct(v)
	case kind == reflect.Map:
		f.walkMap(v)
	case kind == reflect.Pointer:
		f.walkPointer(v)
	case kind == reflect.Interface:
		if f.flag(!v.IsNil()) {
			f.text(v.Elem().Type().String())
			f.walk(v.Elem())
		}
	case !v.IsZero():
		panic("exhaustive: the model's state holds a " + v.Type().String())
	}
}

func (f *fingerprinter) walkPointer(v reflect.Value) {
	if !f.flag(!v.IsNil()) {
		return
	}
	key := pointer{v.Pointer(), v.Type()}
	f.number(uint64(f.pointers[key]))
	if f.pointers[key] == 0 {
		f.pointers[key] = len(f.pointers) + 1
		f.walk(v.Elem())
	}
}

func (f *fingerprinter) walkStruct(v reflect.Value) {
	switch t := v.Type(); {
	case t == reflect.TypeFor[flow.Pool]():
	case strings.HasPrefix(t.Name(), "Map["):
		f.walk(v.FieldByName("entries"))
	case strings.HasPrefix(t.Name(), "Ring["):
		slots, head, count := v.FieldByName("slots"), int(v.FieldByName("head").Int()), int(v.FieldByName("count").Int())
		f.number(uint64(count))
		for i := range count {
			f.walk(slots.Index((head + i) % slots.Len()))
		}
	default:
		for i := range v.NumField() {
			f.walk(v.Field(i))
		}
	}
}

func (f *fingerprinter) walkMap(v reflect.Value) {
	keys := v.MapKeys()
	if len(keys) > 1 {
		inner := &fingerprinter{seed: f.seed, pointers: map[pointer]int{}}
		spell := func(key reflect.Value) string {
			inner.bytes = inner.bytes[:0]
			clear(inner.pointers)
			inner.walk(key)
			return string(inner.bytes)
		}
		slices.SortFunc(keys, func(x, y reflect.Value) int { return cmp.Compare(spell(x), spell(y)) })
	}
	f.number(uint64(len(keys)))
	for _, key := range keys {
		f.walk(key)
		f.walk(v.MapIndex(key))
	}
}
