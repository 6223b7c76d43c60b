package netem

import (
	"slices"
	"time"

	"example.com/tandem/netem/internal/process"
	"example.com/tandem/netem/internal/role"
)

// settling lets the traffic of joining die down before the first message.
const settling = 300 * time.Millisecond

// play runs the scenario and gathers the hosts' logs. A subscriber gives up on
// missing messages after the given silence.
func (d *deployment) play(silence time.Duration) (err error) {
	if err := d.network.StartWatch(); err != nil {
		return err
	}
	join := func(m *member) error { return m.ask(d.orderFor(m, silence), &process.Ready{}) }
	if err := d.each("subscribing", d.subscribers, answerPatience, join); err != nil {
		return err
	}
	if err := d.each("registering", d.publishers, answerPatience, join); err != nil {
		return err
	}
	if err := d.measure(silence); err != nil {
		return err
	}
	leave := func(m *member) error { return m.ask(process.Ready{}, &m.log) }
	if err := d.each("closing", d.publishers, answerPatience, leave); err != nil {
		return err
	}
	if err := d.each("unsubscribing", d.subscribers, answerPatience, leave); err != nil {
		return err
	}
	d.frames, err = d.network.StopShaper()
	return err
}

// measure lasts from the scenario's time 0 until every client is done.
func (d *deployment) measure(silence time.Duration) (err error) {
	if _, err := d.network.LongestStall(); err != nil { // earlier ones do not matter
		return err
	}
	d.zero = time.Now().Add(settling)
	begin := func(m *member) error { return m.ask(role.Begin{Zero: d.zero}, &process.Ready{}) }
	patience := d.scenario.LastDue() + silence + answerPatience
	if err := d.each("running", slices.Concat(d.publishers, d.subscribers), patience, begin); err != nil {
		return err
	}
	d.stall, err = d.network.LongestStall()
	return err
}

func (d *deployment) orderFor(m *member, silence time.Duration) role.Order {
	order := role.Order{Broker: d.brokerAddress()}
	if p := m.Publisher; p != nil {
		order.Publisher = &role.PublisherOrder{Topic: p.Topic, SizeBytes: p.SizeBytes}
		for i := range p.Messages {
			order.Publisher.Due = append(order.Publisher.Due, p.Due(i))
		}
		return order
	}
	s := m.Subscriber
	order.Subscriber = &role.SubscriberOrder{
		Filters: s.Filters, Overflow: s.Overflow, Work: s.Work,
		Expected: d.scenario.ExpectedBy(s), Silence: silence, LastDue: d.scenario.LastDue(),
	}
	return order
}
