package predict

import (
	"context"
	"fmt"
	"time"

	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/explain"
	"example.com/tandem/sim/world"
)

// build lays out the network, and starts nothing.
func (r *run) build() error {
	s, config := r.scenario, deploy.DefaultConfig()
	config.World = world.Config{Seed: r.options.Seed, Physics: r.physics()}
	config.Server.Live.Mode, config.Server.Disk, config.DiskTime = s.Mode, s.HasDisk(), r.diskTime
	if s.Brokers() > 1 {
		config.Members = s.Brokers()
	}
	r.Deployment = deploy.New(config)
	switches := []world.Switch{r.Root()}
	for _, sw := range s.Switches[1:] {
		switches = append(switches, switches[sw.Parent].AddSwitch(sw.Name, sw.Link))
	}
	for i, described := range s.Hosts() {
		if trip, lease := s.RoundTrip(described.Place), config.Server.Live.Terms.Lease; i > 0 && trip >= lease {
			return fmt.Errorf("the links of %s are too slow: its round trip to the broker is %v, and must be less than the broker's lease of %v", described.Name, trip, lease)
		}
		h := &host{Host: described, index: int32(i), node: &deploy.Node{Host: switches[described.Switch].AddHost(described.Name, described.Link)}}
		h.node.Host.SetCongestion(described.Congestion)
		if h.IsBroker() {
			broker := r.AddBroker(h.node.Host)
			if config.Members > 0 {
				broker.Role = deploy.Founder
			}
			h.node = &broker.Node
		} else {
			h.node.Launch = func() { r.launch(h).register() }
		}
		for _, described := range h.Streams {
			h.streams = append(h.streams, &stream{Stream: described, host: h, topic: r.tally.Topic(described.Topic), schedule: described.Schedule()})
		}
		r.hosts = append(r.hosts, h)
	}
	var nodes []*deploy.Node
	for _, h := range r.hosts {
		nodes = append(nodes, h.node)
	}
	r.tracer = explain.New(r.World, s, nodes)
	return nil
}

// diskTime returns how long a broker's disk takes over a request. One that syncs varies as the CPU's costs do.
func (r *run) diskTime(sync bool) time.Duration {
	costs := &r.options.Calibration
	if !sync {
		return costs.Write
	}
	spread := costs.Sync * time.Duration(costs.VariationPercent) / 100
	return max(0, costs.Sync-spread+r.UpTo(2*spread))
}

// setUp starts the brokers, and has the clients subscribe and then register, in the lab's order.
func (r *run) setUp(ctx context.Context) error {
	for _, broker := range r.Brokers {
		broker.Launch()
	}
	if err := r.electFirstBroker(ctx); err != nil {
		return err
	}
	for _, h := range r.clients() {
		if len(h.Subscribers) > 0 {
			r.launch(h)
		}
	}
	if err := r.awaitClients(ctx); err != nil {
		return err
	}
	for _, h := range r.clients() {
		if h.program == nil {
			r.launch(h)
		}
		h.program.register()
	}
	if err := r.awaitClients(ctx); err != nil {
		return err
	}
	r.start, r.started = r.Now()+settle, true
	return nil
}

// electFirstBroker pauses any other member that leads a cluster, until the first one does.
func (r *run) electFirstBroker(ctx context.Context) error {
	end := r.Now() + setUpLimit
	for len(r.Brokers) > 1 && r.Leader() != r.Brokers[0] {
		unwanted, resume := r.Leader(), func() {}
		if unwanted != nil {
			resume = unwanted.Process.Pause()
		}
		if err := r.advance(ctx, end-r.Now(), func() bool { return r.Leader() != unwanted }); err != nil {
			return err
		}
		resume()
		r.Run(settle) // A leader that is paused as soon as it is elected leaves the others nothing to go on from.
		if r.Now() >= end {
			return fmt.Errorf("%s did not come to lead the cluster in %v of simulated time: the brokers' links are too slow or lose too much", r.hosts[0].Name, setUpLimit)
		}
	}
	return nil
}

func (r *run) awaitClients(ctx context.Context) error {
	if err := r.advance(ctx, setUpLimit, func() bool { return r.joining == 0 }); err != nil || r.joining == 0 {
		return err
	}
	late := 0
	for _, h := range r.clients() {
		if h.program != nil && h.program.joining > 0 {
			late++
		}
	}
	return fmt.Errorf("%d of the hosts had not registered after %v of simulated time: their links, or the broker's, are too slow or lose too much", late, setUpLimit)
}
