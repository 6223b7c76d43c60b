package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/ring"
)

func init() { addSubcommand("overlay", newOverlayRunCommand) }

// maxLocalNodes bounds the processes that one run starts.
const maxLocalNodes = 512

type overlayRunOptions struct {
	nodes, messages, tableSize int
	json                       bool
}

func newOverlayRunCommand() *cobra.Command {
	var options overlayRunOptions
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the traffic test on a ring of local processes",
		Long: `Start a broker on loopback and a process for each node, set the ring up, run
the traffic test of "tandem overlay start", and stop them all.`,
		Example:           "  tandem overlay run --nodes 25 --messages 250000",
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(command *cobra.Command, _ []string) error { return runOverlay(command, options) },
	}
	flags := command.Flags()
	flags.Var(countFlag(&options.nodes, 10), "nodes", "how many nodes")
	flags.Var(countFlag(&options.messages, 25_000), "messages", "how many packets each node sends")
	addTableSizeFlag(command, &options.tableSize)
	flags.BoolVar(&options.json, "json", false, "print one JSON object")
	return command
}

func (o overlayRunOptions) check() error {
	switch {
	case o.nodes < 2 || o.nodes > maxLocalNodes:
		return badInputf("--nodes is %d; it must be from 2 to %d", o.nodes, maxLocalNodes)
	case o.tableSize > ring.MaxTableSize:
		return badInputf("--table-size is %d; it must be from 1 to %d", o.tableSize, ring.MaxTableSize)
	}
	return checkOverlayCount(o.messages)
}

func runOverlay(command *cobra.Command, options overlayRunOptions) error {
	if err := options.check(); err != nil {
		return err
	}
	ctx, quiet := command.Context(), slog.New(slog.DiscardHandler)
	registry, err := broker.Start(ctx, broker.Config{Mode: broker.Overlay, Listen: "127.0.0.1:0", Grace: -1, Logger: quiet})
	if err != nil {
		return err
	}
	defer registry.Close(context.WithoutCancel(ctx))
	var nodes localNodes
	defer nodes.stop()
	if err := nodes.start(command, registry.Address(), options.nodes); err != nil {
		return err
	}
	operator, err := client.Connect(ctx, registry.Address(), client.WithLogger(quiet))
	if err != nil {
		return err
	}
	answer, err := operator.SetupRing(ctx, options.tableSize)
	if err == nil {
		err = judgeOverlaySetup(command, answer)
	}
	if err == nil {
		answer, err = runOverlayTest(command, operator, options.messages)
	}
	if err := errors.Join(err, operator.Close(context.WithoutCancel(ctx))); err != nil {
		return err
	}
	traffic := overlayTrafficOf(answer)
	traffic.PeakNodeBytes = nodes.peakBytes()
	traffic.CPUSeconds = nodes.stop().Seconds()
	return reportOverlayTraffic(command, traffic, options.json)
}

// localNodes is the processes of `tandem node` that a run has started.
type localNodes []localNode

type localNode struct {
	*exec.Cmd
	input  io.Closer
	output *bufio.Reader
}

func (nodes *localNodes) start(command *cobra.Command, address string, count int) error {
	progress := newProgress(command)
	defer progress.clear()
	for range count {
		node, err := startLocalNode(command.Context(), address)
		if err != nil {
			return fmt.Errorf("start a node: %w", err)
		}
		*nodes = append(*nodes, node)
	}
	for i, node := range *nodes {
		progress.showf("%d of %d nodes have joined", i, count)
		if err := node.awaitReady(); err != nil {
			return errors.Join(command.Context().Err(), err)
		}
	}
	return nil
}

func startLocalNode(ctx context.Context, address string) (localNode, error) {
	self, err := os.Executable()
	if err != nil {
		return localNode{}, err
	}
	node := localNode{Cmd: exec.CommandContext(ctx, self, "node", "--broker", address, "--"+nodeTiedFlag)}
	// The user's credentials are for some other broker.
	node.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "TANDEM_TOKEN") || strings.HasPrefix(variable, "TANDEM_TLS")
	})
	if node.input, err = node.StdinPipe(); err != nil {
		return node, err
	}
	output, err := node.StderrPipe()
	if err != nil {
		return node, err
	}
	node.output = bufio.NewReader(output)
	return node, node.Start()
}

func (node localNode) awaitReady() error {
	for last := "it said nothing"; ; {
		line, err := node.output.ReadString('\n')
		if err != nil {
			return fmt.Errorf("a node ended before it had joined: %s", last)
		}
		if last = strings.TrimSpace(line); strings.Contains(line, "ready: node") {
			return nil
		}
	}
}

// peakBytes returns the most memory that any node has had resident, or zero on
// a system that does not say.
func (nodes localNodes) peakBytes() (peak int) {
	for _, node := range nodes {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", node.Process.Pid))
		_, rest, _ := strings.Cut(string(text), "VmHWM:")
		var kibibytes int
		if _, err := fmt.Sscan(rest, &kibibytes); err == nil {
			peak = max(peak, kibibytes<<10)
		}
	}
	return peak
}

// stop has the nodes leave, kills any that will not, and returns their CPU time.
func (nodes *localNodes) stop() (cpu time.Duration) {
	running := *nodes
	*nodes = nil
	for _, node := range running {
		node.input.Close()
	}
	killer := time.AfterFunc(2*goodbyeTime, func() {
		for _, node := range running {
			_ = node.Process.Kill() // it may have ended already
		}
	})
	defer killer.Stop()
	for _, node := range running {
		if _ = node.Wait(); node.ProcessState != nil { // the test has judged them
			cpu += node.ProcessState.UserTime() + node.ProcessState.SystemTime()
		}
	}
	return cpu
}
