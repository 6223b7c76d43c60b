package replay

import (
	"fmt"
	"strings"

	"example.com/tandem/impl/internal/tape"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/server"
)

// A recording of format 2 has today's inputs, but its machines gave other outputs.
const format2Magic = tape.Family + "2\n"

// inputsOnly is the state for showing a recording's inputs with no machine to give them to.
type inputsOnly struct {
	// opened has the connections whose start has been shown.
	opened map[machine.ConnID]bool
	// opening is the last that was read, until the next input.
	opening tape.Opening
}

// standIn provides targets that are never called, and only give the types of the arguments.
func (p *player) standIn(target string) error {
	p.targets[""], p.inputs.opened = &tape.Machine{}, map[machine.ConnID]bool{}
	switch target {
	case tape.ClientTarget:
		p.Of, p.targets[target] = "client", tape.Client{}
	case tape.ServerTarget:
		p.Of, p.targets[target] = "broker", &server.Server{}
	default:
		return fmt.Errorf("this build cannot replay a machine that has a part called %q", target)
	}
	return nil
}

// show passes on an input, unless it only asks the machine for an output.
func (p *player) show(entry tape.Entry, observe func(Step)) error {
	if entry.Method == "" {
		return nil
	}
	if _, _, err := p.read(entry); err != nil {
		return err
	}
	if entry.Method == "Handle" && len(p.last.Args) == 2 {
		p.openIfUnknown(observe)
	}
	if !strings.HasPrefix(entry.Method, "Poll") && !strings.HasPrefix(entry.Method, "Next") && entry.Method != "Following" {
		observe(p.last)
	}
	return nil
}

// openIfUnknown makes up the start of a connection that is older than the recording, and
// drops the end of the frame that it was in the middle of.
func (p *player) openIfUnknown(observe func(Step)) {
	event, _ := p.last.Args[1].(machine.Event)
	opening := p.inputs.opening
	p.inputs.opening = tape.Opening{}
	switch event.Kind {
	case machine.Accepted, machine.Connected:
		p.inputs.opened[event.Conn] = true
	case machine.Closed:
		delete(p.inputs.opened, event.Conn)
	case machine.Received:
		if p.inputs.opened[event.Conn] || opening.Conn != event.Conn || opening.Offset < 0 || opening.Offset > len(event.Data) {
			return
		}
		p.inputs.opened[event.Conn] = true
		start := machine.Event{Kind: machine.Accepted, Conn: event.Conn, Port: machine.Native, Remote: opening.Remote + ", and was open before this"}
		observe(Step{Method: "Handle", Args: []any{p.last.Args[0], start}})
		event.Data = event.Data[opening.Offset:]
		p.last.Args[1] = event
	}
}
