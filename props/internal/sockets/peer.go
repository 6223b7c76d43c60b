package sockets

import (
	"math"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

const (
	pingPause = 100 * time.Millisecond
	// ping asks to be taken for dead after a second of silence.
	ping = "\x04\x07\x04PING\x00\x0a"
)

// peer is a stock socket. It filters nothing, so it shows all that it is sent.
type peer struct {
	*machine.Env
	node    *deploy.Node
	process *world.Process
	// broker and address are where it dials. A tapped PUB has neither.
	broker  *deploy.Broker
	address string
	pings   bool

	conn     machine.ConnID // It is the latest connection, or zero.
	local    string
	splitter wire.Splitter
	frames   [][]byte
	received [][][]byte
	outbox   [][]byte

	pingAt machine.Time
	heard  machine.Time
	// longestSilence is the most that it has waited to hear from the broker.
	longestSilence time.Duration
}

func (p *peer) Handle(now machine.Time, event machine.Event) {
	p.Now = now
	switch event.Kind {
	case machine.Connected, machine.Accepted:
		p.conn, p.local, p.heard = event.Conn, event.Local, now
		p.splitter, p.frames, p.received, p.outbox = wire.Splitter{}, nil, nil, nil
	case machine.Closed:
		if event.Conn == p.conn {
			p.conn = 0
		}
	case machine.Received:
		if event.Conn == p.conn {
			p.longestSilence, p.heard = max(p.longestSilence, now.Sub(p.heard)), now
			p.receive(event.Data)
		}
	default:
		p.ClearAlarm()
	}
	if p.pings && p.conn != 0 && p.Due(p.pingAt) {
		p.pingAt, p.outbox = now.Add(pingPause), append([][]byte{[]byte(ping)}, p.outbox...)
		p.WakeAt(p.pingAt)
		p.Emit(machine.Effect{Kind: machine.Wake, Conn: p.conn})
	}
}

func (p *peer) receive(data []byte) {
	for {
		frame, ok, err := p.splitter.Next(&data, math.MaxInt32)
		if err != nil {
			panic(err)
		}
		if !ok {
			return
		}
		if frame.Flags&wire.FlagCommand != 0 {
			continue
		}
		p.frames = append(p.frames, append([]byte{}, frame.Body...))
		if frame.Flags&wire.FlagMore == 0 {
			p.received, p.frames = append(p.received, p.frames), nil
		}
	}
}

// PollSend gives a few messages at a time, so that a PING need not wait for them all.
func (p *peer) PollSend(_ machine.Time, conn machine.ConnID, out *machine.Outgoing) {
	const writeBytes = 2 << 10
	for out.Reset(); conn == p.conn && len(p.outbox) > 0 && out.Len() < writeBytes; p.outbox = p.outbox[1:] {
		out.Buffer = append(out.Buffer, p.outbox[0]...)
	}
}

func (p *peer) send(data []byte) {
	p.outbox = append(p.outbox, data)
	p.Emit(machine.Effect{Kind: machine.Wake, Conn: p.conn})
	p.process.Do(func() {})
}

func encode(flags byte, frames ...[]byte) (data []byte) {
	for i, frame := range frames {
		more := wire.FlagMore
		if i == len(frames)-1 {
			more = 0
		}
		data = append(wire.AppendHeader(data, flags|more, len(frame)), frame...)
	}
	return data
}
