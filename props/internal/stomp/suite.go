// Package stomp checks the gateway of that name.
package stomp

import "example.com/tandem/props/suite"

// Suite has no plans yet.
var Suite = suite.New(suite.Definition[struct{}]{Name: "stomp"})
