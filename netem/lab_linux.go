package netem

import (
	"context"
	"fmt"
	"io"
	"os"

	"example.com/tandem/netem/internal/network"
	"example.com/tandem/netem/internal/process"
	"example.com/tandem/netem/internal/role"
	"example.com/tandem/netem/internal/shaper"
	"example.com/tandem/netem/internal/stall"
	"example.com/tandem/netem/internal/verdict"
	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/scenario"
)

// The names of the back ends and of the shapers. The first is the default.
var (
	Backends = []string{network.Netns, network.Mininet, network.Docker}
	Shapers  = []string{network.Auto, network.Netem, network.TAP}
)

// The verdicts other than a match.
const Mismatch, Inconclusive = verdict.Mismatch, verdict.Inconclusive

// Options says how a lab works.
type Options struct {
	Backend string
	Shaper  string
	// ChildArguments make this same binary call Child with one further argument.
	ChildArguments []string
	// Image is what Containernet, if installed, makes its hosts from.
	Image        string
	KeepPriority bool
	Repeats      int
	// Seed drives the prediction, and the TAP shaper's jitter and loss.
	Seed uint64
	// Calibration holds the CPU costs that the prediction assumes.
	Calibration calibration.Calibration
	// NegativeControl gives the prediction delays that are too long, which must
	// lead to a mismatch.
	NegativeControl bool
	// Progress is told what the lab is doing.
	Progress func(string)
}

// Lab runs scenarios.
type Lab struct {
	options Options
	program string
	site    *network.Site
}

// Open makes sure that the machine can run the lab, and prepares it.
func Open(ctx context.Context, options Options) (*Lab, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program, to run it on the hosts: %w", err)
	}
	site, err := network.Open(ctx, network.Options{
		Backend: options.Backend, Shaper: options.Shaper, Image: options.Image, KeepPriority: options.KeepPriority,
		Program: append([]string{program}, options.ChildArguments...),
	})
	if err != nil {
		return nil, err
	}
	return &Lab{options: options, program: program, site: site}, nil
}

// Close removes all that Open made.
func (l *Lab) Close() error { return l.site.Close() }

func (l *Lab) progress(format string, arguments ...any) {
	if l.options.Progress != nil {
		l.options.Progress(fmt.Sprintf(format, arguments...))
	}
}

// Child is the body of every process that the lab starts. The caller must exit
// when it returns.
func Child(as string, from io.Reader, to io.Writer) error {
	switch as {
	case network.AsShaper:
		return shaper.Serve(process.NewChannel(from, to))
	case network.AsWatch:
		return stall.Serve(process.NewChannel(from, to))
	case network.AsHost:
		return role.Serve(from, to)
	default:
		return fmt.Errorf("the lab has no child called %q", as)
	}
}

// Leftovers counts what Clean removed.
type Leftovers = network.Leftovers

// Clean removes what killed runs have left, and leaves live runs alone.
func Clean(ctx context.Context) (Leftovers, error) { return network.Clean(ctx) }

// Supports says why the lab cannot run a scenario so many times, or returns nil.
func Supports(s *scenario.Scenario, repeats int) error {
	var problem error
	switch hosts := len(s.Hosts()) + len(s.Switches) - 1; {
	case hosts > network.MaxHosts:
		problem = fmt.Errorf("the lab has room for %d hosts and further switches, not %d", network.MaxHosts, hosts)
	case s.Expected() > latency.MaxSamples/repeats:
		problem = fmt.Errorf("the lab keeps %d samples, not %d runs of %d", latency.MaxSamples, repeats, s.Expected())
	default:
		return nil
	}
	return fmt.Errorf("%s: %w; `tandem sim` can run this scenario", s.Name, problem)
}
