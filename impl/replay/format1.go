package replay

import (
	"encoding/gob"
	"fmt"
	"strings"

	"example.com/tandem/impl/internal/tape"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
)

// A recording of format 1 was made by machines with other inputs, so it is read
// and described but never run. The types and numbers in this file are that
// format's own and must not follow changes in model. Gob matches fields by name
// and skips those that a type here leaves out.

const format1Magic = tape.Family + "1\n"

type format1Event struct {
	Kind, Port           uint8
	Conn, Token          uint64
	Data                 []byte
	Local, Remote, Cause string
	Disk                 *struct {
		Token   uint64
		Failure string
	}
}

type format1Call struct {
	Op       uint8
	Topic    string
	Filters  []topic.Filter
	Question struct{ Filter topic.Filter }
}

type format1Manage struct {
	Operation            uint8
	Name                 string
	Queue, Topic, Schema struct{ Name string }
}

var (
	format1Ops = map[uint8]string{
		1: "Connect", 2: "Register", 3: "Unregister", 4: "Subscribe", 5: "AddFilters", 6: "RemoveFilters",
		7: "Unsubscribe", 8: "Lookup", 9: "Flush", 10: "Close", 11: "Ask", 50: "Join", 51: "Ring",
	}
	format1Operations = map[uint8]string{
		1: "ShowQueue", 2: "ListQueues", 3: "ShowTopic", 4: "ListTopics", 5: "ShowSchema", 6: "ListSchemas",
		7: "CreateQueue", 8: "UpdateQueue", 9: "PurgeQueue", 10: "RedriveQueue", 11: "DeleteQueue",
		12: "CreateTopic", 13: "DeleteTopic", 14: "CreateSchema", 15: "DeleteSchema",
	}
	format1Verdicts = map[uint8]string{1: "Ack", 2: "Nack", 3: "Reject"}
)

// describe reads the arguments of an entry of format 1, and shows the step to observe.
func (p *player) describe(entry tape.Entry, observe func(Step)) error {
	args := &arguments{decoder: p.decoder, left: entry.Args}
	step := describeStep(entry, args)
	for args.left > 0 && args.err == nil {
		args.decode(nil)
	}
	switch {
	case args.err != nil:
		return args.err
	case entry.Method == tape.End:
		p.Whole = true
	case entry.Method == tape.New && p.Of == "":
		p.Of = entry.Target // The broker or the client is made before any of its parts.
	case entry.Method != tape.New && entry.Method != "":
		p.Inputs++
		observe(step)
	}
	return nil
}

// describeStep decodes as many of an entry's arguments as a diagram shows. Polls
// get no summary, because what they returned was not recorded.
func describeStep(entry tape.Entry, args *arguments) Step {
	step := Step{Target: entry.Target, Method: entry.Method}
	switch entry.Method {
	case "Handle":
		now := next[machine.Time](args)
		event, summary := next[format1Event](args).convert()
		step.Args, step.Summary = []any{now, event}, summary
	case "Start", "Cancel", "Publish", "Next", "Consume", "Leave", "Manage", "Answer", "AskStatus", "Shutdown":
		step.Args = []any{next[machine.Time](args)}
		step.Summary = strings.TrimSpace(describeCall(entry, args))
	}
	return step
}

func describeCall(entry tape.Entry, args *arguments) string {
	name := entry.Method
	if entry.Target == "durable" {
		name = "durable " + name
	}
	switch entry.Method {
	case "Start":
		call := next[format1Call](args)
		text := format1Ops[call.Op] + " " + call.Topic
		for _, filter := range append(call.Filters, call.Question.Filter) {
			text += filter.String() + " "
		}
		return text
	case "Publish":
		m := next[struct {
			Topic   string
			Payload []byte
		}](args)
		return fmt.Sprintf("%s %d bytes on %q", name, len(m.Payload), m.Topic)
	case "Consume":
		return name + " " + next[struct{ Queue string }](args).Queue
	case "Manage":
		m := next[format1Manage](args)
		return "durable " + format1Operations[m.Operation] + " " + m.Name + m.Queue.Name + m.Topic.Name + m.Schema.Name
	case "Answer":
		consumer := next[uint64](args)
		return fmt.Sprintf("durable %s for call %d", format1Verdicts[next[uint8](args)], consumer)
	case "Cancel", "Next", "Leave":
		return fmt.Sprintf("%s for call %d", name, next[uint64](args))
	}
	return name
}

// convert returns what happened on a connection as an event, so that its frames
// can be drawn. Anything else is put in words.
func (e format1Event) convert() (event machine.Event, summary string) {
	const accepted, connected, received, closed, listening, listenFailed, diskDone, posted = 2, 3, 4, 5, 6, 7, 8, 9
	kinds := map[uint8]machine.EventKind{accepted: machine.Accepted, connected: machine.Connected, received: machine.Received, closed: machine.Closed}
	switch {
	case e.Kind == listening:
		summary = "listens at " + e.Local
	case e.Kind == listenFailed:
		summary = "cannot listen: " + e.Cause
	case e.Kind == diskDone && e.Disk != nil:
		summary = strings.TrimSuffix(fmt.Sprintf("disk request %d ends: %s", e.Disk.Token, e.Disk.Failure), ": ")
	case e.Kind == posted:
		summary = strings.TrimSuffix(fmt.Sprintf("push %d ends: %s", e.Token, e.Cause), ": ")
	}
	return machine.Event{Kind: kinds[e.Kind], Port: machine.Port(e.Port), Conn: machine.ConnID(e.Conn), Data: e.Data, Remote: e.Remote, Cause: e.Cause}, summary
}

// arguments reads the values that follow an entry, and keeps the first error.
type arguments struct {
	decoder *gob.Decoder
	left    int
	err     error
}

// decode reads the next argument, or skips it if into is nil.
func (a *arguments) decode(into any) {
	if a.left > 0 && a.err == nil {
		a.left--
		a.err = a.decoder.Decode(into)
	}
}

func next[T any](args *arguments) (value T) {
	args.decode(&value)
	return value
}
