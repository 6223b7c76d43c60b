// Package network builds hosts on a tree of switches with shaped links, out of Linux
// network namespaces, and starts one process on each host.
//
// No namespace has a name. Each is held only by the lab and its children, so
// the kernel removes it, with its devices, when they end.
package network

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"example.com/tandem/netem/internal/process"
)

// The back ends.
const (
	Netns   = "netns"
	Mininet = "mininet"
	Docker  = "docker"
)

// The shapers.
const (
	Auto  = "auto"
	Netem = "netem"
	TAP   = "tap"
)

// The last argument of Options.Program tells a child what it is.
const (
	AsHost   = "host"
	AsShaper = "shaper"
	AsWatch  = "watch"
)

// Options says how networks get built.
type Options struct {
	Backend string
	Shaper  string
	// Program is the command of every child, less the last argument. A host
	// must send process.Ready as soon as it has started.
	Program []string
	// Image is what Containernet, if installed, makes its hosts from.
	Image        string
	KeepPriority bool
}

// Site is a machine that has been made ready to build networks.
type Site struct {
	options Options
	owner   process.Owner
	backend backend
}

// backend makes hosts and cables. Addresses and shaping are the same for all.
type backend interface {
	// start gives every host of n a running process, a namespace, and an
	// interface that is cabled to its port on the bridge.
	start(ctx context.Context, n *Network) error
	// close removes what the back end kept from one network to the next.
	close() error
}

// Open checks that the machine has what the options need, and prepares it.
func Open(ctx context.Context, options Options) (*Site, error) {
	s := &Site{options: options, owner: process.NewOwner()}
	hasNetem, err := probeNetem()
	switch {
	case err != nil:
		return nil, err
	case options.Shaper == Netem && !hasNetem:
		return nil, errors.New("this kernel has no netem; run `modprobe -a sch_netem sch_tbf`, or use --shaper tap")
	case options.Shaper != TAP && hasNetem:
		s.options.Shaper = Netem
	default:
		s.options.Shaper = TAP
	}
	switch options.Backend {
	case Netns:
		s.backend = namespaces{}
	case Mininet:
		s.backend, err = openMininet(ctx)
	case Docker:
		s.backend, err = openDocker(ctx, s.owner, options.Program[0])
	default:
		err = fmt.Errorf("unknown back end %q", options.Backend)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Shaper returns Netem or TAP.
func (s *Site) Shaper() string { return s.options.Shaper }

// Close undoes Open. The site's networks must be closed first.
func (s *Site) Close() error { return s.backend.close() }

// command returns the command that runs a child outside any container. One Go
// thread stands for one core, and spares each wake-up the search for idle work.
func (s *Site) command(as string) *exec.Cmd {
	command := exec.Command(s.options.Program[0], s.arguments(as)...)
	command.Env = append(command.Environ(), oneThread)
	return command
}

const oneThread = "GOMAXPROCS=1"

func (s *Site) arguments(as string) []string {
	return append(slices.Clone(s.options.Program[1:]), as)
}

// output runs a command and returns what it printed, or its stderr.
func output(command *exec.Cmd) (string, error) {
	var stderr strings.Builder
	command.Stderr = &stderr
	printed, err := command.Output()
	if err != nil {
		name := strings.Join(command.Args[:min(2, len(command.Args))], " ")
		return "", fmt.Errorf("%s: %w: %s", name, err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(printed)), nil
}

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
		orphaned := func(object labelled) bool { return object.owner.Dead() }
		removed.Containers, containerErr = removeAll("container", orphaned)
		removed.Images, imageErr = removeAll("image", orphaned)
	}
	removed.Processes, processErr = process.KillMarked(process.Owner.Dead)
	return removed, errors.Join(containerErr, imageErr, processErr)
}
