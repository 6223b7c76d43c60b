package network

import (
	"time"

	"example.com/tandem/netem/internal/process"
)

// StartWatch starts a process that looks out for stalls of the machine. Without
// real-time priority it could not tell them from busy hosts, and is left out.
func (n *Network) StartWatch() (err error) {
	if n.Priority != process.RealTime {
		return nil
	}
	if n.watch, err = n.spawnIn(n.hub, "the watch for stalls", AsWatch); err != nil {
		return err
	}
	if err := n.watch.Receive(&process.Ready{}); err != nil {
		return err
	}
	process.Raise(n.watch.ID(), watchRank)
	return nil
}

// LongestStall returns the longest since it was last called, or 0 with no watch.
func (n *Network) LongestStall() (longest time.Duration, err error) {
	if n.watch != nil {
		if err = n.watch.Send(process.Ready{}); err == nil {
			err = n.watch.Receive(&longest)
		}
	}
	return longest, err
}
