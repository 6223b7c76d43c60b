package broker

import "example.com/tandem/model/topic"

// SetChecked says whether a topic's messages must be checked by a service before
// any subscriber has them. Its publishers are told, in every mode, and then
// publish through that service in place of the topic's stream.
func (b *Broker) SetChecked(name string, checked bool) {
	if checked == b.checked.Has(name) {
		return
	}
	if b.checked.Delete(name); checked {
		b.checked.Put(name, struct{}{})
	}
	for route := range b.hub.Routes(topic.Filter{Pattern: name}) {
		if s := b.sessions.Get(route.Publisher); s != nil && s.registrations.Has(route.Number) {
			s.Send(b.forwarding(s.registrations.Get(route.Number)))
		}
	}
}

// Checked returns the topics that are checked.
func (b *Broker) Checked() (names []string) {
	for name := range b.checked.All() {
		names = append(names, name)
	}
	return names
}
