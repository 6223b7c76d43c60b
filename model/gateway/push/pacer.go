package push

import (
	"slices"
	"time"

	"example.com/tandem/model/machine"
)

// A queue has a fixed number of posts under way. A post that fails goes on counting among them
// for a pause, and only then is nacked. So a failing endpoint gets a round of posts for each
// pause, while a message that fails alone holds up no other.
const (
	// failuresPerRound is how many failures in a row double the pause.
	failuresPerRound = 16
	firstPause       = 100 * time.Millisecond
	longestPause     = 5 * time.Second
	// longestRetryAfter bounds the pause that an endpoint can ask for.
	longestRetryAfter = time.Minute
)

// overloadStatuses are those that are about the endpoint, whatever the message. The empty one
// stands for no answer at all.
var overloadStatuses = [...]string{"", "408", "429", "502", "503", "504"}

// Pacer decides those pauses for one endpoint.
type Pacer struct {
	// failures counts those since the last success.
	failures int
}

// Reset follows a success, or a change of settings.
func (p *Pacer) Reset() { p.failures = 0 }

// Failing reports whether the last post failed.
func (p *Pacer) Failing() bool { return p.failures > 0 }

// Fail returns the pause that follows a failed post, which was a message's given attempt. It takes the wall clock's time.
func (p *Pacer) Fail(event machine.Event, attempt int, wall int64) (pause time.Duration) {
	overloaded := slices.Contains(overloadStatuses[:], string(event.Data))
	if overloaded || p.failures >= failuresPerRound {
		pause = firstPause
		for n := p.failures / failuresPerRound; n > 1 && pause < longestPause; n-- {
			pause *= 2
		}
	}
	// The retries of messages that the endpoint will never take must not lengthen the pause,
	// or enough of them would keep all later messages out.
	if overloaded || attempt == 1 || p.failures < failuresPerRound {
		p.failures++
	}
	retryAfter := time.Duration(max(event.Wall-wall, 0))
	return max(min(pause, longestPause), min(retryAfter, longestRetryAfter))
}
