package diagram

import (
	"reflect"

	"example.com/tandem/model/cluster"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

// frameTypes holds every frame but a run, so that a diagram can show its fields.
var frameTypes = typesByKind(
	&wire.Hello{}, &wire.Welcome{}, &wire.Ready{}, &wire.Heartbeat{}, &wire.Goodbye{},
	&wire.Register{}, &wire.Unregister{}, &wire.Subscribe{}, &wire.Unsubscribe{}, &wire.Lookup{}, &wire.Leave{}, &wire.Reply{},
	&wire.Expect{}, &wire.Forget{}, &wire.Introduce{}, &wire.Dismiss{},
	&wire.Attach{}, &wire.Attached{}, &wire.Detach{}, &wire.Ended{}, &wire.Credit{}, &wire.Sync{},
	&wire.Hold{}, &wire.Forward{}, &wire.Unrouted{},
	&wire.Ask{}, &wire.Answer{}, &wire.Probe{}, &wire.Report{},

	&ring.Join{}, &ring.Joined{}, &ring.Table{}, &ring.Linked{}, &ring.Query{}, &ring.Depart{}, &ring.Released{},
	&ring.Wave{}, &ring.Tally{}, &ring.Command{}, &ring.Outcome{}, &ring.Greet{}, &ring.Signal{}, &ring.Packet{},

	&durable.Open{}, &durable.Opened{}, &durable.Suspended{}, &durable.Finish{}, &durable.Manage{}, &durable.Managed{},
	&durable.Publish{}, &durable.Confirm{}, &durable.Consume{}, &durable.Consuming{}, &durable.Cancelled{},
	&durable.Deliver{}, &durable.Report{}, &durable.Reported{},

	&wire.Members{}, &wire.Watch{}, &wire.Operate{}, &wire.Operated{}, &wire.Fetch{}, &wire.Fetched{},
	&cluster.Greeting{}, &cluster.Raft{}, &cluster.Page{}, &cluster.Stored{},
)

func typesByKind(frames ...wire.Frame) map[wire.Kind]reflect.Type {
	types := map[wire.Kind]reflect.Type{}
	for _, frame := range frames {
		types[frame.Kind()] = reflect.TypeOf(frame).Elem()
	}
	return types
}
