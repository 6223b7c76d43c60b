package broker

import (
	"cmp"
	"fmt"

	"example.com/tandem/model/access"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/ring/registry"
	"example.com/tandem/model/status"
	"example.com/tandem/model/wire"
)

// RingFrame takes one of overlay mode's frames. They are answered in every mode,
// if only to say that the mode is another.
func (s *Session) RingFrame(kind wire.Kind, fields []byte) error {
	r, client := s.broker.ring, registry.Client{Sender: s, ID: s.ID, Name: s.Name, Remote: s.conn.Remote}
	defer r.Settle()
	switch kind {
	case ring.KindJoin:
		return wire.Apply(fields, func(join *ring.Join) { s.join(client, join) })
	case ring.KindLinked:
		return wire.Handle(fields, func(linked *ring.Linked) error { return r.Linked(client, linked) })
	case ring.KindQuery:
		return wire.Apply(fields, func(query *ring.Query) { r.Query(client, query) })
	case ring.KindDepart:
		return wire.Apply(fields, func(depart *ring.Depart) {
			if r.Depart(client, depart) {
				s.clear(&wire.Leave{Clean: depart.Clean}) // No new peer may be sent to a node that is leaving.
			}
		})
	case ring.KindTally:
		return wire.Apply(fields, func(tally *ring.Tally) { r.Tally(client, tally) })
	case ring.KindCommand:
		return wire.Apply(fields, func(command *ring.Command) { s.command(client, command) })
	default:
		return nil
	}
}

// checkRelay admits to the ring only clients that may read and publish everything, since
// a relay sees what it carries and could forge it.
func (s *Session) checkRelay() error {
	if !s.Grant.Subscribe.IsAll() || !s.Grant.Publish.IsAll() {
		return fmt.Errorf("%w: %s may not relay, which takes permission to publish and subscribe on every topic", message.ErrDenied, s.Grant.Holder)
	}
	return nil
}

func (s *Session) join(client registry.Client, join *ring.Join) {
	err := cmp.Or(s.broker.checkOverlayMode(), s.checkRelay())
	if err == nil {
		err = s.conn.VerifyID(s.ID)
	}
	if err != nil {
		s.Send(&ring.Joined{Refusal: wire.Refuse(err)})
		return
	}
	s.broker.ring.Join(client, join)
}

func (s *Session) command(client registry.Client, command *ring.Command) {
	if err := cmp.Or(s.broker.checkOverlayMode(), s.Grant.CheckAdmin(access.Everything)); err != nil {
		s.Send(&ring.Outcome{Call: command.Call, Refusal: wire.Refuse(err)})
		return
	}
	s.broker.ring.Command(client, command)
}

func (b *Broker) checkOverlayMode() error {
	if mode := b.config.Mode; mode != message.Overlay {
		return fmt.Errorf("%w: the broker is in %s mode, which has no ring; start it in overlay mode", message.ErrInvalid, mode)
	}
	return nil
}

// Section is the ring's part of the broker's status.
func (b *Broker) Section(grant access.Grant, limit int) status.Section {
	if b.config.Mode != message.Overlay || grant.Admin.IsEmpty() {
		return status.Section{}
	}
	section := status.Section{Name: "ring", Columns: []string{"node", "client", "address", "state", "entries"}}
	rows, troubled := b.ring.Rows(), 0
	for i, row := range rows {
		troubled += status.OneIf(row.State == ring.Failing || row.State == ring.Absent)
		if i < limit {
			section.Rows = append(section.Rows, status.Row(row.Node.String(), row.Client.String(), row.Address, row.State.String(), len(row.Table)))
		}
	}
	section.Figures = []status.Figure{
		status.Gauge("nodes", len(rows), "Nodes in the ring."),
		status.Gauge("troubled_nodes", troubled, "Nodes that cannot reach the broker or an entry of their table."),
		status.Gauge("table_size", b.ring.TableSize(), "Powers of two in each node's table."),
	}
	return section
}
