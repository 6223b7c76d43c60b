package world

import (
	"fmt"
	"hash/crc32"
	"math/bits"
	"time"

	"example.com/tandem/model/machine"
)

// RecordKind says what a Record is about.
type RecordKind uint8

// The kinds of record, each with the fields that it sets.
const (
	Input  RecordKind = iota + 1 // (Event) a machine is given an event
	Output                       // (Effect) a machine asks for something
	Sent                         // (Conn, Data) PollSend gave these bytes
	Fault                        // (Text) a fault begins or ends, or a process starts
)

// Record is one thing that happened. Its bytes are valid only during the call.
type Record struct {
	Kind    RecordKind
	At      time.Duration
	Process *Process // nil for a fault of the network
	// Peer, Stream and Port are set if the record is about a connection. Stream is the same
	// at both its ends. Peer and Port are the zero value until a listener has answered.
	Peer   *Process
	Stream uint64
	Port   machine.Port
	Conn   machine.ConnID
	Event  machine.Event
	Effect machine.Effect
	Data   []byte
	Text   string
}

// TraceHash sums up every input, every effect on the world and every byte
// sent so far, with their times. Equal seeds and equal calls give equal hashes
// in any process, on any architecture, observed or not.
func (w *World) TraceHash() string { return fmt.Sprintf("%016x", w.hash) }

// Mix adds a caller's own fact to the trace hash.
func (w *World) Mix(fact uint64) {
	const odd = 0x9e3779b97f4a7c15
	w.hash = bits.RotateLeft64((w.hash^fact)*odd+1, 29)
}

func (w *World) mixStep(p *Process, kind RecordKind, detail uint8, subject uint64, data []byte) {
	w.Mix(uint64(w.Now()))
	w.Mix(uint64(p.id)<<16 | uint64(kind)<<8 | uint64(detail))
	w.Mix(subject)
	w.Mix(uint64(len(data)))
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (p *Process) traceInput(event *machine.Event) {
	// What is received was hashed when it was sent.
	p.world.mixStep(p, Input, uint8(event.Kind), uint64(event.Conn), event.Data)
	if p.world.config.Observe != nil {
		p.observe(Record{Kind: Input, Conn: event.Conn, Event: *event})
	}
}

func (p *Process) traceOutput(effect *machine.Effect) {
	p.world.mixStep(p, Output, uint8(effect.Kind), uint64(effect.Conn)^effect.Token, effect.Data)
	if p.world.config.Observe != nil {
		p.observe(Record{Kind: Output, Conn: effect.Conn, Effect: *effect})
	}
}

func (p *Process) traceSent(conn machine.ConnID, data []byte) {
	p.world.mixStep(p, Sent, 0, uint64(conn), data)
	p.world.Mix(uint64(crc32.Checksum(data, castagnoli)))
	if p.world.config.Observe != nil {
		p.observe(Record{Kind: Sent, Conn: conn, Data: data})
	}
}

func (p *Process) observe(record Record) {
	record.At, record.Process = p.world.Now(), p
	if e := p.conns[record.Conn]; e != nil {
		record.Peer, record.Stream, record.Port = e.peer.process, e.stream, max(e.port, e.peer.port)
	}
	p.world.config.Observe(record)
}

// TraceFault adds to the trace the start or end of a fault. The process is nil
// for a fault of the network or of a host.
func (w *World) TraceFault(p *Process, text string) {
	w.Mix(uint64(w.Now()))
	w.Mix(uint64(crc32.Checksum([]byte(text), castagnoli)))
	if w.config.Observe != nil {
		w.config.Observe(Record{Kind: Fault, At: w.Now(), Process: p, Text: text})
	}
}
