package diagram

import (
	"example.com/tandem/model/machine"
	"example.com/tandem/sim/world"
)

// direction is one way of one connection, named by the end that sends.
type direction struct {
	stream  uint64
	dialler bool
}

type traffic struct {
	sent, received Frames
	inFlight       []*Row
}

// Observer returns a function for world.Config that draws what it is told.
func (d *Diagram) Observer() func(world.Record) {
	all := map[direction]*traffic{}
	way := func(record *world.Record, outwards bool) *traffic {
		key := direction{record.Stream, (record.Conn%2 == 1) == outwards}
		if all[key] == nil {
			all[key] = &traffic{}
		}
		return all[key]
	}
	return func(record world.Record) {
		switch {
		case record.Kind == world.Fault:
			d.Add(Row{At: record.At, Kind: Fault, From: name(record.Process), Text: record.Text})
		case record.Kind == world.Sent:
			t := way(&record, true)
			for _, text := range t.sent.Feed(record.Data) {
				t.inFlight = append(t.inFlight, d.Add(Row{At: record.At, Kind: Lost, From: name(record.Process), To: name(record.Peer), Text: text}))
			}
		case record.Kind == world.Input && record.Event.Kind == machine.Received:
			t := way(&record, false)
			for range min(len(t.received.Feed(record.Event.Data)), len(t.inFlight)) {
				t.inFlight[0].Kind, t.inFlight[0].Arrived, t.inFlight = Message, record.At, t.inFlight[1:]
			}
		case record.Kind == world.Input && record.Event.Kind == machine.Closed && record.Peer != nil:
			d.Note(record.At, name(record.Process), "loses its link to "+name(record.Peer)+": "+record.Event.Cause)
		case record.Kind == world.Output && record.Effect.Kind == machine.Covered:
			d.Note(record.At, name(record.Process), "("+record.Effect.Text+")")
		}
	}
}

func name(process *world.Process) string {
	if process == nil {
		return ""
	}
	return process.Name()
}
