package circuit

import "example.com/tandem/model/machine"

// Audit checks the switch and its circuits.
func (s *Switch) Audit(a *machine.Audit) {
	outOfOrderBytes := 0
	for _, c := range s.circuits.All() {
		var counted circuit
		for i := range c.unacked.Len() {
			counted.count(*c.unacked.At(i), 1)
		}
		a.Require(c.unackedBytes == counted.unackedBytes && c.unackedBulk == counted.unackedBulk, "a circuit counts what is unacknowledged")
		a.Require(!c.removed && c.link.Closed() == (c.closeBy != machine.Never), "a circuit outlasts its link only for a set time")
		for sequence, seg := range c.outOfOrder.All() {
			outOfOrderBytes += seg.cost()
			a.Require(sequence > c.expected, "a segment waits only for earlier ones")
		}
	}
	a.Require(s.outOfOrderBytes == outOfOrderBytes, "a switch counts the segments that wait")
	a.Require(s.circuits.Len() == 0 || s.env.Armed(s.env.Now.Add(s.terms.Heartbeat/ticksPerHeartbeat)), "circuits have an alarm to acknowledge and resend")
}
