package props

import (
	"example.com/tandem/props/replication"
	"example.com/tandem/props/suite"
)

func init() {
	suite.Register(replication.Suite)
	suite.Register(replication.LiveSuite)
}
