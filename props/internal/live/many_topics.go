package live

import (
	"slices"

	"example.com/tandem/props/suite"
)

// moreTopics lets a publisher's new topics have levels in common, or none.
var moreTopics = append(slices.Clip(topics), "a/c", "a/b/c", "b/c")

// addManyTopics has some bursts take turns between topics, so that they travel in bundles and
// come under permits, and has some readers take several messages at a time.
func (d *drawer) addManyTopics(plan *Plan) {
	for i := range plan.Steps {
		switch s := &plan.Steps[i]; {
		case s.Do == Publish && s.More > 0 && !d.oneIn(3):
			for range 1 + d.below(4) {
				s.Others = append(s.Others, suite.Pick(d.below, append(slices.Clip(moreTopics), s.Topic)...))
			}
		case s.Do == Subscribe:
			s.Following = suite.Pick(d.below, 0, 0, 1, 50)
		}
	}
}

// topics returns those that the step publishes on or registers.
func (s *Step) topics() []string {
	if s.Do != Publish && s.Do != Register {
		return nil
	}
	return append([]string{s.Topic}, s.Others...)
}
