// Package amqp checks the gateway of that name.
package amqp

import "example.com/tandem/props/suite"

// Suite has no plans yet.
var Suite = suite.New(suite.Definition[struct{}]{Name: "amqp"})
