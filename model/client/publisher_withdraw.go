package client

import (
	"slices"

	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// unregister starts to withdraw the topic's publication, and returns it, or nil.
func (p *publisher) unregister(topic string) *publication {
	pub := p.publications[topic]
	switch {
	case pub == nil || pub.state == draining || pub.state == unregistering:
	case pub.state == refused:
		pub.forgetRefusal()
		pub.state = gone
	case pub.state == unsent:
		pub.remove()
	default:
		pub.state = draining
		p.withdrawing++
		p.draining = append(p.draining, pub)
		p.uplink.Flush()
		if p.mode != message.Routing && pub.used() {
			// The broker may have expired this client unnoticed. Only an answer that
			// follows the last message shows that it had not.
			pub.register(false)
		}
	}
	return pub
}

// advanceDraining unregisters a publication once the broker has all its messages,
// and lists it. Only the listing tells subscribers of any messages that were
// published while the broker did not know of the publication.
func (p *publisher) advanceDraining() {
	if len(p.draining) == 0 {
		return
	}
	confirmed := p.uplink.LastConfirmed()
	p.draining = slices.DeleteFunc(p.draining, func(pub *publication) bool {
		if pub.state == draining && pub.request.is(requestDone) && pub.lastOrder <= confirmed {
			pub.state = unregistering
			p.session.ask(&registryRequest{owner: pub, frame: &wire.Unregister{Stream: pub.Number}})
		}
		return pub.state != draining
	})
}

func (pub *publication) remove() {
	p := pub.publisher
	if pub.state == draining || pub.state == unregistering {
		p.withdrawing--
	}
	pub.state = gone
	delete(p.publications, pub.Topic)
	p.streams.Delete(pub.Number)
	p.hub.CloseRoute(&pub.Route)
	p.unblock()
}
