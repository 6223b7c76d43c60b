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
	"time"

	"golang.org/x/sync/errgroup"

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

// labHost is a host of the scenario and its process.
type labHost struct {
	scenario.Host
	node *network.Host
	log  role.Log
}

// deployment is one run of a scenario on a network of its own.
type deployment struct {
	scenario                *scenario.Scenario
	network                 *network.Network
	abort                   context.CancelCauseFunc
	broker                  *labHost
	publishers, subscribers []*labHost
	began                   time.Time
	zero                    time.Time // the scenario's time 0
	frames                  shaper.Counts
	stall                   time.Duration // the machine's longest stall
}

// deploy builds the scenario's network, starts its broker, and calls use. The
// network is gone when it returns.
func (l *Lab) deploy(ctx context.Context, s *scenario.Scenario, seed uint64, use func(*deployment) error) (err error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	hosts := s.Hosts()
	d := &deployment{scenario: s, abort: abort, began: time.Now()}
	d.network, err = l.site.Build(ctx, topologyOf(s), seed)
	if err != nil {
		return err
	}
	for i, host := range hosts {
		switch m := (&labHost{Host: host, node: d.network.Hosts[i]}); {
		case host.Publisher != nil:
			d.publishers = append(d.publishers, m)
		case host.Subscriber != nil:
			d.subscribers = append(d.subscribers, m)
		default:
			d.broker = m
		}
	}
	order := role.Order{Broker: d.brokerAddress(), Mode: s.Mode}
	err = d.each("starting", []*labHost{d.broker}, answerTimeout, func(m *labHost) error { return m.node.Ask(order, &process.Ready{}) })
	if err == nil {
		err = use(d)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx) // Any other error is a consequence of this one.
	}
	return errors.Join(err, d.network.Close())
}

func topologyOf(s *scenario.Scenario) network.Topology {
	topology := network.Topology{Hosts: specsOf(s.Hosts())}
	for _, sw := range s.Switches {
		topology.Switches = append(topology.Switches, shaper.Port{Switch: sw.Parent, Link: shaper.Link(sw.Link)})
	}
	return topology
}

// specsOf names hosts as Mininet's prompt needs: broker, pub1, sub1 and so on.
func specsOf(hosts []scenario.Host) []network.Spec {
	var specs []network.Spec
	counts := map[string]int{}
	for _, host := range hosts {
		name := scenario.BrokerName
		if host.Publisher != nil {
			name = "pub"
		} else if host.Subscriber != nil {
			name = "sub"
		}
		counts[name]++
		if name != scenario.BrokerName {
			name += strconv.Itoa(counts[name])
		}
		specs = append(specs, network.Spec{Name: name, Link: shaper.Link(host.Link), Switch: host.Switch, Congestion: host.Congestion})
	}
	return specs
}

func (d *deployment) brokerAddress() string {
	return "tcp://" + netip.AddrPortFrom(d.broker.node.Address, brokerPort).String()
}

// each runs a step on all the hosts at once. The first host that fails or is
// late ends the whole run.
func (d *deployment) each(doing string, hosts []*labHost, timeout time.Duration, step func(*labHost) error) error {
	var group errgroup.Group
	for _, m := range hosts {
		group.Go(func() error {
			late := time.AfterFunc(timeout, func() {
				d.abort(fmt.Errorf("%s was still %s after %v", m.Name, doing, timeout.Round(time.Second)))
			})
			defer late.Stop()
			err := step(m)
			if err != nil {
				d.abort(fmt.Errorf("while %s was %s: %w", m.Name, doing, err))
			}
			return err
		})
	}
	return group.Wait()
}

// Prompt builds the scenario's network with Mininet, starts only its broker, and
// hands the terminal to Mininet's prompt.
func (l *Lab) Prompt(ctx context.Context, s *scenario.Scenario) error {
	return l.deploy(ctx, s, l.options.Seed, func(d *deployment) error {
		return d.network.Prompt(ctx, []string{
			"TANDEM_BROKER=" + d.brokerAddress(),
			"PATH=" + filepath.Dir(l.program) + ":" + os.Getenv("PATH"),
		})
	})
}

// settleTime lets the traffic of joining die down before the first message.
const settleTime = 300 * time.Millisecond

// execute runs the scenario and gathers the hosts' logs. A subscriber gives up on
// missing messages after the given silence.
func (d *deployment) execute(silence time.Duration) (err error) {
	if err := d.network.StartWatch(); err != nil {
		return err
	}
	join := func(m *labHost) error {
		order := role.Order{Broker: d.brokerAddress(), Host: m.Host, Silence: silence, LastDue: d.scenario.LastDue()}
		if m.Subscriber != nil {
			order.Expected = d.scenario.ExpectedBy(m.Subscriber)
		}
		return m.node.Ask(order, &process.Ready{})
	}
	if err := d.each("subscribing", d.subscribers, answerTimeout, join); err != nil {
		return err
	}
	if err := d.each("registering", d.publishers, answerTimeout, join); err != nil {
		return err
	}
	if err := d.measure(silence); err != nil {
		return err
	}
	leave := func(m *labHost) error { return m.node.Ask(process.Ready{}, &m.log) }
	if err := d.each("closing", d.publishers, answerTimeout, leave); err != nil {
		return err
	}
	if err := d.each("unsubscribing", d.subscribers, answerTimeout, leave); err != nil {
		return err
	}
	d.frames, err = d.network.StopShaper()
	return err
}

// measure lasts from the scenario's time 0 until every client is done.
func (d *deployment) measure(silence time.Duration) (err error) {
	if _, err := d.network.LongestStall(); err != nil { // This discards the stalls before time 0.
		return err
	}
	d.zero = time.Now().Add(settleTime)
	begin := func(m *labHost) error { return m.node.Ask(role.Begin{Zero: d.zero}, &process.Ready{}) }
	timeout := d.scenario.LastDue() + silence + answerTimeout
	if err := d.each("running", slices.Concat(d.publishers, d.subscribers), timeout, begin); err != nil {
		return err
	}
	d.stall, err = d.network.LongestStall()
	return err
}
