package diagram

import (
	"fmt"
	"strings"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// The lanes of a recording. Its peers share one, since there may be thousands.
const (
	callerLane  = "caller"
	machineLane = "machine"
	peersLane   = "peers"
)

// Recording draws the calls that one machine was given.
type Recording struct {
	diagram *Diagram
	now     time.Duration
	conns   map[machine.ConnID]*traffic
}

// Recording returns what draws a machine's calls on d.
func (d *Diagram) Recording() *Recording {
	d.lanes = []string{callerLane, machineLane, peersLane}
	return &Recording{diagram: d, conns: map[machine.ConnID]*traffic{}}
}

func (r *Recording) add(kind Kind, from, to, format string, args ...any) {
	r.diagram.Add(Row{At: r.now, Kind: kind, From: from, To: to, Text: fmt.Sprintf(format, args...)})
}

// Mark says that the replay went wrong at the last call.
func (r *Recording) Mark(text string) { r.diagram.Mark(r.now, machineLane, text) }

// Draw draws one call, if it is of interest. A call whose arguments are of an
// earlier format comes with a summary, which is drawn in their place.
func (r *Recording) Draw(target, method, summary string, args, outputs []any) {
	if now, ok := argument[machine.Time](args); ok {
		r.now = time.Duration(now)
	}
	event, isEvent := argument[machine.Event](args)
	if summary != "" && isEvent {
		r.add(Note, machineLane, "", "%s", summary)
	} else if summary != "" {
		r.add(Message, callerLane, machineLane, "%s", summary)
	} else if isEvent {
		r.event(event)
	} else if effect, ok := argument[machine.Effect](outputs); ok {
		r.effect(effect)
	} else if data, ok := argument[[]byte](outputs); ok && method == "PollSend" {
		conn, _ := argument[machine.ConnID](args)
		r.frames(machineLane, peersLane, conn, data)
	} else if _, failed := argument[error](outputs); !failed || method == "PollResult" {
		r.call(target, method, args, outputs)
	}
}

func argument[T any](values []any) (found T, ok bool) {
	for _, value := range values {
		found, ok = value.(T)
		if ok {
			break
		}
	}
	return found, ok
}

func (r *Recording) frames(from, to string, conn machine.ConnID, data []byte) {
	t := r.conns[conn]
	if t == nil {
		if len(data) > 0 {
			r.add(Message, from, to, "#%d %d bytes", conn, len(data))
		}
		return
	}
	frames := t.sent
	if from == peersLane {
		frames = t.received
	}
	for _, text := range frames.Feed(data) {
		r.add(Message, from, to, "#%d %s", conn, text)
	}
}

// open draws the start of a connection. Only a native one and one of MQTT are split into frames.
func (r *Recording) open(conn machine.ConnID, port machine.Port, lane, text string) {
	r.add(Note, lane, "", "#%d %s", conn, text)
	r.conns[conn] = nil
	if port == machine.Native || port == machine.MQTT {
		r.conns[conn] = newTraffic(port, new(packet.Version))
	}
}

func (r *Recording) event(event machine.Event) {
	switch event.Kind {
	case machine.Accepted:
		r.open(event.Conn, event.Port, peersLane, "comes from "+event.Remote)
	case machine.Connected:
		// The dial is an output, which a recording of an earlier format cannot show.
		if _, drawn := r.conns[event.Conn]; !drawn {
			r.open(event.Conn, event.Port, machineLane, "connects to "+event.Remote)
		}
	case machine.Received:
		r.frames(peersLane, machineLane, event.Conn, event.Data)
	case machine.Closed:
		r.add(Fault, peersLane, "", "#%d ends: %s", event.Conn, event.Cause)
		delete(r.conns, event.Conn)
	}
}

func (r *Recording) effect(effect machine.Effect) {
	switch effect.Kind {
	case machine.Dial:
		r.open(effect.Conn, effect.Port, machineLane, "dials "+effect.Address)
	case machine.Close:
		r.frames(machineLane, peersLane, effect.Conn, effect.Data)
		delete(r.conns, effect.Conn)
	case machine.Log:
		r.add(Note, machineLane, "", "%s %s", effect.Text, strings.Join(effect.Attrs, " "))
	case machine.Covered:
		r.add(Note, machineLane, "", "(%s)", effect.Text)
	}
}

var opNames = map[client.Op]string{
	client.OpConnect: "Connect", client.OpRegister: "Register", client.OpUnregister: "Unregister", client.OpSubscribe: "Subscribe",
	client.OpAddFilters: "AddFilters", client.OpRemoveFilters: "RemoveFilters", client.OpUnsubscribe: "Unsubscribe",
	client.OpLookup: "Lookup", client.OpFlush: "Flush", client.OpClose: "Close", client.OpAsk: "Ask",
	client.OpRequest: "Request", client.OpJoin: "Join", client.OpRing: "Ring", client.OpManage: "Manage",
	client.OpConsume: "Consume", client.OpAnswer: "Answer", client.OpCloseConsumer: "CloseConsumer", client.OpCommit: "Commit",
}

func (r *Recording) call(target, method string, args, outputs []any) {
	if call, ok := argument[client.Call](args); ok {
		id, _ := argument[client.CallID](outputs)
		about := call.Topic
		for _, filter := range call.Filters {
			about += filter.String() + " "
		}
		r.add(Message, callerLane, machineLane, "call %d: %s %s", id, opNames[call.Op], about)
	} else if m, ok := argument[*message.Message](args); ok {
		r.add(Message, callerLane, machineLane, "Publish %d bytes on %q", len(m.Payload), m.Topic)
	} else if result, ok := argument[client.Result](outputs); ok && result.Call != 0 {
		r.add(Message, machineLane, callerLane, "call %d returns %v", result.Call, result.Err)
	} else if delivery, ok := argument[client.Delivery](outputs); ok && delivery.Event.Kind != 0 {
		r.add(Message, machineLane, callerLane, "%v", delivery.Event)
	} else if ok {
		r.add(Message, machineLane, callerLane, "message %s on %q", delivery.Message.ID, delivery.Message.Topic)
	} else if len(args) > 0 {
		r.add(Message, callerLane, machineLane, "%s %s", target, method)
	}
}
