package readers

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
	"example.com/tandem/model/wire/catalog"
)

// unsent is the fields that a frame's type has and its encoding leaves out, each by
// its path from the frame.
var unsent = []string{
	"wire.Subscribe.Spec.Within", "wire.Subscribe.Spec.Features",
	"edge.Open.Peer.Name", "edge.Open.Outbox.Stall", "edge.Open.Peer.Grant.Limits", "edge.Regrant.Grant.Limits",
	"wire.Expect.Spec.NoRetained", "edge.Open.Peer.Retains", "durable.Commit.Messages.Deadline", "durable.Commit.Messages.Purpose",
	// These are for the broker's own gateways.
	"durable.Publish.Messages.Directions", "durable.Commit.Messages.Directions", "durable.Commit.Changes", "durable.Consume.Pool", "durable.Consume.Priority",
	"durable.Commit.Unsynced", "durable.Manage.Traits", "durable.Manage.Changes", "durable.Manage.Payloads", "durable.Managed.Misfits",
}

// fill gives every field that is sent a random value that is not zero, so that one
// which a codec forgets is missed.
func (t *trial) fill(v reflect.Value, path string) {
	if slices.Contains(unsent, path) {
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			t.fill(v.Field(i), path+"."+v.Type().Field(i).Name)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1+t.Dice(2), 2))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			t.fill(v.Index(i), path)
		}
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"k": string(t.bytes()), "": "v"}))
	case reflect.String:
		v.SetString("s" + string(t.bytes()))
	case reflect.Bool:
		v.SetBool(!t.OneIn(3))
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(t.number(63)))
	default:
		v.SetUint(t.number(v.Type().Bits()))
	}
}

// number returns a positive number of any length up to so many bits.
func (t *trial) number(bits int) uint64 { return max(1, t.random.Uint64()>>(64-bits)>>t.Dice(bits)) }

// body returns the body of the one ZMTP frame in data, by the layout in the manual.
func (t *trial) body(data []byte) []byte {
	if len(data) > 2+math.MaxUint8 {
		t.require(data[0] == 2 && binary.BigEndian.Uint64(data[1:]) == uint64(len(data)-9), "a frame of %d bytes has the header % x", len(data), data[:9])
		return data[9:]
	}
	t.require(data[0] == 0 && int(data[1]) == len(data)-2, "a frame of %d bytes has the header % x", len(data), data[:2])
	return data[2:]
}

func tryFrame(t *trial) {
	kind := wire.Kind(t.Dice(136))
	frame := catalog.New(kind)
	if frame == nil {
		t.require(catalog.Decode(kind, nil) == nil, "the unknown %s decodes", kind)
		return
	}
	value := reflect.ValueOf(frame).Elem()
	name := value.Type().String()
	t.require(frame.Kind() == kind && (strings.HasSuffix(name, "."+kind.String()) || kind.String() == fmt.Sprint("kind ", int(kind))), "%s is called %s", name, kind)
	t.fill(value, name)
	earlier := t.bytes()
	data := wire.Append(slices.Clone(earlier), frame)
	body := t.body(data[len(earlier):])
	t.require(bytes.HasPrefix(data, earlier) && wire.Kind(body[0]) == kind, "%s is written as % x after % x", name, data, earlier)
	fields := body[1:]
	t.equal(wire.FrameBytes(fields), len(data)-len(earlier), "the size of %s", name)
	t.equal(catalog.Decode(kind, fields), frame, "%s, once decoded,", name)
	t.equal(catalog.Decode(kind, slices.Concat(fields, t.bytes())), frame, "%s, with a later version's fields after it,", name)
	if len(fields) > 0 {
		// The first field is one that every version has sent, apart from Opened, which had none.
		err := wire.Decode(nil, catalog.New(kind))
		t.require(errors.Is(err, wire.ErrMalformed) == (kind != durable.KindOpened), "%s with no fields gives %v", name, err)
		// Whatever damaged bytes decode to must survive being passed on.
		fields[t.Dice(len(fields))] = byte(t.Dice(256))
		if damaged, ok := catalog.Decode(kind, fields[:pick(t, len(fields), t.Dice(len(fields)))]).(wire.Frame); ok {
			t.equal(catalog.Decode(kind, t.body(wire.Append(nil, damaged))[1:]), damaged, "a damaged %s, passed on,", name)
		}
	}
	t.numbersAndLists()
}

// numbersAndLists holds the codec to the manual's encoding, and to its ranges.
func (t *trial) numbersAndLists() {
	hello := wire.Append(nil, &wire.Hello{Version: 1, From: 7, Attempt: 1, Name: "bob"})
	t.equal(string(hello), "\x00\x09\x01\x01\x07\x00\x01\x03bob", "the manual's Hello")
	cut := hello[3 : 3+t.Dice(len(hello)-3)]
	t.require(errors.Is(wire.Apply(cut, func(*wire.Hello) {}), wire.ErrMalformed), "the Hello % x is applied", cut)
	t.require(errors.Is(wire.Handle(cut, func(*wire.Hello) error { return nil }), wire.ErrMalformed), "the Hello % x is handled", cut)

	n := pick(t, t.number(64), math.MaxUint8+uint64(t.Dice(2)), math.MaxInt64+uint64(t.Dice(2)))
	data := binary.AppendUvarint(nil, n)
	t.equal(wire.DecodeFields(data, new(uint8), wire.Uint) == nil, n <= math.MaxUint8, "whether %d fits a byte", n)
	t.equal(wire.DecodeFields(data, new(int64), wire.Uint) == nil, n <= math.MaxInt64, "whether %d fits a signed number", n)

	length, sent := t.Dice(4), t.Dice(4)
	if t.OneIn(200) {
		length = wire.MaxListLength + t.Dice(2)
		sent = length
	}
	data = append(binary.AppendUvarint(nil, uint64(length)), make([]byte, sent)...)
	err := wire.DecodeFields(data, new([]uint8), func(c *wire.Codec, list *[]uint8) { wire.List(c, list, wire.Uint) })
	t.equal(err == nil, length <= sent && length <= wire.MaxListLength, "whether a list of %d with %d elements decodes", length, sent)
}

// trySplitter feeds frames to a splitter in random pieces, and may end with a bad one.
func trySplitter(t *trial) {
	var stream []byte
	var want, got []wire.RawFrame
	limit, ends := pick(t, 300, 255, 64), []int{0}
	bad := false
	for len(want) < 5 && !bad {
		frame := wire.RawFrame{Flags: pick(t, 0, wire.FlagMore, wire.FlagCommand), Body: t.bytes()}
		if t.OneIn(20) {
			frame.Flags |= 8 << t.Dice(5)
		}
		header := wire.AppendHeader(nil, frame.Flags, len(frame.Body))
		if t.OneIn(4) { // ZMTP lets a short body have a long header.
			header = binary.BigEndian.AppendUint64([]byte{frame.Flags | wire.FlagLong}, uint64(len(frame.Body)))
		}
		frame.Flags, stream = header[0], slices.Concat(stream, header, frame.Body)
		bad = frame.Flags >= 8 || len(frame.Body) > limit
		if !bad {
			want, ends = append(want, frame), append(ends, len(stream))
		}
	}
	var splitter wire.Splitter
	var err error
	for at := 0; at < len(stream) && err == nil; {
		piece := stream[at:min(len(stream), at+1+t.Dice(pick(t, 3, 40, 1000)))]
		at += len(piece)
		for more := true; more; {
			var frame wire.RawFrame
			frame, more, err = splitter.Next(&piece, limit)
			if more {
				got = append(got, wire.RawFrame{Flags: frame.Flags, Body: slices.Clone(frame.Body)})
			}
		}
		splitter.Trim()
		t.require(err != nil || len(got) < len(ends) && splitter.Buffered() == at-ends[len(got)], "after %d bytes the splitter holds %d", at, splitter.Buffered())
	}
	t.equal(got, want, "what the splitter found")
	t.equal(errors.Is(err, wire.ErrMalformed), bad, "whether the splitter refused % x", stream[ends[len(want)]:])

	context := t.bytes()
	context = context[:min(len(context), t.Dice(20))]
	pong := append([]byte("\x04PONG"), context[:min(len(context), 16)]...)
	t.equal(wire.AppendPong(nil, append([]byte("\x04PING\x00\x05"), context...)), append([]byte{4, byte(len(pong))}, pong...), "the answer to a PING")
	other := pick(t, "\x04PING\x00", "\x04PONG\x00\x00", "")
	t.require(wire.AppendPong(nil, []byte(other)) == nil, "the command %q is answered", other)
}

// tryChanges reads a list of changes to the disk, whole and cut short.
func tryChanges(t *trial) {
	var list machine.Changes
	var want []machine.Change
	whole := []int{0}
	for range 1 + t.Dice(3) {
		change := machine.Change{Kind: pick(t, machine.Put, machine.Delete, machine.DeleteRange, machine.Reclaim, machine.Compact), Key: t.bytes(), Value: t.bytes()}
		list.Add(change.Kind, change.Key, change.Value)
		want, whole = append(want, change), append(whole, len(list))
	}
	good := t.Dice(len(want) + 1)
	switch {
	case good == len(want):
	case t.OneIn(2):
		list[whole[good]] = byte(pick(t, 0, machine.Compact+1))
	default:
		list = list[:whole[good]+t.Dice(whole[good+1]-whole[good])]
	}
	rest, got := len(list)-whole[good], []machine.Change{}
	for change, ok := list.Next(); ok; change, ok = list.Next() {
		got = append(got, change)
	}
	t.equal(got, want[:good], "the changes that were read")
	t.equal(len(list), rest, "the number of bytes that are no change")
}
