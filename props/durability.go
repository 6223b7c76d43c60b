package props

import (
	"example.com/tandem/props/durability"
	"example.com/tandem/props/suite"
)

func init() { suite.Register(durability.Suite) }
