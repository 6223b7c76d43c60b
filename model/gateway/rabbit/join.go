package rabbit

import "cmp"

// join waits for several things, and then reports the first of their errors.
type join struct {
	left    int
	failure error
	done    func(error)
}

func newJoin(done func(error)) *join { return &join{done: done} }

// part adds a thing to wait for, and returns the function that ends the wait. The last of the
// parts must be added before all the others have ended.
func (j *join) part() func(error) {
	j.left++
	return func(err error) {
		j.failure = cmp.Or(j.failure, err)
		j.left--
		if j.left == 0 {
			j.done(translate(j.failure))
		}
	}
}
