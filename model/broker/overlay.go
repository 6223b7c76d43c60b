package broker

import (
	"fmt"
	"strconv"

	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/ring/registry"
	"example.com/tandem/model/status"
	"example.com/tandem/model/wire"
)

// overlay is the Service that puts the ring's registry in the broker. It is
// there in every mode, if only to say that the mode is another.
type overlay struct {
	broker   *Broker
	registry *registry.Registry
	serving  bool
}

func (b *Broker) addOverlay() {
	b.ring = registry.New(b.Env, &b.config.Terms, b.epoch, b.config.Terms.Secured)
	b.AddService(&overlay{broker: b, registry: b.ring})
}

// Ring returns the registry of overlay mode, for invariant checks.
func (b *Broker) Ring() *registry.Registry { return b.ring }

// Frame implements Service.
func (o *overlay) Frame(s *Session, kind wire.Kind, fields []byte) error {
	if !ring.IsKind(kind) {
		return nil
	}
	defer o.registry.Settle()
	r, client := o.registry, registry.Client{Sender: s, ID: s.ID, Name: s.Name, Remote: s.Link().Remote}
	switch kind {
	case ring.KindJoin:
		return handle(fields, func(join *ring.Join) { o.join(s, client, join) })
	case ring.KindLinked:
		return wire.Handle(fields, func(linked *ring.Linked) error { return r.Linked(client, linked) })
	case ring.KindQuery:
		return handle(fields, func(query *ring.Query) { r.Query(client, query) })
	case ring.KindDepart:
		return handle(fields, func(depart *ring.Depart) {
			if r.Depart(client, depart) {
				o.broker.clear(s, &wire.Leave{Clean: depart.Clean}) // nobody new may be sent to it meanwhile
			}
		})
	case ring.KindTally:
		return handle(fields, func(tally *ring.Tally) { r.Tally(client, tally) })
	case ring.KindCommand:
		return handle(fields, func(command *ring.Command) { o.command(s, client, command) })
	default:
		return nil
	}
}

// handle is wire.Handle for frames that cost a client no more than a refusal.
func handle[T any, F interface {
	*T
	wire.Frame
}](fields []byte, handler func(F)) error {
	return wire.Handle(fields, func(frame F) error {
		handler(frame)
		return nil
	})
}

// join admits only clients that may read and publish everything, since a relay
// sees what it carries and could forge it.
func (o *overlay) join(s *Session, client registry.Client, join *ring.Join) {
	err := o.checkMode()
	if err == nil && (!s.Grant.Subscribe.IsAll() || !s.Grant.Publish.IsAll()) {
		err = fmt.Errorf("%w: %s may not relay, which takes permission to publish and subscribe on every topic", message.ErrDenied, s.Grant.Holder)
	}
	if err == nil {
		err = s.Link().Prove(s.ID)
	}
	if err != nil {
		s.Send(&ring.Joined{Refusal: wire.Refuse(err)})
		return
	}
	o.registry.Join(client, join)
}

func (o *overlay) command(s *Session, client registry.Client, command *ring.Command) {
	err := o.checkMode()
	if err == nil {
		err = s.Grant.CheckAdmin(access.Everything)
	}
	if err != nil {
		s.Send(&ring.Outcome{Call: command.Call, Refusal: wire.Refuse(err)})
		return
	}
	o.registry.Command(client, command)
}

func (o *overlay) checkMode() error {
	if mode := o.broker.config.Mode; mode != message.Overlay {
		return fmt.Errorf("%w: the broker is in %s mode, which has no ring; start it in overlay mode", message.ErrInvalid, mode)
	}
	return nil
}

// Event implements Service.
func (*overlay) Event(machine.Event) bool { return false }

// PollSend implements Service.
func (*overlay) PollSend(machine.ConnID, *machine.Outgoing) {}

// Sweep implements Service.
func (o *overlay) Sweep() {
	if !o.serving && o.broker.Serving() {
		o.serving = true
		o.registry.Serve()
	}
	o.registry.Settle()
}

// Disconnected implements Service.
func (o *overlay) Disconnected(s *Session) {
	o.registry.Disconnected(s.ID)
	o.registry.Settle()
}

// Ended implements Service.
func (o *overlay) Ended(s *Session) {
	o.registry.Ended(s.ID)
	o.registry.Settle()
}

// Section is the ring's part of the broker's status.
func (o *overlay) Section(grant access.Grant, limit int) status.Section {
	if o.checkMode() != nil || grant.Admin.IsEmpty() {
		return status.Section{}
	}
	section := status.Section{Name: "ring", Columns: []string{"node", "client", "address", "state", "entries"}}
	rows, unwell := o.registry.Rows(), 0
	for i, row := range rows {
		if row.State == ring.Failing || row.State == ring.Absent {
			unwell++
		}
		if i < limit {
			section.Rows = append(section.Rows, []status.Text{
				status.Text(row.Node.String()), status.Text(row.Client.String()), status.Text(row.Address),
				status.Text(row.State.String()), status.Text(strconv.Itoa(len(row.Table))),
			})
		}
	}
	section.Figures = []status.Figure{
		{Name: "nodes", Help: "Nodes in the ring.", Value: float64(len(rows))},
		{Name: "troubled_nodes", Help: "Nodes that cannot reach the broker or an entry of their table.", Value: float64(unwell)},
		{Name: "table_size", Help: "Powers of two in each node's table.", Value: float64(o.registry.TableSize())},
	}
	return section
}
