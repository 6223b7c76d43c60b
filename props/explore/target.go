package explore

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"example.com/tandem/props/diagram"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
)

// Target is a system to explore, under the name that reports and files use.
type Target struct {
	Name string
	// Bounds says in words what it covers.
	Bounds string

	search func(context.Context, func(int)) Result
	judge  func([]int, *diagram.Diagram) *guarantee.Violation
}

// NewTarget returns a target, each use of which builds the system afresh.
func NewTarget[S comparable](name, bounds string, build func() System[S]) *Target {
	return &Target{
		Name: name, Bounds: bounds,
		search: func(ctx context.Context, progress func(int)) Result { return Search(ctx, build(), progress) },
		judge: func(choices []int, picture *diagram.Diagram) *guarantee.Violation {
			return build().Judge(choices, picture)
		},
	}
}

// SearchAll explores the targets, one on each core. Progress is given the states
// visited in all, one call at a time.
func SearchAll(ctx context.Context, targets []*Target, progress func(states int)) []Result {
	var (
		workers sync.WaitGroup
		mutex   sync.Mutex
		total   int
	)
	results, cores := make([]Result, len(targets)), make(chan struct{}, runtime.GOMAXPROCS(0))
	for i, target := range targets {
		cores <- struct{}{}
		workers.Go(func() {
			defer func() { <-cores }()
			counted := 0
			results[i] = target.search(ctx, func(states int) {
				mutex.Lock()
				defer mutex.Unlock()
				total, counted = total+states-counted, states
				progress(total)
			})
		})
	}
	workers.Wait()
	return results
}

// Path is one run of one target. It is the plan in an explorer's failure file.
type Path struct {
	Target  string `json:"target"`
	Choices []int  `json:"choices"`
}

// Replayer returns a suite that draws no plans, and replays paths of the targets.
func Replayer(targets []*Target) *suite.Suite {
	find := func(path Path) int {
		return slices.IndexFunc(targets, func(t *Target) bool { return t.Name == path.Target })
	}
	return suite.New(suite.Definition[Path]{
		Name: "explorer",
		Check: func(path Path) error {
			if find(path) < 0 {
				return fmt.Errorf("nothing called %q is explored", path.Target)
			}
			return nil
		},
		Run: func(path Path, trial *suite.Trial) *guarantee.Violation {
			// With no world to hash, the picture stands for the trace.
			picture := trial.Picture()
			if picture == nil {
				picture = &diagram.Diagram{}
			}
			picture.Steps, picture.Title = true, "The shortest failure of "+path.Target
			violation := targets[find(path)].judge(path.Choices, picture)
			trial.SetTraceHash(picture.Hash())
			return violation
		},
	})
}
