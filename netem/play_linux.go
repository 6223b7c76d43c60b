package netem

import (
	"slices"
	"time"

	"example.com/tandem/netem/internal/process"
	"example.com/tandem/netem/internal/role"
)

// settleTime lets the traffic of joining die down before the first message.
const settleTime = 300 * time.Millisecond

// execute runs the scenario and gathers the hosts' logs. A subscriber gives up on
// missing messages after the given silence.
func (d *deployment) execute(silence time.Duration) (err error) {
	if err := d.network.StartWatch(); err != nil {
		return err
	}
	join := func(m *labHost) error {
		order := role.Order{Broker: d.brokerAddress(), Host: m.Host, Silence: silence, LastDue: d.scenario.LastDue()}
		if m.Subscriber != nil {
			order.Expected = d.scenario.ExpectedBy(m.Subscriber)
		}
		return m.node.Ask(order, &process.Ready{})
	}
	if err := d.each("subscribing", d.subscribers, answerTimeout, join); err != nil {
		return err
	}
	if err := d.each("registering", d.publishers, answerTimeout, join); err != nil {
		return err
	}
	if err := d.measure(silence); err != nil {
		return err
	}
	leave := func(m *labHost) error { return m.node.Ask(process.Ready{}, &m.log) }
	if err := d.each("closing", d.publishers, answerTimeout, leave); err != nil {
		return err
	}
	if err := d.each("unsubscribing", d.subscribers, answerTimeout, leave); err != nil {
		return err
	}
	d.frames, err = d.network.StopShaper()
	return err
}

// measure lasts from the scenario's time 0 until every client is done.
func (d *deployment) measure(silence time.Duration) (err error) {
	if _, err := d.network.LongestStall(); err != nil { // This discards the stalls before time 0.
		return err
	}
	d.zero = time.Now().Add(settleTime)
	begin := func(m *labHost) error { return m.node.Ask(role.Begin{Zero: d.zero}, &process.Ready{}) }
	timeout := d.scenario.LastDue() + silence + answerTimeout
	if err := d.each("running", slices.Concat(d.publishers, d.subscribers), timeout, begin); err != nil {
		return err
	}
	d.stall, err = d.network.LongestStall()
	return err
}
