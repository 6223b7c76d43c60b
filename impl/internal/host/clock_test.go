package host

import (
	"testing"
	"time"
)

func TestADriftingClockGainsAndNeverGoesBack(t *testing.T) {
	gained := time.Hour
	c := newClock(func() time.Duration { return gained })
	ahead := c.read()
	gained = 0
	if later := c.read(); time.Duration(ahead) < time.Hour || later != ahead {
		t.Errorf("the clock read %v, and then %v", ahead, later)
	}
	if sleep := c.until(ahead.Add(time.Minute)); sleep != time.Minute/2 {
		t.Errorf("a timer sleeps %v for a minute, which the clock may pass in half that", sleep)
	}
}
