package props

import (
	"example.com/tandem/props/live"
	"example.com/tandem/props/suite"
)

func init() { suite.Register(live.Suite) }
