package transcript

import (
	"encoding"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// usual holds, by type and field, the values that a script need not write and
// that the output leaves out. Any other field's usual value is zero.
var usual = map[string]any{
	"Hello.Version": uint64(wire.Version), "Welcome.Version": uint64(wire.Version), "Greeting.Version": uint64(cluster.Version),
	"Greeting.Format": uint64(ledger.Format), "Raft.Room": int64(cluster.AmpleRoom),
	"Trunk.Version": uint64(edge.Version), "Trunk.Pieces": true, "Greeting.Pieces": true,
	"Peer.Grant":      access.Unrestricted(),
	"Welcome.Terms":   wire.DefaultTerms(),
	"Spec.QueueBytes": client.DefaultQueueBytes, "Spec.Stall": client.DefaultStall,
	"Record.UnixNanos": publishTime,
	"Consume.Prefetch": durable.DefaultPrefetch,
	"Consume.Batches":  true, "Manage.Extended": true, "Opened.Version": uint64(durable.Version),
	"QueueConfig.AckDeadline": durable.DefaultAckDeadline, "QueueConfig.Retention": durable.DefaultRetention,
	"QueueConfig.MinBackoff": durable.DefaultMinBackoff, "QueueConfig.MaxBackoff": durable.DefaultMaxBackoff,
}

// publishTime is the wall clock of every publisher, in Unix nanoseconds.
const publishTime int64 = 1e18

// enums names the values of the enumerations that cannot print themselves.
var enums = map[reflect.Type][]string{
	reflect.TypeFor[machine.Port]():       {"native", "xsub", "xpub", "pull", "tap"},
	reflect.TypeFor[wire.BatchType]():     {"messages", "demand", "lost", "position", "doubt"},
	reflect.TypeFor[wire.Operation]():     {"", "show-members", "add-member", "remove-member"},
	reflect.TypeFor[durable.Verdict]():    {"", "ack", "nack", "reject", "requeue", "extend"},
	reflect.TypeFor[durable.TargetKind](): {"", "start", "end", "time", "id", "snapshot"},
	reflect.TypeFor[durable.Operation](): {
		"", "show-queue", "list-queues", "show-topic", "list-topics", "show-schema", "list-schemas", "create-queue", "update-queue",
		"purge-queue", "redrive-queue", "delete-queue", "create-topic", "delete-topic", "create-schema", "delete-schema",
		"seek-queue", "create-snapshot", "delete-snapshot", "list-snapshots", "peek-queue",
	},
}

// field is a field of a struct, or of a struct within it. Scripts name all of
// them alike, as if the structs were flat.
type field struct {
	name  string
	value reflect.Value
	usual reflect.Value
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

func fieldsOf(structure, usualStructure reflect.Value) (fields []field) {
	for about, value := range structure.Fields() {
		f := field{
			name:  strings.ToLower(wordStart.ReplaceAllString(about.Name, "$1-$2")),
			value: value, usual: usualStructure.FieldByIndex(about.Index),
		}
		if special, ok := usual[structure.Type().Name()+"."+about.Name]; ok {
			f.usual = reflect.ValueOf(special)
		}
		switch {
		case !about.IsExported():
		case value.Kind() == reflect.Pointer && !value.IsNil() && value.Elem().Kind() == reflect.Struct:
			fields = append(fields, fieldsOf(value.Elem(), reflect.Zero(about.Type.Elem()))...)
		case value.Kind() == reflect.Struct && !isSingleValue(value):
			fields = append(fields, fieldsOf(value, f.usual)...)
		default:
			fields = append(fields, f)
		}
	}
	return fields
}

func flatten(structure reflect.Value) []field {
	return fieldsOf(structure, reflect.Zero(structure.Type()))
}

// isSingleValue reports whether a struct is written as one value, and not as fields.
func isSingleValue(structure reflect.Value) bool {
	switch structure.Interface().(type) {
	case fmt.Stringer, wire.Refusal, cluster.Member, cluster.Entry:
		return true
	}
	return false
}

// Describe returns the fields of *structure that are set, each after a space.
func (w *World) Describe(structure any) string { return w.describe(reflect.ValueOf(structure).Elem()) }

func (w *World) describe(structure reflect.Value) string {
	var text strings.Builder
	for _, f := range flatten(structure) {
		switch {
		case f.value.IsZero() || f.value.Kind() == reflect.Slice && f.value.Len() == 0:
		case reflect.DeepEqual(f.value.Interface(), f.usual.Interface()):
		case f.value.Kind() == reflect.Bool:
			text.WriteString(" " + f.name)
		default:
			text.WriteString(" " + f.name + "=" + w.format(f.value))
		}
	}
	return text.String()
}

func (w *World) format(value reflect.Value) string {
	switch v := value.Interface().(type) {
	case []byte:
		return Abbreviate(v)
	case wire.Refusal:
		return quote(v.Text)
	case cluster.Member:
		return describeMember(v)
	case cluster.Entry:
		return describeEntry(v)
	case fmt.Stringer:
		return quote(v.String())
	case uint64:
		return w.formatNumber(v)
	}
	switch names := enums[value.Type()]; {
	case names != nil && int(value.Uint()) < len(names):
		return names[value.Uint()]
	case value.Kind() == reflect.Struct:
		return strings.TrimSpace(w.describe(value))
	case value.Kind() == reflect.Slice:
		var items []string
		for _, item := range value.Seq2() {
			items = append(items, w.format(item))
		}
		return "(" + strings.Join(items, ", ") + ")"
	default:
		return quote(fmt.Sprint(value))
	}
}

// formatNumber tells three kinds of number apart by their size. No script counts
// as far as a message ID, whose upper bits count the leaders so far, and
// none has so many leaders that an ID looks random.
func (w *World) formatNumber(number uint64) string {
	const firstID, leastRandom = 1 << 40, 1 << 48
	switch {
	case number < firstID:
		return fmt.Sprint(number)
	case number < leastRandom:
		return fmt.Sprintf("%d.%d", number/firstID, number%firstID)
	}
	if !slices.Contains(w.randoms, number) {
		w.randoms = append(w.randoms, number)
	}
	return fmt.Sprint("#", slices.Index(w.randoms, number)+1)
}

var bareWord = regexp.MustCompile(`^[\w/:#+$.*-]+$`)

func quote(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// Expand returns a payload as a script writes it: "x*3" stands for "xxx".
func Expand(text string) []byte {
	unit, times, _ := strings.Cut(text, "*")
	if count, err := strconv.Atoi(times); err == nil {
		text = strings.Repeat(unit, count)
	}
	return []byte(text)
}

// Abbreviate reverses Expand, for a long payload that repeats one byte.
func Abbreviate(payload []byte) string {
	const longest = 8
	if text := string(payload); len(text) > longest && strings.Count(text, text[:1]) == len(text) {
		return fmt.Sprintf("%s*%d", text[:1], len(text))
	}
	return quote(string(payload))
}

// Fill consumes the remaining arguments, each of which sets the field of its
// name in *structure. A bare word sets a flag.
func (l *Line) Fill(structure any) {
	fields := flatten(reflect.ValueOf(structure).Elem())
	for _, arg := range l.args {
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == arg.Key })
		if i < 0 {
			l.world.Fatalf("%T has no field %q", structure, arg.Key)
		}
		if err := l.world.set(fields[i].value, arg.Vals); err != nil {
			l.world.Fatalf("%s: %v", arg.Key, err)
		}
	}
	l.args = nil
}

// setUsual gives every field of *structure its usual value.
func setUsual(structure any) {
	for _, f := range flatten(reflect.ValueOf(structure).Elem()) {
		f.value.Set(f.usual)
	}
}

func (w *World) set(value reflect.Value, texts []string) (err error) {
	text := strings.Join(texts, ", ")
	switch target := value.Addr().Interface().(type) {
	case *bool:
		*target = text != "false"
	case *string:
		*target = string(Expand(text))
	case *[]byte:
		*target = Expand(text)
	case *time.Duration:
		*target, err = time.ParseDuration(text)
	case *message.PeerID:
		*target = w.Node(text).ID
	case *topic.Filter:
		*target = topic.Filter{Pattern: text}
	case *durable.Binding:
		target.Filter.Pattern = text
	case *wire.Refusal:
		*target = wire.Refusal{Code: 1, Text: text}
	case encoding.TextUnmarshaler:
		err = target.UnmarshalText([]byte(text))
	default:
		err = w.setByKind(value, texts)
	}
	return err
}

func (w *World) setByKind(value reflect.Value, texts []string) (err error) {
	text := strings.Join(texts, ", ")
	switch names := enums[value.Type()]; {
	case slices.Contains(names, text):
		value.SetUint(uint64(slices.Index(names, text)))
	case value.Kind() == reflect.Struct:
		setUsual(value.Addr().Interface())
		w.parseLine("fields " + text).Fill(value.Addr().Interface())
	case value.Kind() == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), len(texts), len(texts)))
		for i := 0; i < len(texts) && err == nil; i++ {
			err = w.set(value.Index(i), texts[i:i+1])
		}
	default:
		_, err = fmt.Sscan(text, value.Addr().Interface())
	}
	return err
}
