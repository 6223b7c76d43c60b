package diagram

import (
	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/machine"
	"example.com/tandem/sim/world"
)

// direction is one way of one connection, named by the end that sends.
type direction struct {
	stream  uint64
	dialler bool
}

// describer turns one direction of a connection into a text for each frame.
type describer interface {
	Feed(data []byte) (texts []string)
}

type traffic struct {
	sent, received describer
	inFlight       []*Row
}

// newTraffic returns the describers for a port. Those of one connection must share a version.
func newTraffic(port machine.Port, version *packet.Version) *traffic {
	switch {
	case port == machine.MQTT:
		return &traffic{sent: &packets{version: version}, received: &packets{version: version}}
	case port.IsGateway():
		return &traffic{sent: &undrawn{port: port}, received: &undrawn{port: port}}
	}
	return &traffic{sent: &Frames{}, received: &Frames{}}
}

// undrawn stands for a protocol whose frames are not drawn, and describes only the first bytes.
type undrawn struct {
	port  machine.Port
	begun bool
}

// Feed implements describer.
func (u *undrawn) Feed(data []byte) []string {
	if u.begun || len(data) == 0 {
		return nil
	}
	u.begun = true
	return []string{"begins to speak " + u.port.String()}
}

// Observer returns a function for world.Config that draws what it is told.
func (d *Diagram) Observer() func(world.Record) {
	all, versions := map[direction]*traffic{}, map[uint64]*packet.Version{}
	way := func(record *world.Record, outwards bool) *traffic {
		key := direction{record.Stream, (record.Conn%2 == 1) == outwards}
		if versions[key.stream] == nil {
			versions[key.stream] = new(packet.Version)
		}
		if all[key] == nil {
			all[key] = newTraffic(record.Port, versions[key.stream])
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
