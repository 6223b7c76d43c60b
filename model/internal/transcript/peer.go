package transcript

import (
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// peerHeartbeat is often enough for the default terms.
const peerHeartbeat = 500 * time.Millisecond

// peer is a node that sends hand-written frames, and heartbeats between them.
// It uses the connection that it dialled or accepted last. The output does not
// repeat what it sends.
type peer struct {
	*machine.Env

	node   *Node
	conn   machine.ConnID
	unsent []byte
	silent bool
}

func addPeers(w *World, l *Line) {
	for _, name := range l.Words() {
		w.Add(name, func(n *Node) Program { return &peer{Env: machine.NewEnv(0), node: n} })
	}
}

// Do implements Program. The commands are:
//
//	dial NODE [port=P]   opens a connection, and leaves any earlier one open
//	send FRAME FIELD...  sends a frame
//	send-parts PART...   sends a ZeroMQ message; a part may have escapes, as \x01
//	send-bytes HEX...    sends anything
//	fall-silent          stops the heartbeats until the next dial
//	hang-up              closes the connection with no Goodbye
func (p *peer) Do(l *Line) {
	switch l.Verb {
	case "dial":
		address := Address(l.Word())
		var options struct{ Port machine.Port }
		l.Fill(&options)
		p.conn = p.Dial(options.Port, address)
		p.silent = options.Port != machine.Native // A stock socket knows no Heartbeat.
	case "send":
		if _, isBatch := l.Option("Batch"); isBatch {
			p.send(l.Batch())
		} else {
			p.send(wire.Append(nil, l.Frame()))
		}
	case "send-parts":
		p.sendParts(l.Words())
	case "send-bytes":
		data, err := hex.DecodeString(strings.Join(l.Words(), ""))
		if err != nil {
			l.world.Fatalf("%v", err)
		}
		p.send(data)
	case "fall-silent":
		p.silent = true
	case "hang-up":
		p.Emit(machine.Effect{Kind: machine.Close, Conn: p.conn})
		p.conn = 0
	default:
		l.Unknown()
	}
}

func (p *peer) sendParts(parts []string) {
	for i, part := range parts {
		body, err := strconv.Unquote(`"` + part + `"`)
		if err != nil {
			p.node.world.Fatalf("%s: %v", part, err)
		}
		flags := wire.FlagMore
		if i == len(parts)-1 {
			flags = 0
		}
		p.send(append(wire.AppendHeader(nil, flags, len(body)), body...))
	}
}

func (p *peer) send(data []byte) {
	if p.conn == 0 {
		p.node.world.Fatalf("%s has no connection", p.node.Name)
	}
	p.unsent = append(p.unsent, data...)
	p.Emit(machine.Effect{Kind: machine.Wake, Conn: p.conn})
}

// Handle implements machine.Machine.
func (p *peer) Handle(now machine.Time, event machine.Event) {
	p.Now = now
	switch {
	case event.Kind == machine.Accepted:
		p.conn = event.Conn
	case event.Kind == machine.Closed && event.Conn == p.conn:
		p.conn, p.unsent = 0, nil
	case event.Kind == machine.Tick:
		if p.conn != 0 && !p.silent {
			p.send(wire.Append(nil, &wire.Heartbeat{}))
		}
		p.ClearAlarm()
		p.WakeAt(now.Add(peerHeartbeat))
	}
}

// PollSend implements machine.Machine.
func (p *peer) PollSend(_ machine.Time, conn machine.ConnID, out *machine.Outgoing) {
	out.Reset()
	if conn == p.conn {
		out.Buffer, p.unsent = p.unsent, nil
	}
}

// Poll implements Program.
func (*peer) Poll() {}
