// Package supervise starts the processes that a command needs and makes sure that
// they end with it. It also ends a command's own work when that blocks on a pipe.
package supervise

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

	"example.com/tandem/impl/broker"
	"example.com/tandem/netem/bench"
)

// exitTimeout is how long nodes have to leave the ring before they are killed.
const exitTimeout = 10 * time.Second

// Ring is a broker in overlay mode on loopback, with a process for each node.
type Ring struct {
	Broker *broker.Broker
	nodes  []localNode
}

// StartRing returns once count nodes have joined, and tells progress how many have.
// The nodes are this same program, and are killed if ctx ends.
func StartRing(ctx context.Context, count int, progress func(joined int)) (*Ring, error) {
	running, err := broker.Start(ctx, broker.Config{Mode: broker.Overlay, Listen: "127.0.0.1:0", Grace: -1, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	r := &Ring{Broker: running}
	for range count {
		node, err := startLocalNode(ctx, running.Address())
		if err != nil {
			r.Close()
			return nil, fmt.Errorf("start a node: %w", err)
		}
		r.nodes = append(r.nodes, node)
	}
	for i, node := range r.nodes {
		progress(i)
		if err := node.awaitReady(); err != nil {
			r.Close()
			return nil, errors.Join(ctx.Err(), err)
		}
	}
	return r, nil
}

// Close stops the nodes and then the broker.
func (r *Ring) Close() {
	r.StopNodes()
	_ = r.Broker.Close(context.Background()) // The broker stores nothing that could be lost.
}

// localNode is a process of `tandem node`.
type localNode struct {
	*exec.Cmd
	input  io.Closer
	output *bufio.Reader
}

func startLocalNode(ctx context.Context, address string) (localNode, error) {
	self, err := os.Executable()
	if err != nil {
		return localNode{}, err
	}
	node := localNode{Cmd: exec.CommandContext(ctx, self, "node", "--broker", address, "--"+UntilEndOfInputFlag)}
	// The user's credentials are for some other broker.
	node.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "TANDEM_TOKEN") || strings.HasPrefix(variable, "TANDEM_TLS")
	})
	node.input, err = node.StdinPipe()
	if err != nil {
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
		last = strings.TrimSpace(line)
		if strings.Contains(line, "ready: node") {
			return nil
		}
	}
}

// PeakBytes returns the most memory that any node has had resident, or zero on
// a system that does not say.
func (r *Ring) PeakBytes() (peak int) {
	for _, node := range r.nodes {
		bytes, _ := bench.MemoryBytes(node.Process.Pid, "VmHWM")
		peak = max(peak, bytes)
	}
	return peak
}

// StopNodes asks the nodes to leave, kills any that do not, and returns their CPU time.
func (r *Ring) StopNodes() (cpu time.Duration) {
	running := r.nodes
	r.nodes = nil
	for _, node := range running {
		node.input.Close()
	}
	killer := time.AfterFunc(exitTimeout, func() {
		for _, node := range running {
			_ = node.Process.Kill() // The node may have ended already.
		}
	})
	defer killer.Stop()
	for _, node := range running {
		_ = node.Wait() // The traffic test has already reported any node that failed.
		if node.ProcessState != nil {
			cpu += node.ProcessState.UserTime() + node.ProcessState.SystemTime()
		}
	}
	return cpu
}
