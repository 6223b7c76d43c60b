package malformed

import (
	"errors"
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
	"example.com/tandem/model/wire/catalog"
	"example.com/tandem/props/internal/raw"
	"example.com/tandem/props/suite"
)

// offender is a peer that commits one offence. One whose offence has no name sends
// noise, for which no particular answer is due.
type offender struct {
	offence
	*raw.Socket
	run  *run
	dice suite.Dice
	// id is its own, and to is that of the publisher which it has dialled, if it has.
	id, to message.PeerID
	// deaf has it read nothing for a while after it has sent its script.
	deaf bool
}

func (r *run) startOffender(number int, what offence) *offender {
	o := &offender{offence: what, run: r, dice: r.Rand().IntN, id: message.PeerID(1 + number)}
	user, address := guest, r.broker.Address(machine.Native)
	switch o.target {
	case eitherStranger, publisher:
		if o.target == publisher || r.Mode == message.Direct && o.dice.OneIn(2) {
			o.to, address = r.publisher.Model.ID(), r.publisher.Host().Address(publishersPort)
		}
	case trunk, member:
		user = root
	case source:
		address = suite.Pick(o.dice, r.Brokers...).Address(machine.Pull)
	case sink:
		address = suite.Pick(o.dice, r.Brokers...).Address(machine.XPub)
	}
	o.Socket = raw.Start(r.Deployment, fmt.Sprint("offender", number), user)
	o.Connect(address)
	return o
}

func (o *offender) hello() *wire.Hello {
	return &wire.Hello{Version: wire.Version, From: o.id, To: o.to, Attempt: 1}
}

// open sends all that comes before the offence.
func (o *offender) open() {
	var script []byte
	switch o.target {
	case session:
		script = frames(o.hello())
	case trunk:
		script = frames(&edge.Trunk{Version: edge.Version}, &edge.Select{Session: 1})
	}
	if o.opening != nil {
		script = append(script, o.opening(o)...)
	}
	if len(script) > 0 {
		o.Send(script)
	}
}

// offend sends the script and, unless silence is the offence, a PING. Its answer
// shows that the whole script has been read.
func (o *offender) offend() {
	script := slices.Clone(o.script(o))
	if !errors.Is(o.hangUp, errSilent) {
		script = append(script, text(wire.FlagCommand, "\x04PING\x00\x00still there?")...)
	}
	o.Send(script)
	if o.deaf {
		o.Process.Do(func() { o.run.After(calm, o.Process.Pause()) })
	}
}

func (o *offender) require(ok bool, format string, args ...any) {
	o.run.require(ok, Answered, o.Process.Name(), "after %q, %s", o.name, fmt.Sprintf(format, args...))
}

// last returns the last frame of a type that the offender has been sent.
func last[F any](o *offender) (frame F, found bool) {
	for _, parts := range slices.Backward(o.Received) {
		frame, found = catalog.Decode(wire.Kind(parts[0][0]), parts[0][1:]).(F)
		if found {
			break
		}
	}
	return frame, found
}

// lastRefusal returns what the last answer of any service said.
func (o *offender) lastRefusal() error {
	for _, parts := range slices.Backward(o.Received) {
		switch frame := catalog.Decode(wire.Kind(parts[0][0]), parts[0][1:]).(type) {
		case *wire.Reply:
			return frame.Refusal.Err()
		case *ring.Joined:
			return frame.Refusal.Err()
		case *ring.Released:
			return frame.Refusal.Err()
		case *ring.Outcome:
			return frame.Refusal.Err()
		case *durable.Cancelled:
			return durable.Err(frame.Reason)
		}
	}
	return nil
}

// judge holds the answer to the manual, before any lease has run out.
func (o *offender) judge() {
	isStock := o.target == source || o.target == sink
	switch {
	case o.name == "":
	case errors.Is(o.hangUp, errSilent):
		o.require(o.Conn != 0, "the connection is closed before a lease has passed")
	case o.hangUp == nil:
		o.require(o.Conn != 0 && o.Command == "\x04PONGstill there?", "the connection is closed, or a PING is answered by %q", o.Command)
		if isStock {
			o.require(len(o.Received) == 0, "it is sent %.40q", o.Received)
		} else {
			o.require(errors.Is(o.lastRefusal(), o.refusal), "the answer is %v, and should be %v", o.lastRefusal(), o.refusal)
		}
	default:
		o.require(o.Conn == 0, "the connection stays open")
		// ZMTP cannot tell a stock socket why, and a peer that does not read has lost frames.
		if !isStock && !o.deaf {
			goodbye, found := last[*wire.Goodbye](o)
			o.require(found && errors.Is(goodbye.Reason.Err(), o.hangUp), "the Goodbye is %+v, and should be %v", goodbye, o.hangUp)
		}
		// A request that this broker has no part for breaks no rule.
		o.require(o.to != 0 || slices.Contains(o.run.warned, o.Local) != errors.Is(o.hangUp, invalid), "the broker's warnings are about %q", o.run.warned)
	}
}

// leave follows a lease of silence, which only a stock socket's connection and a trunk may outlast.
func (o *offender) leave() {
	isStock := o.target == source || o.target == sink
	o.require(o.Conn == 0 || isStock || o.target == trunk || o.name == "watches", "the connection outlasts a lease of silence")
	o.require(o.Conn != 0 || !isStock || o.hangUp != nil, "a stock socket that has set no time to live is dropped")
	if o.Conn != 0 {
		o.HangUp()
	}
}
