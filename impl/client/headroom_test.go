package client

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTheReserveIsHeldOnlyWhileAStreamIsFast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r reserve
		stream := func(bytesPerSecond int, lasting time.Duration, want int) {
			t.Helper()
			const step = 10 * time.Millisecond
			for range lasting / step {
				time.Sleep(step) // on the test's own clock
				r.note(bytesPerSecond/int(time.Second/step), time.Now())
			}
			synctest.Wait()
			if got := len(r.blocks) * reserveBlockBytes; got != want {
				t.Fatalf("after %v at %d bytes a second the reserve has %d bytes, want %d", lasting, bytesPerSecond, got, want)
			}
		}
		stream(8<<20, 5*time.Second, 0)
		stream(100<<20, 5*time.Second, reserveBytes)
		stream(8<<20, 3*time.Second, 0)
		stream(100<<20, time.Second, reserveBytes)
		stream(0, 3*time.Second, 0)
	})
}
