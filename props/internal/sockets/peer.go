package sockets

import (
	"example.com/tandem/props/internal/raw"
	"example.com/tandem/sim/deploy"
)

// peer is a stock socket.
type peer struct {
	*raw.Socket
	// broker and address are where it dials. A tapped PUB has neither.
	broker  *deploy.Broker
	address string
}

func (r *run) startPeer(name string) *peer {
	p := &peer{Socket: raw.Start(r.Deployment, name, "")}
	p.Pings = r.plan.Pings
	return p
}
