package diagram

import (
	"fmt"
	"math"
	"reflect"
	"strings"

	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
	"example.com/tandem/model/wire/catalog"
)

// Frames describes the frames of one direction of one connection.
type Frames struct {
	splitter wire.Splitter
	broken   bool
	// pieces puts together the frames that travel in pieces, by urgency.
	pieces map[message.Urgency]*Frames
}

// Feed takes the next bytes, and describes the frames that they complete.
// Heartbeats, and the pieces in which a frame travels, are left out.
func (f *Frames) Feed(data []byte) (texts []string) {
	for !f.broken {
		frame, ok, err := f.splitter.Next(&data, math.MaxInt32)
		switch {
		case err != nil:
			f.broken, texts = true, append(texts, "bytes that are no frame")
		case !ok:
			return texts
		case frame.Flags&wire.FlagCommand != 0 || len(frame.Body) == 0:
			texts = append(texts, fmt.Sprintf("a ZMTP frame of %d bytes", len(frame.Body)))
		case wire.Kind(frame.Body[0]) == wire.KindPiece:
			texts = append(texts, f.feedPiece(frame.Body[1:])...)
		case wire.Kind(frame.Body[0]) != wire.KindHeartbeat && wire.Kind(frame.Body[0]) != wire.KindPieces:
			texts = append(texts, describeFrame(wire.Kind(frame.Body[0]), frame.Body[1:]))
		}
	}
	return texts
}

func (f *Frames) feedPiece(fields []byte) []string {
	var piece wire.Piece
	if wire.Decode(fields, &piece) != nil {
		return []string{describeFrame(wire.KindPiece, fields)}
	}
	if f.pieces == nil {
		f.pieces = map[message.Urgency]*Frames{}
	}
	if f.pieces[piece.Urgency] == nil {
		f.pieces[piece.Urgency] = &Frames{}
	}
	return f.pieces[piece.Urgency].Feed(piece.Bytes)
}

func describeFrame(kind wire.Kind, fields []byte) string {
	switch frame := catalog.Decode(kind, fields).(type) {
	case nil:
		return fmt.Sprintf("%v, %d bytes", kind, len(fields))
	case *wire.Batch:
		return describeBatch(frame)
	case *catalog.Bundle:
		first, last := &frame.Batches[0], &frame.Batches[len(frame.Batches)-1]
		return fmt.Sprintf("a bundle of %d batches, from %s to %s", len(frame.Batches), describeBatch(first), describeBatch(last))
	default:
		value := reflect.ValueOf(frame).Elem()
		return value.Type().Name() + describeFields(value)
	}
}

func describeBatch(batch *wire.Batch) string {
	where := fmt.Sprintf("of %s on %q", batch.Publisher, batch.Topic)
	switch {
	case batch.Type == wire.BatchLost:
		return fmt.Sprintf("Lost %d %s", batch.Count, where)
	case batch.Type == wire.BatchPosition:
		return fmt.Sprintf("Position %d %s", batch.Sequence, where)
	case batch.Type == wire.BatchDoubt:
		return "Doubt"
	case batch.Count == 1:
		return fmt.Sprintf("message %d %s", batch.Order, where)
	default:
		return fmt.Sprintf("messages %d-%d %s", batch.Order, batch.Order+batch.Count-1, where)
	}
}

// omittedFields are the same in every frame, or say little.
var omittedFields = map[string]bool{"Terms": true, "Epoch": true, "Stall": true, "QueueBytes": true, "Name": true, "Code": true}

// describeFields lists the fields that are set.
func describeFields(value reflect.Value) string {
	const maxFieldRunes = 80
	var text strings.Builder
	for i := range value.NumField() {
		field, about := value.Field(i), value.Type().Field(i)
		name := strings.ToLower(about.Name)
		if !about.IsExported() || field.IsZero() || omittedFields[about.Name] {
			continue
		}
		switch _, isStringer := field.Interface().(fmt.Stringer); {
		case field.Kind() == reflect.Struct && !isStringer:
			text.WriteString(describeFields(field))
		case field.Kind() == reflect.Bool:
			text.WriteString(" " + name)
		case field.Kind() == reflect.String:
			fmt.Fprintf(&text, " %s=%.*q", name, maxFieldRunes, field.String())
		case field.Kind() == reflect.Slice && field.Type().Elem().Kind() == reflect.Uint8:
			fmt.Fprintf(&text, " %s=%dB", name, field.Len())
		case field.Kind() == reflect.Slice && field.Len() > 3:
			fmt.Fprintf(&text, " %s=%v and %d more", name, field.Slice(0, 3), field.Len()-3)
		default:
			fmt.Fprintf(&text, " %s=%v", name, field)
		}
	}
	return text.String()
}
