package netem

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"example.com/tandem/netem/internal/network"
	"example.com/tandem/netem/internal/process"
	"example.com/tandem/netem/internal/role"
	"example.com/tandem/netem/internal/shaper"
	"example.com/tandem/sim/scenario"
)

const (
	brokerPort = 5555
	// answerTimeout is longer than a host's own timeout, so that the host's error comes first.
	answerTimeout = role.StepTimeout + 10*time.Second
)

// labHost is a host of the scenario and its processes.
type labHost struct {
	scenario.Host
	// mutex lets one goroutine at a time talk to the process, and guards the fields below.
	mutex sync.Mutex
	// node has the latest process, and spares the ones that wait to follow a crash.
	node   *network.Host
	spares []*network.Host
	// crashes and pauses count the faults in force.
	crashes, pauses int
	// covered is the progress of its crashed processes.
	covered int
	// logs has one for each process that has ended.
	logs []role.Log
}

func (h *labHost) ask(step role.Step) (answer role.Answer, err error) {
	err = h.node.Ask(step, &answer)
	return answer, err
}

// deployment is one run of a scenario on a network of its own.
type deployment struct {
	scenario *scenario.Scenario
	network  *network.Network
	ctx      context.Context
	abort    context.CancelCauseFunc
	// hosts are the brokers and then the clients.
	hosts, brokers, clients []*labHost
	data                    string // the folder of the brokers' data directories, if they have any

	began     time.Time
	zero, end time.Time // the scenario's time 0, and when the lab stopped waiting
	frames    shaper.Counts
	stall     time.Duration // the machine's longest stall
}

// deploy builds the scenario's network, starts its brokers, and calls use. The
// network is gone when it returns.
func (l *Lab) deploy(ctx context.Context, s *scenario.Scenario, seed uint64, use func(*deployment) error) (err error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	d := &deployment{scenario: s, ctx: ctx, abort: abort, began: time.Now()}
	if s.HasDisk() {
		d.data, err = os.MkdirTemp("", "tandem-lab-")
		if err != nil {
			return fmt.Errorf("make the brokers' data directory: %w", err)
		}
		defer func() { err = errors.Join(err, os.RemoveAll(d.data)) }()
	}
	d.network, err = l.site.Build(ctx, topologyOf(s), seed)
	if err != nil {
		return err
	}
	d.place(d.network.Hosts)
	err = d.each("starting", d.brokers, d.instruct)
	if err == nil {
		err = d.electFirstBroker()
	}
	if err == nil {
		err = use(d)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx) // Any other error is a consequence of this one.
	}
	return errors.Join(err, d.network.Close())
}

// place gives each of the scenario's hosts its node.
func (d *deployment) place(nodes []*network.Host) {
	for i, host := range d.scenario.Hosts() {
		d.hosts = append(d.hosts, &labHost{Host: host, node: nodes[i]})
	}
	d.brokers, d.clients = d.hosts[:d.scenario.Brokers()], d.hosts[d.scenario.Brokers():]
}

func topologyOf(s *scenario.Scenario) network.Topology {
	topology := network.Topology{Hosts: specsOf(s.Hosts())}
	for _, fault := range s.Faults {
		for _, i := range fault.Hosts {
			topology.Hosts[i].Restarts = topology.Hosts[i].Restarts || fault.Kind == scenario.Crash
		}
	}
	for _, sw := range s.Switches {
		topology.Switches = append(topology.Switches, shaper.Port{Switch: sw.Parent, Link: shaper.Link(sw.Link)})
	}
	return topology
}

// specsOf names hosts as Mininet's prompt needs: broker or broker1, pub1, sub1 and so on.
func specsOf(hosts []scenario.Host) []network.Spec {
	var specs []network.Spec
	counts := map[string]int{}
	for _, host := range hosts {
		name := scenario.BrokerName
		if len(host.Streams) > 0 {
			name = "pub"
		} else if len(host.Subscribers) > 0 {
			name = "sub"
		}
		counts[name]++
		if host.Name != scenario.BrokerName {
			name += strconv.Itoa(counts[name])
		}
		specs = append(specs, network.Spec{Name: name, Link: shaper.Link(host.Link), Switch: host.Switch, Congestion: host.Congestion})
	}
	return specs
}

func (d *deployment) brokerAddresses() (addresses []string) {
	for _, node := range d.network.Hosts[:len(d.brokers)] {
		addresses = append(addresses, "tcp://"+netip.AddrPortFrom(node.Address, brokerPort).String())
	}
	return addresses
}

// instruct gives a host's process its role.
func (d *deployment) instruct(h *labHost) error {
	s := d.scenario
	order := role.Order{Host: h.Host, Brokers: d.brokerAddresses(), Mode: s.Mode, Queues: s.Queues(), Counted: map[string]bool{}, Zero: d.zero}
	for _, broker := range d.brokers {
		order.Names = append(order.Names, broker.Name)
	}
	if d.data != "" {
		order.Data = filepath.Join(d.data, h.Name)
	}
	if d.zero.IsZero() {
		order.WarmBytes, order.Drifts = d.warmBytes(), d.driftsOf(h, 0)
	} else { // A process that follows a crash starts cold, as a real one does, and on a true clock.
		order.Drifts = d.driftsOf(h, time.Since(d.zero))
	}
	for _, p := range s.Publishers {
		order.Counted[p.Topic] = p.Call != scenario.Request
	}
	for _, subscriber := range h.Subscribers {
		order.Expected = append(order.Expected, s.ExpectedBy(subscriber))
	}
	return h.node.Ask(order, &process.Ready{})
}

// warmBytes is about the heap that a host has once it has run for a while. All hosts together get at most 512 MiB.
func (d *deployment) warmBytes() int {
	const least, most, mostInAll, payloads = 8 << 20, 64 << 20, 512 << 20, 24
	largest := 0
	for _, p := range d.scenario.Publishers {
		largest = max(largest, p.MostBytes)
	}
	return min(least+payloads*largest, most, mostInAll/len(d.hosts))
}

// electionPoll is how often the lab asks a cluster who leads.
const electionPoll = 50 * time.Millisecond

// electFirstBroker pauses any other member that leads a cluster, until the first one does.
func (d *deployment) electFirstBroker() error {
	if len(d.brokers) == 1 {
		return nil
	}
	return d.each("waiting to lead the cluster", d.brokers[:1], func(first *labHost) error {
		var paused *labHost
		for ; ; time.Sleep(electionPoll) {
			answer, err := first.ask(role.Step{Action: role.Identify})
			if err != nil {
				return err
			}
			i := slices.IndexFunc(d.brokers, func(h *labHost) bool { return h.Name == answer.Leader })
			if i < 0 || d.brokers[i] == paused {
				continue
			}
			if paused != nil {
				err = paused.node.Signal(unix.SIGCONT)
			}
			if i == 0 || err != nil {
				return err
			}
			paused = d.brokers[i]
			time.Sleep(settleTime) // A leader that is paused as soon as it is elected leaves the others nothing to go on from.
			if err := paused.node.Signal(unix.SIGSTOP); err != nil {
				return err
			}
		}
	})
}

// each runs a step on all the hosts at once. The first host that fails or is
// late ends the whole run.
func (d *deployment) each(doing string, hosts []*labHost, step func(*labHost) error) error {
	var group errgroup.Group
	for _, h := range hosts {
		group.Go(func() error { return d.with(doing, h, step) })
	}
	return group.Wait()
}

// with runs a step on one host, which is then the step's alone. If it fails or is late, the whole run ends.
func (d *deployment) with(doing string, h *labHost, step func(*labHost) error) error {
	late := time.AfterFunc(answerTimeout, func() {
		d.abort(fmt.Errorf("%s was still %s after %v", h.Name, doing, answerTimeout))
	})
	defer late.Stop()
	h.mutex.Lock()
	defer h.mutex.Unlock()
	err := step(h)
	if err != nil {
		d.abort(fmt.Errorf("while %s was %s: %w", h.Name, doing, err))
	}
	return err
}

// Prompt builds the scenario's network with Mininet, starts only its brokers, and
// hands the terminal to Mininet's prompt.
func (l *Lab) Prompt(ctx context.Context, s *scenario.Scenario) error {
	return l.deploy(ctx, s, l.options.Seed, func(d *deployment) error {
		return d.network.Prompt(ctx, []string{
			"TANDEM_BROKER=" + strings.Join(d.brokerAddresses(), ","),
			"PATH=" + filepath.Dir(l.program) + ":" + os.Getenv("PATH"),
		})
	})
}
