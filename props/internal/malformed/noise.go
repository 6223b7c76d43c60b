package malformed

import (
	"math"
	"reflect"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/wire"
	"example.com/tandem/model/wire/catalog"
	"example.com/tandem/props/suite"
)

// noise returns frames of every kind in any order. Their fields are mostly plausible, so
// that they get past the decoder and refer to one another, and some have a byte damaged.
func noise(d suite.Dice) []byte {
	script := frames(&durable.Open{}, register(1, "y/t"), subscribe(1, 1, "y/#"))
	for range 40 {
		kind := wire.Kind(d(128))
		frame := catalog.New(kind)
		var data []byte
		switch {
		case kind == wire.KindBatch:
			data = batch(uint64(d(2)), 1, "noise")
		case kind == wire.KindBundle:
			data = bundle(0, "", []uint64{uint64(d(2)), 1}, []uint64{uint64(d(3)), 2})
		case frame == nil || kind == wire.KindGoodbye:
			continue
		default:
			fill(d, reflect.ValueOf(frame).Elem())
			data = frames(frame)
		}
		if d.OneIn(20) {
			data[d(len(data))] = byte(d(256))
		}
		script = append(script, data...)
	}
	return script
}

func fill(d suite.Dice, v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fill(d, v.Field(i))
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), d(3), 2))
		for i := range v.Len() {
			fill(d, v.Index(i))
		}
	case reflect.String:
		v.SetString(suite.Pick(d, "", "y", "y/t", "y/#", "#", bystandersTopic, "\xff"))
	case reflect.Bool:
		v.SetBool(d.OneIn(2))
	case reflect.Int, reflect.Int64:
		v.SetInt(suite.Pick[int64](d, 0, 1, 1, 2, 1e3, 1e9, math.MaxInt64))
	case reflect.Uint8:
		v.SetUint(uint64(d(suite.Pick(d, 2, 4, 16))))
	case reflect.Uint32, reflect.Uint64:
		v.SetUint(suite.Pick[uint64](d, 0, 1, 1, 1, 2, 1e3, math.MaxUint64>>(64-v.Type().Bits())))
	}
}
