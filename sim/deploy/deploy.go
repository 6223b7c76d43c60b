// Package deploy builds a simulated deployment of Tandem: a broker or a cluster,
// with disks, and clients. It has the one vocabulary of faults that the suites,
// prediction and sim.Test share. A workload decides what the clients do.
//
// It panics at settings that the model refuses, since they come from our own code.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package deploy

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/server"
	"example.com/tandem/sim/world"
)

// Epoch is the Unix time at which every run begins. It is a plausible one, so
// that time stamps have their real size.
const Epoch = 1_800_000_000 * time.Second

// Config describes a deployment. Start from DefaultConfig.
type Config struct {
	World world.Config
	// Link is that of every host that the deployment adds.
	Link world.Link
	// ClockSkew is the limit on how far a process's clock is ahead of the true time.
	ClockSkew time.Duration
	// SyncTime is the longest that a disk takes to sync. Other requests take up
	// to a twentieth of it.
	SyncTime time.Duration
	// DiskTime, if set, takes SyncTime's place, and gives the time of each request.
	DiskTime func(sync bool) time.Duration
	// Check gives the verdicts on a Check effect. It must be set if there are any schemas.
	Check func(*machine.CheckRequest) []machine.Verdict
	// Seeds is where the machines' seeds come from, if not from the world.
	Seeds *rand.Rand

	// Server and Client are the settings of each new incarnation, apart from
	// its seed and its addresses. User is who each client proves to be.
	Server server.Config
	Client client.Config
	User   string

	// Members, if set, is the number of founders of a cluster that takes the
	// single broker's place. Spares are further brokers, which wait to be added.
	Members, Spares int
	// Cluster is the settings that all members share.
	Cluster cluster.Config
	// MemberUser is who each member proves to be. Under permissions it must administer every topic.
	MemberUser string
	// Alone starts the first member as a single broker, and none as a founder.
	Alone bool
	// OnlyFormat1 lists the brokers, by index, that start with Broker.OnlyFormat1 set.
	OnlyFormat1 []int
}

// DefaultConfig returns a single broker with a disk, on a perfect network.
func DefaultConfig() Config {
	config := Config{Server: server.DefaultConfig(), Client: client.DefaultConfig(), Cluster: cluster.DefaultConfig()}
	config.Server.Disk, config.Server.DiskTimeout = true, server.DefaultDiskTimeout
	return config
}

// Shrink halves the machines' inner sizes so many times. See machine.Env.Limit.
func (c *Config) Shrink(times uint8) { c.Server.Shrink, c.Client.Shrink = times, times }

// Deployment is a world with brokers in it.
type Deployment struct {
	*world.World
	// A change to Config applies to the processes that start afterwards.
	Config  Config
	Brokers []*Broker

	// OnOutage, if set, is called when a broker stops or its disk fails, either
	// of which may lose what was not synced.
	OnOutage func()
	// OnPost stands for the endpoints of push queues, and must be set if there are any.
	OnPost func(*world.Process, machine.Effect)
}

// New returns a deployment with no hosts, for a caller that lays out the network itself.
func New(config Config) *Deployment {
	d := &Deployment{World: world.New(config.World), Config: config}
	d.Config.Seeds = cmp.Or(config.Seeds, d.Rand())
	return d
}

// Start returns a deployment whose brokers have started. A single broker's host
// is called "broker", and those of a cluster b0, b1 and so on.
func Start(config Config) *Deployment {
	d := New(config)
	if config.Members == 0 {
		d.AddBroker(d.AddHost("broker", config.Link))
	}
	for i := range config.Members + config.Spares {
		b := d.AddBroker(d.AddHost(fmt.Sprint("b", i), config.Link))
		b.OnlyFormat1 = slices.Contains(config.OnlyFormat1, i)
		switch {
		case config.Alone && i == 0:
			b.Role = Single
		case config.Alone || i >= config.Members:
			b.Role = Joiner
		default:
			b.Role = Founder
		}
	}
	for _, b := range d.Brokers {
		b.Launch()
	}
	return d
}

// Leader returns the running broker that leads the latest term, or nil.
func (d *Deployment) Leader() (leader *Broker) {
	var latest uint64
	for _, b := range d.Brokers {
		if member := b.Member(); member != nil && member.Role().Leading && member.Role().Term > latest {
			leader, latest = b, member.Role().Term
		}
	}
	return leader
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
