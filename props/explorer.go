package props

import (
	"example.com/tandem/props/discovery"
	"example.com/tandem/props/exhaustive"
	"example.com/tandem/props/explore"
	"example.com/tandem/props/suite"
)

// Explorer replays the paths that an exhaustive search reports.
var Explorer = newExplorer()

func init() { suite.Register(Explorer) }

func newExplorer() *suite.Suite {
	targets := exhaustive.Targets()
	for _, name := range discovery.Protocols {
		targets = append(targets, discovery.Targets(name)...)
	}
	return explore.Replayer(targets)
}
