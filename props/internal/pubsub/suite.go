// Package pubsub checks the gateway of that name.
package pubsub

import "example.com/tandem/props/suite"

// Suite has no plans yet.
var Suite = suite.New(suite.Definition[struct{}]{Name: "pubsub"})
