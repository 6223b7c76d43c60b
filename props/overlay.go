package props

import (
	"example.com/tandem/props/overlay"
	"example.com/tandem/props/suite"
)

func init() {
	suite.Register(overlay.LiveSuite)
	suite.Register(overlay.RingSuite)
}
