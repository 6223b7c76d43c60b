// Package netem is the lab. It builds a scenario's network, runs the real binary
// on every host, measures each delivery, and judges the simulator's prediction.
// It works on Linux only.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package netem
