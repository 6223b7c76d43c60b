package deploy

import (
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/sim/internal/disk"
	"example.com/tandem/sim/world"
)

// Action names a step of a plan: one of the faults below, or a call that a
// workload defines. Failure files hold these names.
type Action string

// The faults of the network. The first four concern the traffic between a
// Fault's Node and its Peer.
const (
	Reset       Action = "reset"        // Connections break, and both ends are told.
	HalfOpen    Action = "half-open"    // Connections go silent for good, and new ones work.
	Partition   Action = "partition"    // No packet passes, either way.
	Block       Action = "block"        // No packet passes from Node to Peer.
	Isolate     Action = "isolate"      // A broker is cut off from the other brokers, but not from clients.
	Refuse      Action = "refuse"       // The host refuses new connections.
	SlowConnect Action = "slow-connect" // New connections to the host take Delay longer.
	BadLink     Action = "bad-link"     // The host's link is replaced by Link.
)

// The faults of a process, which do nothing to one that is not running. When one
// of the last three ends, the node is restarted.
const (
	Pause    Action = "pause"     // The process stands still.
	Drift    Action = "drift"     // Its clock gains PartsPerMillion.
	Crash    Action = "crash"     // It dies, and its host closes its sockets.
	PowerOff Action = "power-off" // It dies, and its peers are not told.
	Shutdown Action = "shutdown"  // A broker is asked to stop, and is killed after Delay.
)

// The faults of a broker's disk. When one of the last two ends, the broker is
// restarted on an empty disk.
const (
	FailSync  Action = "fail-sync"  // The next sync fails.
	TightDisk Action = "tight-disk" // The disk has room for only 20,000 bytes, and is not low.
	LowDisk   Action = "low-disk"   // Space is nearly gone.
	FullDisk  Action = "full-disk"  // Writes fail.
	HungDisk  Action = "hung-disk"  // No request is answered.
	SlowDisk  Action = "slow-disk"  // Each request takes Delay longer.
	OSError   Action = "os-error"   // Every request fails, as with no file descriptors, and nothing is damaged.
	Damage    Action = "damage"     // Every request fails its checksum.
	Wipe      Action = "wipe"       // The host loses power and its disk.
)

// Fault is something that goes wrong at a node.
type Fault struct {
	Do Action
	// A nil Peer stands for all other nodes. For Block, Node may be nil instead.
	Node, Peer *Node

	Delay           time.Duration
	PartsPerMillion int
	Link            world.Link
	Rules           *access.Policy
}

// Inject begins a fault, and ends it when it has lasted for the given time.
func (d *Deployment) Inject(f Fault, lasts time.Duration) { d.After(lasts, d.Begin(f)) }

// Begin begins a fault, and returns the function that ends it.
func (d *Deployment) Begin(f Fault) (end func()) {
	switch f.Do {
	case Pause, Drift, Crash, PowerOff, Shutdown:
		return d.beginAtProcess(f)
	case FailSync, TightDisk, LowDisk, FullDisk, HungDisk, SlowDisk, OSError, Damage, Wipe:
		return d.beginAtDisk(f, f.Node.broker)
	case SlowCheck, FailCheck, CostlyCheck:
		return d.beginAtChecker(f.Do, f.Node.broker)
	case Reload:
		return d.reload(f.Rules)
	default:
		return d.beginOnNetwork(f)
	}
}

func (d *Deployment) beginOnNetwork(f Fault) (end func()) {
	host, peer := f.Node.hostOrAll(), f.Peer.hostOrAll()
	switch f.Do {
	case Reset:
		host.Reset(peer)
	case HalfOpen:
		host.HalfOpen(peer)
	case Partition:
		return d.Partition(host, peer)
	case Block:
		return d.Block(host, peer)
	case Isolate:
		return d.isolate(host)
	case Refuse:
		return host.Refuse()
	case SlowConnect:
		return host.SlowConnect(f.Delay)
	case BadLink:
		d.TraceFault(nil, "slow link at "+host.Name())
		host.SetLink(f.Link)
		return func() { host.SetLink(d.Config.Link) }
	default:
		panic("deploy: no fault is called " + f.Do)
	}
	return func() {}
}

func (d *Deployment) isolate(host *world.Host) (end func()) {
	var ends []func()
	for _, b := range d.Brokers {
		if b.Host != host {
			ends = append(ends, d.Partition(host, b.Host))
		}
	}
	return func() {
		for _, end := range ends {
			end()
		}
	}
}

func (d *Deployment) beginAtProcess(f Fault) (end func()) {
	n, process := f.Node, f.Node.Process
	switch {
	case f.Do == Crash || f.Do == PowerOff:
		n.Stop(f.Do)
		return n.Restart
	case !n.Running():
		return func() {}
	case f.Do == Pause:
		return process.Pause()
	case f.Do == Drift:
		return process.Drift(f.PartsPerMillion)
	}
	process.Do(func() { n.broker.Server.Shutdown(process.Now()) })
	d.After(f.Delay, func() {
		if process.Alive() {
			n.Stop(Crash)
		}
	})
	return n.Restart
}

func (d *Deployment) beginAtDisk(f Fault, b *Broker) (end func()) {
	d.TraceFault(nil, string(f.Do)+" at "+b.Host.Name())
	switch f.Do {
	case HungDisk:
		b.diskHangs++
		return func() {
			b.diskHangs--
			b.serveDisk()
		}
	case SlowDisk:
		b.diskDelay += f.Delay
		return func() { b.diskDelay -= f.Delay }
	case OSError:
		return b.Disk.BeginOSError()
	case FailSync:
		b.Disk.FailNextSync()
		return b.Disk.SpareNextSync
	case Damage:
		b.Disk.Damage()
		return func() {
			b.replaceDisk()
			b.Restart()
		}
	case Wipe:
		b.replaceDisk()
		return b.Restart
	case TightDisk:
		b.Disk.SetSpace(disk.Tight)
	case LowDisk:
		b.Disk.SetSpace(disk.Low)
	default:
		b.Disk.SetSpace(disk.Full)
	}
	return func() { b.Disk.SetSpace(disk.Plenty) }
}
