package deploy

import (
	"fmt"
	"time"

	"example.com/tandem/model/cluster"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/server"
	"example.com/tandem/sim/internal/disk"
	"example.com/tandem/sim/world"
)

// Role says how a broker is started.
type Role uint8

// The roles.
const (
	Single  Role = iota // It belongs to no cluster.
	Founder             // It bootstraps the cluster, until its disk has a record of one.
	Joiner              // It waits to hear from a leader.
)

// Disk is a simulated disk.
type Disk = disk.Disk

// Broker is a broker's host and disk, which outlive its incarnations.
type Broker struct {
	Node
	// Index is its position in Deployment.Brokers.
	Index int
	Role  Role
	Disk  Disk
	// DiskReplaced says that a fault has left it with an empty disk at some time.
	DiskReplaced bool
	// OnlyFormat1 has its next incarnations, as a member, act as a release that knows only the
	// ledger's first format. Clearing it and restarting the broker is an upgrade.
	OnlyFormat1 bool
	// Server is the machine of the latest incarnation.
	Server *server.Server

	deployment *Deployment
	name       string // It is the first host's name, which stays if the broker moves.
	diskBusy   bool
	checker    checker
	// diskHangs counts the HungDisk faults in force, and diskDelay adds up the SlowDisk ones.
	diskHangs int
	diskDelay time.Duration
}

// PortNumber returns the number on which brokers listen for a kind of peer.
func PortNumber(port machine.Port) int { return 5555 + int(port) }

// AddBroker makes a host a single broker's, and tells later clients of it. Launch starts it.
func (d *Deployment) AddBroker(host *world.Host) *Broker {
	b := &Broker{Index: len(d.Brokers), deployment: d, name: host.Name()}
	b.Node = Node{Host: host, Launch: b.launch, broker: b}
	d.Brokers = append(d.Brokers, b)
	d.Config.Client.Brokers = append(d.Config.Client.Brokers, b.Address(machine.Native))
	return b
}

// Address returns where the broker listens for a kind of peer.
func (b *Broker) Address(port machine.Port) string { return b.Host.Address(PortNumber(port)) }

// Member returns the broker's part in the cluster, or nil if it is single or not running.
func (b *Broker) Member() *cluster.Service {
	if !b.Running() {
		return nil
	}
	return b.Server.Cluster()
}

// ClusterRecord returns what the disk holds of the broker's membership, or nil.
func (b *Broker) ClusterRecord() []byte { return b.Disk.Current().Get([]byte(cluster.RecordKey)) }

func (b *Broker) launch() { b.LaunchAs(b.ClusterConfig()) }

// LaunchAs starts a stopped broker as the given member, or with nil as a single broker.
func (b *Broker) LaunchAs(member *cluster.Config) {
	d, config := b.deployment, b.deployment.Config.Server
	config.Seed = d.Config.Seeds.Uint64()
	if member != nil {
		config.Disk, config.Cluster = true, member
	}
	b.Server, b.diskBusy = must(server.New(config)), false
	process := d.StartProcess(&b.Node, world.Program{Machine: b.Server, Name: b.name, Identity: d.Config.MemberUser, Epoch: Epoch, Effect: b.carryOut})
	for _, port := range append([]machine.Port{machine.Native, machine.XSub, machine.XPub, machine.Pull}, config.Gateways...) {
		must(process.Listen(b.Address(port), port))
	}
}

// ClusterConfig returns the settings that the broker's role calls for, or nil if it is single.
// They list the founders and, for a spare, the brokers up to itself.
func (b *Broker) ClusterConfig() *cluster.Config {
	if b.Role == Single {
		return nil
	}
	d, config := b.deployment, b.deployment.Config.Cluster
	config.Name, config.Bootstrap = b.name, b.Role == Founder && b.ClusterRecord() == nil
	config.OnlyFormat1 = b.OnlyFormat1
	for _, member := range d.Brokers[:max(d.Config.Members, b.Index+1)] {
		address := fmt.Sprintf("tcp://%s:%d", member.name, PortNumber(machine.Native))
		config.Members = append(config.Members, cluster.Member{Name: member.name, Address: address})
	}
	return &config
}

func (b *Broker) carryOut(effect machine.Effect) {
	switch effect.Kind {
	case machine.Disk:
		b.Disk.Submit(effect.Disk)
		b.serveDisk()
	case machine.Post:
		b.deployment.OnPost(b.Process, effect)
	case machine.Check:
		b.check(effect)
	}
}

// serveDisk carries out the disk's requests one at a time, each after a random latency.
func (b *Broker) serveDisk() {
	d, next := b.deployment, b.Disk.Next()
	if b.diskBusy || next == nil || b.diskHangs > 0 {
		return
	}
	latency := d.UpTo((d.Config.SyncTime / 20).Truncate(time.Microsecond))
	if next.Sync {
		latency = d.UpTo(d.Config.SyncTime)
	}
	if d.Config.DiskTime != nil {
		latency = d.Config.DiskTime(next.Sync)
	}
	b.diskBusy = true
	b.Process.After(latency+b.diskDelay, func() {
		if b.diskHangs > 0 {
			b.diskBusy = false
			return
		}
		event := b.Disk.Step(d.Rand())
		if event.Disk.Failure != "" && d.OnOutage != nil {
			d.OnOutage()
		}
		b.Process.Handle(event)
		b.diskBusy = false
		b.serveDisk()
	})
}

// stopped has the disk lose what the end of the process may cost it.
func (b *Broker) stopped(how Action) {
	d := b.deployment
	if d.OnOutage != nil {
		d.OnOutage()
	}
	switch {
	case b.Server.Queues() == nil:
	case how == PowerOff:
		b.Disk.PowerLoss(d.Rand())
	default:
		b.Disk.Crash(d.Rand())
	}
}

// replaceDisk leaves the broker stopped. It must not bootstrap again, since the cluster exists.
func (b *Broker) replaceDisk() {
	b.Stop(PowerOff)
	b.Disk.Wipe()
	b.DiskReplaced = true
	if b.Role == Founder {
		b.Role = Joiner
	}
}
