package zmq

import (
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/status"
)

// The pause between a tap's dials doubles from the first to the longest.
const (
	firstBackoff   = 25 * time.Millisecond
	longestBackoff = 400 * time.Millisecond
)

// tap keeps a source connected to a PUB socket that has bound. Only the leader
// dials, since each connection brings every message.
type tap struct {
	gateway *Gateway
	env     *machine.Env
	address string
	source  *source // nil between dials
	dialAt  machine.Time
	backoff time.Duration
	// cause is why the last dial or connection ended, until another succeeds.
	cause string
}

func newTap(g *Gateway, address string) *tap {
	t := &tap{gateway: g, address: address}
	t.env = g.env.NewPart(t)
	return t
}

// Tick implements machine.Part.
func (t *tap) Tick() {
	if t.source == nil && t.gateway.leading && t.env.Due(t.dialAt) {
		t.source = t.gateway.newSource(machine.Event{Conn: t.env.Dial(machine.Tap, t.address), Port: machine.Tap, Remote: t.address})
		t.source.tap = t
	}
}

func (t *tap) opened() {
	t.env.Log(machine.Info, "tap connected", "address", t.address)
	t.cause, t.backoff = "", 0
}

func (t *tap) closed(cause error) {
	if t.cause != cause.Error() && t.gateway.leading {
		t.env.Log(machine.Warn, "tap is down; dialling goes on", "address", t.address, "cause", cause.Error())
	}
	t.source, t.cause = nil, cause.Error()
	t.backoff = min(max(2*t.backoff, firstBackoff), longestBackoff)
	t.dialAt = t.env.Now.Add(t.backoff)
	t.env.WakeAt(t.dialAt)
}

// DownTaps describes the taps that are not connected. The edge describes the rest.
func (g *Gateway) DownTaps() (peers []status.Peer) {
	for _, t := range g.taps {
		if t.source == nil || t.source.state == dialling {
			peers = append(peers, status.Peer{Kind: machine.Tap.String(), Address: t.address, State: status.Down, Cause: status.Text(t.cause)})
		}
	}
	return peers
}
