package raw

import (
	"testing"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/sim/deploy"
)

func TestAStreamFindsABrokerAndReturnsAfterItsCrash(t *testing.T) {
	d := deploy.Start(deploy.DefaultConfig())
	broker, s := d.Brokers[0], StartStream(d, "client", "")
	closes, pongs := 0, 0
	s.Redial = true
	s.OnOpen = func() { s.Send([]byte(ping + ping)) }
	s.OnClose = func(string) { closes++ }
	s.OnData = func(unused []byte) int {
		const pong = "\x04\x05\x04PONG"
		if len(unused) < len(pong) {
			return 0
		}
		if string(unused[:len(pong)]) == pong {
			pongs++
		}
		return len(pong)
	}
	s.Connect(broker.Host.Address(1), broker.Address(machine.Pull))
	if !d.RunUntil(time.Minute, func() bool { return pongs > 0 }) || closes != 0 {
		t.Fatalf("there were %d answers and %d closes", pongs, closes)
	}
	d.Inject(deploy.Fault{Do: deploy.Crash, Node: &broker.Node}, time.Second)
	if !d.RunUntil(time.Minute, func() bool { return s.Opened == 2 }) || closes != 1 {
		t.Fatalf("there were %d connections and %d closes", s.Opened, closes)
	}
	s.HangUp()
	d.Run(5 * time.Second)
	if s.Open() || s.Opened != 2 || closes != 1 {
		t.Errorf("after HangUp there were %d connections and %d closes", s.Opened, closes)
	}
}
