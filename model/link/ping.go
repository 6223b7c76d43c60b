package link

import (
	"bytes"
	"encoding/binary"

	"example.com/tandem/model/wire"
)

// The ZMTP commands, each after its name's length. A PING goes on with two bytes
// of time to live, here none, and a context that its PONG repeats.
const (
	pingCommand = "\x04PING\x00\x00"
	pongCommand = "\x04PONG"
)

// Ping asks the peer for proof that it has acted on every control frame sent so
// far. It returns the number to give to Answered.
func (l *Link) Ping() uint32 {
	l.pinged++
	body := binary.BigEndian.AppendUint32([]byte(pingCommand), l.pinged)
	l.control = append(wire.AppendHeader(l.control, wire.FlagCommand, len(body)), body...)
	l.queued()
	return l.pinged
}

// Answered reports whether the peer has answered a Ping.
func (l *Link) Answered(ping uint32) bool { return l.ponged >= ping }

// command takes a ZMTP command. It records a PONG, and answers a PING.
func (l *Link) command(body []byte) {
	if context, isPong := bytes.CutPrefix(body, []byte(pongCommand)); isPong && len(context) == 4 {
		l.ponged = binary.BigEndian.Uint32(context)
		return
	}
	l.control = wire.AppendPong(l.control, body)
	l.queued()
}
