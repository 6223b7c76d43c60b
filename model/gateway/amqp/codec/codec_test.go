package codec

import (
	"errors"
	"reflect"
	"testing"
)

var everyType = Table{
	{"t", true}, {"b", int8(-1)}, {"B", uint8(255)}, {"s", int16(-2)}, {"u", uint16(65535)}, {"I", int32(-3)},
	{"i", uint32(1 << 31)}, {"l", int64(-4)}, {"f", float32(1.5)}, {"d", 2.5}, {"D", Decimal{2, -314}}, {"S", "text"},
	{"x", []byte{0, 1}}, {"T", Timestamp(1e9)}, {"V", nil}, {"F", Table{{"inner", "value"}}}, {"A", []any{"a", int32(1), []any{nil}}},
}

// fill gives each of a struct's fields a value of its own that is not zero.
func fill(v reflect.Value) {
	for i := range v.NumField() {
		switch field := v.Field(i); field.Kind() {
		case reflect.Bool:
			field.SetBool(true)
		case reflect.String:
			field.SetString(v.Type().Field(i).Name)
		case reflect.Slice:
			field.Set(reflect.ValueOf(everyType))
		case reflect.Struct:
			fill(field)
		default:
			field.SetUint(uint64(i + 1))
		}
	}
}

func TestEveryMethodSurvivesARoundTripAndNoPrefixDecodes(t *testing.T) {
	for id, known := range methods {
		sent := known.make()
		fill(reflect.ValueOf(sent).Elem())
		data := AppendMethod(nil, 7, sent)
		frame, size, err := ReadFrame(data, MinFrameBytes)
		if err != nil || size != len(data) || frame.Channel != 7 || frame.Type != FrameMethod {
			t.Fatalf("%v: read %+v, %d, %v", id, frame, size, err)
		}
		if got, err := DecodeMethod(frame.Payload); err != nil || !reflect.DeepEqual(got, sent) {
			t.Errorf("%v came back as %+v, %v", id, got, err)
		}
		for n := range len(frame.Payload) {
			if _, err := DecodeMethod(frame.Payload[:n]); err == nil {
				t.Errorf("the first %d bytes of %v were decoded", n, id)
			}
		}
	}
}

func TestAMessageIsLaidOutAsTheStandardSays(t *testing.T) {
	got := AppendMethod(nil, 1, &BasicPublish{Exchange: "x", RoutingKey: "k", Immediate: true})
	got = AppendContent(got, 1, AppendProperties(nil, &Properties{ContentType: "a", DeliveryMode: 2}), []byte("abc"), Overhead+2)
	want := "\x01\x00\x01\x00\x00\x00\x0b" + "\x00\x3c\x00\x28\x00\x00\x01x\x01k\x02\xce" +
		"\x02\x00\x01\x00\x00\x00\x11" + "\x00\x3c\x00\x00\x00\x00\x00\x00\x00\x00\x00\x03\x90\x00\x01a\x02\xce" +
		"\x03\x00\x01\x00\x00\x00\x02ab\xce" + "\x03\x00\x01\x00\x00\x00\x01c\xce"
	if string(got) != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestPropertiesSurviveARoundTrip(t *testing.T) {
	var all Properties
	fill(reflect.ValueOf(&all).Elem())
	all.Zeros = 0
	for _, sent := range []Properties{{}, all, {Zeros: 0xfffc}} {
		if got, err := DecodeProperties(AppendProperties(nil, &sent)); err != nil || !reflect.DeepEqual(got, sent) {
			t.Errorf("%+v came back as %+v, %v", sent, got, err)
		}
	}
}

func TestBadFramesAreRefused(t *testing.T) {
	for name, data := range map[string]string{
		"too large":    "\x01\x00\x00\xff\xff\xff\xff",
		"unknown type": "GET / HTTP/1.1",
		"no end":       "\x08\x00\x00\x00\x00\x00\x00\x00",
	} {
		if _, _, err := ReadFrame([]byte(data), MinFrameBytes); !errors.Is(err, ErrFrame) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestNestingIsLimited(t *testing.T) {
	table := Table{}
	for range MaxDepth - 1 {
		table = Table{{"in", table}}
	}
	if _, err := DecodeTable(AppendTable(nil, table)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := DecodeTable(AppendTable(nil, Table{{"in", table}})); !errors.Is(err, ErrSyntax) {
		t.Errorf("beyond the limit: %v", err)
	}
}
