package network

import (
	"context"
	"errors"
	"os"

	"example.com/tandem/netem/internal/process"
)

// Leftovers counts what Clean removed.
type Leftovers struct {
	Processes, Containers, Images int
}

// Clean removes what was made by runs that have died. It leaves live runs alone.
func Clean(ctx context.Context) (Leftovers, error) {
	if os.Geteuid() != 0 {
		return Leftovers{}, errors.New("only root can see what the lab left behind; run this with sudo")
	}
	var removed Leftovers
	var containerErr, imageErr, processErr error
	// Without a daemon there is nothing to ask, and no container runs.
	if _, err := output(docker(ctx, "version")); err == nil {
		orphaned := func(thing labelled) bool { return thing.owner.Dead() }
		removed.Containers, containerErr = removeAll("container", orphaned)
		removed.Images, imageErr = removeAll("image", orphaned)
	}
	removed.Processes, processErr = process.KillMarked(process.Owner.Dead)
	return removed, errors.Join(containerErr, imageErr, processErr)
}
