// Package catalog lists the frames of every part of the protocol, for the tools
// that show traffic to people: diagrams and transcripts.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package catalog

import (
	"math"
	"reflect"

	"example.com/tandem/model/cluster"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/piece"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

// frames holds every frame but wire.Batch and wire.Bundle, which have codecs of their own.
var frames = []wire.Frame{
	&wire.Hello{}, &wire.Welcome{}, &wire.Ready{}, &wire.Heartbeat{}, &wire.Goodbye{},
	&wire.Register{}, &wire.Unregister{}, &wire.Subscribe{}, &wire.Unsubscribe{}, &wire.Lookup{}, &wire.Leave{}, &wire.Reply{},
	&wire.Expect{}, &wire.Forget{}, &wire.Introduce{}, &wire.Dismiss{},
	&wire.Attach{}, &wire.Attached{}, &wire.Detach{}, &wire.Ended{}, &wire.Credit{}, &wire.Sync{},
	&wire.Hold{}, &wire.Forward{}, &wire.Unrouted{}, &wire.Retire{}, &wire.Detached{}, &wire.Remind{}, &wire.Revoke{},
	&wire.Piece{}, &wire.Pieces{}, &wire.Clock{}, &wire.Inbox{}, &wire.Orphaned{},
	&wire.Retaining{}, &wire.Values{}, &wire.MoreValues{}, &wire.Intend{}, &wire.Permit{},
	&wire.Ask{}, &wire.Answer{}, &wire.Probe{}, &wire.Report{},

	&ring.Join{}, &ring.Joined{}, &ring.Table{}, &ring.Linked{}, &ring.Query{}, &ring.Depart{}, &ring.Released{},
	&ring.Wave{}, &ring.Tally{}, &ring.Command{}, &ring.Outcome{}, &ring.Greet{}, &ring.Signal{}, &ring.Packet{},

	&durable.Open{}, &durable.Opened{}, &durable.Suspended{}, &durable.Finish{}, &durable.Manage{}, &durable.Managed{},
	&durable.Publish{}, &durable.Confirm{}, &durable.Consume{}, &durable.Consuming{}, &durable.Cancelled{},
	&durable.Deliver{}, &durable.Report{}, &durable.Reported{}, &durable.Pushing{}, &durable.Commit{}, &durable.Committed{},
	&durable.Adjust{},

	&wire.Members{}, &wire.Watch{}, &wire.Operate{}, &wire.Operated{}, &wire.Fetch{}, &wire.Fetched{},
	&cluster.Greeting{}, &cluster.Raft{}, &cluster.Page{}, &cluster.Stored{}, &piece.Piece{},

	&edge.Trunk{}, &edge.Select{}, &edge.Open{}, &edge.Close{}, &edge.Ended{}, &edge.PublishCredit{}, &edge.Progress{}, &edge.Stop{},
	&edge.Subscribe{}, &edge.Subscribed{}, &edge.Unsubscribe{}, &edge.Regrant{}, &edge.WatchDemand{}, &edge.Demand{},
	&gateway.Relay{}, &gateway.Relayed{},
}

// New returns an empty frame of the given kind, or nil if there is no such kind.
func New(kind wire.Kind) wire.Frame {
	for _, frame := range frames {
		if frame.Kind() == kind {
			return reflect.New(reflect.TypeOf(frame).Elem()).Interface().(wire.Frame)
		}
	}
	return nil
}

// Bundle is the batches of a wire.Bundle.
type Bundle struct{ Batches []wire.Batch }

// Decode returns a *wire.Batch, a *Bundle or a wire.Frame, given the bytes that followed
// its kind. It returns nil if the kind is unknown or the fields are malformed.
func Decode(kind wire.Kind, fields []byte) any {
	if batch := new(wire.Batch); kind == wire.KindBatch && batch.Decode(fields, math.MaxInt32) == nil {
		return batch
	}
	if kind == wire.KindBundle {
		return decodeBundle(fields)
	}
	if frame := New(kind); frame != nil && wire.Decode(fields, frame) == nil {
		return frame
	}
	return nil
}

func decodeBundle(fields []byte) any {
	var bundle wire.Bundle
	if bundle.Decode(fields) != nil {
		return nil
	}
	decoded := new(Bundle)
	for room := new(wire.Lookahead); bundle.More(); {
		batches, err := bundle.Next(room, math.MaxInt32)
		if err != nil {
			return nil
		}
		decoded.Batches = append(decoded.Batches, batches...)
	}
	return decoded
}
