// Package netem is the lab. It builds a scenario's network, runs the real binary
// on every host, measures each delivery, and judges the simulator's prediction.
// Only its report on latency logs works outside Linux.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package netem

import "example.com/tandem/netem/internal/report"

// Page is everything that a report shows.
type Page = report.Page

// PageOfLogs returns the report on samples from a user's own network.
var PageOfLogs = report.OfLogs
