package netem

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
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
	// answerPatience is longer than a host's own, so that its error comes first.
	answerPatience = role.Patience + 10*time.Second
)

// member is a host of the scenario, running.
type member struct {
	scenario.Host
	node *network.Host
	log  role.Log
}

// deployment is one run of a scenario on a network of its own.
type deployment struct {
	scenario                *scenario.Scenario
	network                 *network.Network
	abort                   context.CancelCauseFunc
	broker                  *member
	publishers, subscribers []*member
	began                   time.Time
	zero                    time.Time // of the scenario
	frames                  shaper.Counts
	stall                   time.Duration // the longest
}

// deploy builds the scenario's network, starts its broker, and calls use. The
// network is gone when it returns.
func (l *Lab) deploy(ctx context.Context, s *scenario.Scenario, seed uint64, use func(*deployment) error) (err error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	hosts := s.Hosts()
	d := &deployment{scenario: s, abort: abort, began: time.Now()}
	if d.network, err = l.site.Build(ctx, specsOf(hosts), seed); err != nil {
		return err
	}
	for i, host := range hosts {
		switch m := (&member{Host: host, node: d.network.Hosts[i]}); {
		case host.Publisher != nil:
			d.publishers = append(d.publishers, m)
		case host.Subscriber != nil:
			d.subscribers = append(d.subscribers, m)
		default:
			d.broker = m
		}
	}
	if err = d.startBroker(); err == nil {
		err = use(d)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx) // any other error is its echo
	}
	return errors.Join(err, d.network.Close())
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
		if counts[name]++; name != scenario.BrokerName {
			name += strconv.Itoa(counts[name])
		}
		specs = append(specs, network.Spec{Name: name, Link: shaper.Link{
			Delay: host.Link.Delay, Jitter: host.Link.Jitter, Loss: host.Link.Loss,
			BitsPerSecond: host.Link.BitsPerSecond, Queue: host.Link.Queue,
		}})
	}
	return specs
}

func (d *deployment) brokerAddress() string {
	return "tcp://" + netip.AddrPortFrom(d.broker.node.Address, brokerPort).String()
}

func (d *deployment) startBroker() error {
	order := role.Order{Broker: d.brokerAddress()}
	if err := order.Mode.UnmarshalText([]byte(d.scenario.Mode)); err != nil {
		return err
	}
	return d.each("starting", []*member{d.broker}, answerPatience, func(m *member) error { return m.ask(order, &process.Ready{}) })
}

// each takes a step with all the members at once. The first that fails or is
// late ends the whole run.
func (d *deployment) each(doing string, members []*member, patience time.Duration, step func(*member) error) error {
	var group errgroup.Group
	for _, m := range members {
		group.Go(func() error {
			late := time.AfterFunc(patience, func() {
				d.abort(fmt.Errorf("%s was still %s after %v", m.Name, doing, patience.Round(time.Second)))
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

func (m *member) ask(question, answer any) error {
	if err := m.node.Send(question); err != nil {
		return err
	}
	return m.node.Receive(answer)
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
