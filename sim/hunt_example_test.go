package sim_test

import (
	"fmt"
	"strconv"
	"time"

	"example.com/tandem/sim"
)

// A turnstile reports each visitor to a display, which should end up showing
// how many came. Every report holds the count so far.
func turnstile(handle func(shown *int, report sim.Message)) func(*sim.System) {
	return func(s *sim.System) {
		const visitors = 100
		shown := 0
		report := func(c *sim.Client) {
			for i := 1; i <= visitors; i++ {
				c.After(time.Duration(i)*300*time.Millisecond, func() { c.Publish("visitors", []byte(strconv.Itoa(i))) })
			}
		}
		s.Start("display", func(c *sim.Client) {
			c.Subscribe("visitors", sim.Handler{
				Ready:   func() { s.Start("turnstile", report) },
				Message: func(m sim.Message) { handle(&shown, m) },
			})
		})
		s.Finally(func() error {
			if shown != visitors {
				return fmt.Errorf("the display shows %d of %d", shown, visitors)
			}
			return nil
		})
	}
}

// Counting messages works on any desk, and goes wrong for good the first time
// that a broker dies with one in its hands.
func ExampleHunt() {
	counting := turnstile(func(shown *int, _ sim.Message) { *shown++ })
	reading := turnstile(func(shown *int, m sim.Message) { *shown, _ = strconv.Atoi(m.Text()) })
	options := sim.HuntOptions{Seeds: 100}

	failure := sim.Hunt(options, counting)
	fmt.Println("counting the messages fails:", failure != nil)
	fmt.Println("its seed repeats the run:", sim.Replay(failure.Seed, options, counting).Error() == failure.Error())
	fmt.Println("reading the count fails:", sim.Hunt(options, reading) != nil)
	// Output:
	// counting the messages fails: true
	// its seed repeats the run: true
	// reading the count fails: false
}
