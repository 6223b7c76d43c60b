package amqp

import (
	"slices"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/props/suite"
)

// publisher sends bursts, and never sends a message again.
type publisher struct {
	*peer
	storm *storm
	mode  channelMode
	// unconfirmed is by the number of the confirm, and committing is in the order of the commits.
	unconfirmed map[uint64]*parcel
	committing  [][]*parcel
}

func (s *storm) startPublisher(name string, mode channelMode) *publisher {
	p := &publisher{storm: s, mode: mode}
	p.peer = s.startClient(name, p.begin, p.take)
	return p
}

func (p *publisher) begin() {
	p.unconfirmed, p.committing = map[uint64]*parcel{}, nil
	switch p.mode {
	case confirming:
		p.send(1, &codec.ConfirmSelect{})
	case transactional:
		p.send(1, &codec.TxSelect{})
	}
}

func (p *publisher) idle() bool {
	return p.connected() && !p.blocked && p.Unsent()+len(p.unconfirmed)+len(p.committing) == 0
}

func (p *publisher) burst(g gust) {
	if !p.connected() || len(g.Addresses) == 0 {
		return
	}
	var t *transaction
	if p.mode == transactional {
		t = &transaction{committing: !g.RollBack}
	}
	var parcels []*parcel
	for _, position := range g.Addresses {
		m := suite.At(addresses, position)
		m.Persistent = !g.Transient || t != nil
		sent, number := p.storm.fates.send(p.peer, m, suite.At(sizes, g.Size), t)
		parcels = append(parcels, sent)
		if p.mode == confirming {
			p.unconfirmed[number] = sent
		}
	}
	switch {
	case t == nil:
	case g.RollBack:
		p.send(1, &codec.TxRollback{})
	default:
		p.committing = append(p.committing, parcels)
		p.send(1, &codec.TxCommit{})
	}
}

func (p *publisher) take(e event) {
	switch m := e.Method.(type) {
	case *codec.BasicReturn:
		sent := p.storm.fates.parcelOf(p.peer, e)
		p.require(len(sent.lives) == 0 && !sent.returned && sent.sender == p.connectionName(), Routes, "message %d is wrongly returned", sent.Serial)
		sent.returned = true
	case *codec.BasicAck:
		p.accepted(p.unconfirmed[m.DeliveryTag])
		delete(p.unconfirmed, m.DeliveryTag)
	case *codec.BasicNack:
		p.require(p.storm.brokerFaulty, Confirms, "message %d is refused, and no broker has had a fault", p.unconfirmed[m.DeliveryTag].Serial)
		delete(p.unconfirmed, m.DeliveryTag)
	case *codec.TxCommitOk:
		p.require(len(p.committing) > 0, Transactions, "it is told of a commit that it did not ask for")
		for _, sent := range p.committing[0] {
			sent.transaction.committedAt = p.run.Now()
			p.accepted(sent)
		}
		p.committing = slices.Delete(p.committing, 0, 1)
	}
}

func (p *publisher) accepted(sent *parcel) {
	p.require(sent.returned || len(sent.lives) > 0, Confirms, "message %d has no route, and is confirmed before it is returned", sent.Serial)
	sent.confirmed = true
}
