package props

import (
	"example.com/tandem/props/permissions"
	"example.com/tandem/props/suite"
)

func init() {
	suite.Register(permissions.Suite)
	suite.Register(permissions.Secured)
}
