package wire

import (
	"testing"
	"time"
)

func TestALongHeartbeatLeavesTimersFine(t *testing.T) {
	for heartbeat, want := range map[time.Duration]time.Duration{100 * time.Millisecond: 2 * time.Millisecond, 10 * time.Minute: 20 * time.Millisecond} {
		if got := (Terms{Heartbeat: heartbeat}).Resolution(); got != want {
			t.Errorf("with a heartbeat of %v, timers may be %v late; want %v", heartbeat, got, want)
		}
	}
}
