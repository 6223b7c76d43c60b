package link

import (
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Carrier stands in for the driver on a link that has no socket of its own. It
// keeps the link alive and vouches for its peer, so such a link sends no
// heartbeats and is shown no key.
type Carrier interface {
	// Wake and Close are as the effects of those names.
	Wake()
	Close(last []byte)
	// Share takes what out holds and then a batch, which it may send along with
	// other links' copies.
	Share(out *machine.Outgoing, batch *wire.Batch, topic, sender string)
	// ExpectUrgency readies the way to the peer, as the link's own method does a socket.
	ExpectUrgency(message.Urgency)
}

// Carried returns an open link on carrier.
func Carried(env *machine.Env, terms *wire.Terms, id machine.ConnID, remote string, carrier Carrier) *Link {
	l := newLink(env, terms, id)
	l.Remote, l.open, l.carrier = remote, true, carrier
	return l
}

// Carrier returns the link's carrier, or nil if it has a socket.
func (l *Link) Carrier() Carrier { return l.carrier }

// Greeted reports whether Greet has been called.
func (l *Link) Greeted() bool { return l.greeted }

// emit passes a Wake or a Close to whoever drives the link.
func (l *Link) emit(effect machine.Effect) {
	switch {
	case l.carrier == nil:
		l.env.Emit(effect)
	case effect.Kind == machine.Wake:
		l.carrier.Wake()
	default:
		l.carrier.Close(effect.Data)
	}
}
