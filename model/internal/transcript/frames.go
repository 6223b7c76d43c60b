package transcript

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/cluster"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
	"example.com/tandem/model/wire/catalog"
)

// printFrames prints the frames that data completes.
func (s *socket) printFrames(data []byte) {
	w := s.node.world
	for {
		raw, ok, err := s.splitter.Next(&data, math.MaxInt32)
		if err != nil {
			w.Fatalf("%s sent bytes that are no frame: %v", s.node.Name, err)
		}
		if !ok {
			return
		}
		name, fields := s.decode(raw)
		tags := s.route().tags("frames", name)
		if raft, ok := fields.(*cluster.Raft); ok {
			tags = append(tags, s.noteRaft(raft))
		}
		if !w.visible(tags...) {
			continue // A hidden frame must not use up names for its random numbers.
		}
		text := fmt.Sprintf("%s -> %s: %s%s", s.node.Name, s.far.node.Name, name, w.describeFrame(fields))
		if s.lostBytes {
			text += " (lost)"
		}
		w.print(text)
	}
}

// decode returns the name of a frame, and a pointer to a struct of its fields.
func (s *socket) decode(raw wire.RawFrame) (name string, fields any) {
	if s.port != machine.Native && raw.Flags&wire.FlagCommand == 0 {
		return "Part", &struct {
			Body []byte
			More bool
		}{raw.Body, raw.Flags&wire.FlagMore != 0}
	}
	if raw.Flags&^wire.FlagLong == 0 && len(raw.Body) > 0 {
		fields = catalog.Decode(wire.Kind(raw.Body[0]), raw.Body[1:])
	}
	if fields == nil {
		return "ZMTP", &raw
	}
	return reflect.TypeOf(fields).Elem().Name(), fields
}

// describeFrame is Describe, but unpacks the fields that are themselves encoded.
func (w *World) describeFrame(fields any) string {
	switch frame := fields.(type) {
	case *wire.Batch:
		var messages struct{ Payloads [][]byte }
		for len(frame.Body) > 0 {
			var record wire.Record
			frame.Body = frame.Body[record.Read(frame.Body):]
			messages.Payloads = append(messages.Payloads, record.Payload)
		}
		frame.Count -= uint64(len(messages.Payloads)) // Only a mark needs its count printed.
		return w.Describe(frame) + w.Describe(&messages)
	case *catalog.Bundle:
		text := ""
		for i := range frame.Batches {
			text += " (" + strings.TrimSpace(w.describeFrame(&frame.Batches[i])) + ")"
		}
		return text
	case *durable.Deliver:
		var m message.Message
		frame.Record.Fill(&m)
		frame.Record.Headers, m.Payload, m.Time = nil, nil, time.Time{}
		return w.Describe(frame) + w.Describe(&m)
	case *cluster.Raft:
		name := pb.MessageType(frame.Type).String()
		frame.Type = 0
		return " " + name + w.Describe(frame)
	case *cluster.Page:
		var page struct{ Pairs int }
		pairs := machine.Changes(frame.Pairs)
		for _, ok := pairs.Next(); ok; _, ok = pairs.Next() {
			page.Pairs++
		}
		frame.Pairs, frame.Roster.Index, frame.Transfer = nil, 0, 0 // Transfer is one of the sender's disk tokens.
		return w.Describe(frame) + w.Describe(&page)
	case *cluster.Stored:
		frame.Transfer = 0
		return w.Describe(frame)
	default:
		return w.Describe(frame)
	}
}

// noteRaft returns the tag of a Raft message that is sent on s. Heartbeats are
// idle, as are appends with no entries and acknowledgements of nothing new.
func (s *socket) noteRaft(frame *cluster.Raft) (tag string) {
	kind := pb.MessageType(frame.Type)
	idle := kind == pb.MsgHeartbeat || kind == pb.MsgHeartbeatResp || kind == pb.MsgApp && len(frame.Entries) == 0
	if kind == pb.MsgAppResp && !frame.Reject {
		idle = frame.Index == s.raftIndex
		s.raftIndex = frame.Index
	}
	if idle {
		return "raft-idle"
	}
	return kind.String()
}

func describeMember(m cluster.Member) string {
	if m.Voter {
		return m.Name
	}
	return m.Name + ":learner"
}

// commandNames is indexed by ledger.CommandKind, the first byte of a command.
var commandNames = []string{
	"", "Begin", "Publish", "Settle", "Manage", "Forget", "DeleteExclusive", "CollectGarbage",
	"Upgrade", "Transact", "Expand", "Trim", "Release", "Locate", "Collect", "Sweep", "Use", "Retire",
}

func describeEntry(entry cluster.Entry) string {
	switch {
	case pb.EntryType(entry.Type) != pb.EntryNormal:
		return "roster"
	case len(entry.Data) == 0:
		return "empty"
	case int(entry.Data[0]) < len(commandNames):
		return commandNames[entry.Data[0]]
	default:
		return fmt.Sprint("command-", entry.Data[0])
	}
}

// Frame consumes the rest of the line, which is a frame's name and its fields.
// Where frames share a name, that alone means the lowest kind, and the package
// picks another: durable.Report. A Deliver also takes ordering-key=KEY.
func (l *Line) Frame() wire.Frame {
	name := l.Word()
	for kind := range math.MaxUint8 {
		frame := catalog.New(wire.Kind(kind))
		if full := fmt.Sprintf("%T", frame); full == "*"+name || strings.HasSuffix(full, "."+name) {
			setUsual(frame)
			if deliver, ok := frame.(*durable.Deliver); ok {
				key, _ := l.Option("ordering-key")
				deliver.Record.Headers = wire.AppendHeaders(nil, &message.Message{OrderingKey: strings.Join(key, "")})
			}
			l.Fill(frame)
			return frame
		}
	}
	l.world.Fatalf("no frame is named %q", name)
	return nil
}

// Batch consumes the rest of the line, which is the fields of a wire.Batch with
// payloads=(...) in place of its body, and returns the encoded frame.
func (l *Line) Batch() []byte {
	var batch wire.Batch
	payloads, _ := l.Option("payloads")
	for _, payload := range payloads {
		record := wire.Record{UnixNanos: publishTime, Payload: Expand(payload)}
		batch.Body = record.Append(batch.Body)
		batch.Count++
	}
	l.Fill(&batch)
	return append(batch.AppendHead(nil, string(batch.Topic), string(batch.Sender)), batch.Body...)
}
