// Package props registers the suites that `tandem check` runs.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package props

import (
	"example.com/tandem/props/discovery"
	"example.com/tandem/props/durability"
	"example.com/tandem/props/exhaustive"
	"example.com/tandem/props/explore"
	"example.com/tandem/props/internal/amqp"
	"example.com/tandem/props/internal/gateways"
	"example.com/tandem/props/internal/inspection"
	"example.com/tandem/props/internal/live"
	"example.com/tandem/props/internal/malformed"
	"example.com/tandem/props/internal/mqtt"
	"example.com/tandem/props/internal/overlay"
	"example.com/tandem/props/internal/permissions"
	"example.com/tandem/props/internal/pubsub"
	"example.com/tandem/props/internal/readers"
	"example.com/tandem/props/internal/replication"
	"example.com/tandem/props/internal/requests"
	"example.com/tandem/props/internal/retention"
	"example.com/tandem/props/internal/sockets"
	"example.com/tandem/props/internal/stomp"
	"example.com/tandem/props/internal/upstream"
	"example.com/tandem/props/internal/urgent"
	"example.com/tandem/props/suite"
)

// Explorer replays the paths that an exhaustive search reports.
var Explorer = newExplorer()

func init() {
	suite.Register(live.Suite, durability.Suite, replication.Suite, replication.LiveSuite, replication.BackupSuite, replication.FailoverSuite,
		replication.DiskSuite, replication.LargeSuite, overlay.LiveSuite, overlay.RingSuite, permissions.Suite, permissions.Secured, sockets.Suite, Explorer)
	suite.Register(gateways.Suite, inspection.Suite, malformed.Suite, upstream.Suite, readers.Suite, requests.Suite, retention.Suite, urgent.Suite)
	suite.Register(mqtt.Suite, amqp.Suite, stomp.Suite, pubsub.Suite)
}

func newExplorer() *suite.Suite {
	targets := exhaustive.Targets()
	for _, name := range discovery.Protocols {
		targets = append(targets, discovery.Targets(name)...)
	}
	return explore.Replayer(targets)
}
