package amqp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/message"
	"example.com/tandem/props/internal/amqp/reference"
)

// errHistory is a delivery whose headers misreport where it has died.
var errHistory = errors.New("wrong history")

// letter is a message as it was published. Its body is a JSON string that begins with its serial number.
type letter struct {
	reference.Message
	properties codec.Properties
	body       []byte
	mandatory  bool
	// native says that a native client published it.
	native bool
}

// everyType has a value of each type that a table can hold.
var everyType = codec.Table{
	{Name: "t", Value: true}, {Name: "b", Value: int8(-1)}, {Name: "B", Value: uint8(200)}, {Name: "s", Value: int16(-300)},
	{Name: "u", Value: uint16(60000)}, {Name: "I", Value: int32(-70000)}, {Name: "i", Value: uint32(1 << 31)}, {Name: "l", Value: int64(-1 << 40)},
	{Name: "f", Value: float32(1.5)}, {Name: "d", Value: 2.25}, {Name: "D", Value: codec.Decimal{Scale: 2, Value: 314}}, {Name: "S", Value: "text\x00\xff"},
	{Name: "x", Value: []byte{0, 1, 2}}, {Name: "T", Value: codec.Timestamp(1_700_000_000)}, {Name: "V"},
	{Name: "A", Value: []any{"one", int32(2), []any{false}}}, {Name: "F", Value: codec.Table{{Name: "inner", Value: codec.Table{{Name: "n", Value: int8(1)}}}}},
}

// newLetter numbers a message, and pads its body to a size. A rich one has every property.
func (r *run) newLetter(m reference.Message, size int, rich bool) *letter {
	m.Serial = len(r.letters)
	l := &letter{Message: m, body: fmt.Appendf(nil, `"%d `, m.Serial)}
	for i := len(l.body); i < size-1; i++ {
		l.body = append(l.body, 'a'+byte((i+m.Serial)%23))
	}
	l.body, r.letters = append(l.body, '"'), append(r.letters, l)

	p := &l.properties
	if rich {
		*p = codec.Properties{
			ContentType: "application/json", ContentEncoding: "identity", Headers: everyType, DeliveryMode: 1, CorrelationID: fmt.Sprint("c", m.Serial),
			ReplyTo: "replies.here", MessageID: fmt.Sprint("m", m.Serial), Timestamp: 1_700_000_001, Type: "kind", AppID: "app", ClusterID: "cluster",
		}
	}
	p.Headers, p.Priority = slices.Concat(m.Headers, p.Headers), m.Priority
	if m.Persistent {
		p.DeliveryMode = codec.Persistent
	}
	if m.TTL > 0 {
		p.Expiration = strconv.FormatInt(m.TTL.Milliseconds(), 10)
	}
	if len(m.CC) > 0 {
		p.Headers = p.Headers.With("CC", array(m.CC))
	}
	if len(m.BCC) > 0 {
		p.Headers = p.Headers.With("BCC", array(m.BCC))
	}
	return l
}

func array(texts []string) (values []any) {
	for _, text := range texts {
		values = append(values, text)
	}
	return values
}

func topicOf(key string) string { return strings.ReplaceAll(key, ".", "/") }

// asNative returns the letter as a native client publishes it. Its headers must be strings.
func (l *letter) asNative() *message.Message {
	m := &message.Message{
		Topic: topicOf(l.Key), Payload: l.body, ContentType: l.properties.ContentType, CorrelationID: l.properties.CorrelationID,
		Priority: l.Priority, Expiry: l.TTL, Transient: !l.Persistent, Attributes: map[string]string{},
	}
	for _, field := range l.Headers {
		m.Attributes[field.Name] = field.Value.(string)
	}
	l.native = true
	return m
}

// letterOf returns the letter that has a body.
func (r *run) letterOf(who string, body []byte) *letter {
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(body, []byte(`"`)), []byte(" "))
	serial, err := strconv.Atoi(string(digits))
	r.require(err == nil && serial >= 0 && serial < len(r.letters), Routes, who, "it gets %.20q, which nobody published", body)
	r.require(bytes.Equal(body, r.letters[serial].body), Routes, who, "the body of message %d has changed", serial)
	return r.letters[serial]
}

// address returns the exchange and the routing key that come with a message.
func (e event) address() (exchange, key string) {
	switch m := e.Method.(type) {
	case *codec.BasicDeliver:
		return m.Exchange, m.RoutingKey
	case *codec.BasicGetOk:
		return m.Exchange, m.RoutingKey
	case *codec.BasicReturn:
		return m.Exchange, m.RoutingKey
	}
	return "", ""
}

// deaths reads a message's history from its headers.
func (e event) deaths() (deaths []reference.Death, first reference.Death) {
	text := func(table codec.Table, name string) string {
		value, _ := table.Get(name)
		text, _ := value.(string)
		return text
	}
	list := func(table codec.Table, name string) []any {
		value, _ := table.Get(name)
		list, _ := value.([]any)
		return list
	}
	headers := e.properties.Headers
	for _, item := range list(headers, "x-death") {
		table, _ := item.(codec.Table)
		death := reference.Death{Queue: text(table, "queue"), Reason: text(table, "reason"), Exchange: text(table, "exchange")}
		count, _ := table.Get("count")
		death.Count, _ = count.(int64)
		for _, key := range list(table, "routing-keys") {
			death.Keys = append(death.Keys, fmt.Sprint(key))
		}
		deaths = append(deaths, death)
	}
	return deaths, reference.Death{
		Queue: text(headers, "x-first-death-queue"), Reason: text(headers, "x-first-death-reason"), Exchange: text(headers, "x-first-death-exchange"),
	}
}

// differs returns an error unless an event is the given copy of the letter.
func (l *letter) differs(e event, want reference.Message) error {
	deaths, first := e.deaths()
	want.First.Keys, want.First.Count = nil, 0
	if !reflect.DeepEqual(deaths, want.Deaths) || !reflect.DeepEqual(first, want.First) {
		return fmt.Errorf("%w: message %d has died as %+v, first %+v, and not as %+v", errHistory, l.Serial, deaths, first, want.Deaths)
	}
	if exchange, key := e.address(); exchange != want.Exchange || key != want.Key {
		return fmt.Errorf("message %d comes from %q with the key %q, and not from %q with %q", l.Serial, exchange, key, want.Exchange, want.Key)
	}
	return l.propertiesDiffer(e, len(want.CC) > 0)
}

// propertiesDiffer leaves out the headers that tell of deaths, and the order of the others.
func (l *letter) propertiesDiffer(e event, withCC bool) error {
	got, want := e.properties, l.properties
	if l.native {
		got = codec.Properties{ContentType: got.ContentType, CorrelationID: got.CorrelationID, Priority: got.Priority, Headers: got.Headers}
		want = codec.Properties{ContentType: want.ContentType, CorrelationID: want.CorrelationID, Priority: want.Priority, Headers: l.Headers}
	}
	if _, dead := got.Headers.Get("x-death"); dead {
		want.Expiration = ""
	}
	if !withCC {
		want.Headers = want.Headers.Without("CC")
	}
	for _, p := range []*codec.Properties{&got, &want} {
		p.Headers = slices.DeleteFunc(slices.Clone(p.Headers), func(field codec.Field) bool { return strings.Contains(field.Name, "-death") })
		slices.SortFunc(p.Headers, func(x, y codec.Field) int { return cmp.Compare(x.Name, y.Name) })
		p.Zeros = 0
	}
	want.Headers = want.Headers.Without("BCC")
	if len(got.Headers)+len(want.Headers) == 0 {
		got.Headers, want.Headers = nil, nil
	}
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("message %d has the properties %+v, and not %+v", l.Serial, got, want)
	}
	return nil
}
