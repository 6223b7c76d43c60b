package props

import (
	"example.com/tandem/props/sockets"
	"example.com/tandem/props/suite"
)

func init() { suite.Register(sockets.Suite) }
