// Package raw has simulated clients that send whatever bytes they are given. A Socket keeps
// the ZMTP messages that it receives, and stands for a stock ZeroMQ socket or for a native
// peer that follows a script. A Stream leaves framing to its user, and stands for a client
// of any other protocol.
package raw

import (
	"math"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

const (
	// PingPause is the time between the PINGs of a socket that sends them.
	PingPause = 100 * time.Millisecond
	// ping asks to be taken for dead after a second of silence.
	ping = "\x04\x07\x04PING\x00\x0a"
)

// Socket has one connection at a time. It filters nothing, so it shows all that it is sent.
type Socket struct {
	*machine.Env
	Node    *deploy.Node
	Process *world.Process
	Pings   bool
	// OnMessage, if set, is called after each addition to Received.
	OnMessage func()

	// Conn is the latest connection, or zero once that has closed.
	Conn  machine.ConnID
	Local string
	// Received is the messages of the latest connection, and Command its last command.
	Received [][][]byte
	Command  string
	// LongestSilence is the most that the socket has waited to hear from its peer.
	LongestSilence time.Duration

	splitter wire.Splitter
	frames   [][]byte
	outbox   [][]byte
	pingAt   machine.Time
	heard    machine.Time
}

// Start runs a socket on a new host. Its peers take it for the given user.
func Start(d *deploy.Deployment, name, user string) *Socket {
	s := &Socket{Env: machine.NewEnv(0), Node: d.AddNode(name)}
	s.Process = d.StartProcess(s.Node, world.Program{Machine: s, Identity: user})
	return s
}

// Connect dials an address. Nothing can be sent until Conn is set.
func (s *Socket) Connect(address string) { s.Process.Do(func() { s.Dial(machine.Native, address) }) }

// Send queues bytes for the present connection.
func (s *Socket) Send(data []byte) {
	s.outbox = append(s.outbox, data)
	s.Emit(machine.Effect{Kind: machine.Wake, Conn: s.Conn})
	s.Process.Do(func() {})
}

// HangUp closes the connection after all that has been queued.
func (s *Socket) HangUp() {
	var last []byte
	for _, data := range s.outbox {
		last = append(last, data...)
	}
	s.Emit(machine.Effect{Kind: machine.Close, Conn: s.Conn, Data: last})
	s.Conn, s.outbox = 0, nil
	s.Process.Do(func() {})
}

// Handle implements machine.Machine.
func (s *Socket) Handle(now machine.Time, event machine.Event) {
	s.Now = now
	switch event.Kind {
	case machine.Connected, machine.Accepted:
		s.Conn, s.Local, s.heard = event.Conn, event.Local, now
		s.splitter, s.frames, s.Received, s.outbox = wire.Splitter{}, nil, nil, nil
	case machine.Closed:
		if event.Conn == s.Conn {
			s.Conn = 0
		}
	case machine.Received:
		if event.Conn == s.Conn {
			s.LongestSilence, s.heard = max(s.LongestSilence, now.Sub(s.heard)), now
			s.receive(event.Data)
		}
	default:
		s.ClearAlarm()
	}
	if s.Pings && s.Conn != 0 && s.Due(s.pingAt) {
		s.pingAt, s.outbox = now.Add(PingPause), append([][]byte{[]byte(ping)}, s.outbox...)
		s.WakeAt(s.pingAt)
		s.Emit(machine.Effect{Kind: machine.Wake, Conn: s.Conn})
	}
}

func (s *Socket) receive(data []byte) {
	for {
		frame, ok, err := s.splitter.Next(&data, math.MaxInt32)
		if err != nil {
			panic(err)
		}
		if !ok {
			return
		}
		if frame.Flags&wire.FlagCommand != 0 {
			s.Command = string(frame.Body)
			continue
		}
		s.frames = append(s.frames, append([]byte{}, frame.Body...))
		if frame.Flags&wire.FlagMore == 0 {
			s.Received, s.frames = append(s.Received, s.frames), nil
			if s.OnMessage != nil {
				s.OnMessage()
			}
		}
	}
}

// PollSend implements machine.Machine. It gives a few messages at a time, so that a
// PING need not wait for them all.
func (s *Socket) PollSend(_ machine.Time, conn machine.ConnID, out *machine.Outgoing) {
	const writeBytes = 2 << 10
	for out.Reset(); conn == s.Conn && len(s.outbox) > 0 && out.Len() < writeBytes; s.outbox = s.outbox[1:] {
		out.Buffer = append(out.Buffer, s.outbox[0]...)
	}
}

// Encode returns one ZMTP message, each of whose frames has the given flags.
func Encode(flags byte, frames ...[]byte) (data []byte) {
	for i, frame := range frames {
		more := wire.FlagMore
		if i == len(frames)-1 {
			more = 0
		}
		data = append(wire.AppendHeader(data, flags|more, len(frame)), frame...)
	}
	return data
}
