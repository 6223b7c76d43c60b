package network

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strings"
	"time"
)

//go:embed topology.py
var mininetSource string

// scriptTimeout is how long the script gets to stop its hosts.
const scriptTimeout = 30 * time.Second

// mininetBackend has Mininet make the hosts, the cables and the bridge.
type mininetBackend struct {
	python     string
	containers bool // the package is Containernet
}

func openMininet(ctx context.Context) (backend, error) {
	const remedy = "run `apt install mininet bridge-utils`, or use --backend netns"
	for _, program := range []string{"mnexec", "brctl", "ifconfig"} {
		if _, err := exec.LookPath(program); err != nil {
			return nil, fmt.Errorf("the mininet back end needs the program %s; %s", program, remedy)
		}
	}
	const probe = "import mininet.net; print(hasattr(mininet.net, 'Containernet'))"
	// A Python of the user's own often comes first, and lacks Debian's packages.
	for _, python := range []string{"python3", "/usr/bin/python3"} {
		if printed, err := output(exec.CommandContext(ctx, python, "-I", "-c", probe)); err == nil {
			return mininetBackend{python, printed == "True"}, nil
		}
	}
	return nil, errors.Join(context.Cause(ctx), errors.New("python3 cannot import mininet; "+remedy))
}

func (mininetBackend) close() error { return nil }

func (m mininetBackend) start(ctx context.Context, n *Network) (err error) {
	if m.containers {
		n.undo = append(n.undo, n.removeContainers) // They would outlive a script that is killed.
	}
	n.mininet, err = startScript(m.python, n)
	if err != nil {
		return err
	}
	n.undo = append(n.undo, n.mininet.stop)
	defer context.AfterFunc(ctx, func() { _ = n.mininet.answers.Close() })()
	var made []struct {
		Process   int
		Container string
	}
	err = errors.Join(json.NewEncoder(n.mininet.orders).Encode(n.mininetPlan()), json.NewDecoder(n.mininet.answers).Decode(&made))
	if err != nil || len(made) != len(n.Hosts) {
		return errors.New("the network could not be built with Mininet; its own message is above")
	}
	for i, host := range n.Hosts {
		host.space, err = namespaceOf(made[i].Process)
		if err != nil {
			return err
		}
		host.container = made[i].Container
		if err := n.spawnHost(host); err != nil {
			return err
		}
	}
	return n.awaitHosts()
}

func (n *Network) mininetPlan() map[string]any {
	var hosts []map[string]string
	for _, host := range n.Hosts {
		hosts = append(hosts, map[string]string{
			"name": host.Name, "port": host.port(), "address": fmt.Sprintf("%s/%d", host.Address, prefixBits),
		})
	}
	return map[string]any{
		"hosts": hosts, "bridge": bridgeName, "interface": hostInterface,
		"image": n.site.options.Image, "program": n.site.options.Program[0], "programInImage": programInImage,
		"prefix": n.containerPrefix(), "labels": map[string]string{ownerLabel: string(n.owner)},
	}
}

// Prompt hands the terminal to Mininet's prompt until the user leaves it. Each
// host's shell first gets the given variables, written as NAME=VALUE.
func (n *Network) Prompt(ctx context.Context, variables []string) error {
	if n.mininet == nil {
		return errors.New("only the mininet back end has a prompt")
	}
	greeting := "export"
	for _, variable := range variables {
		greeting += " '" + strings.ReplaceAll(variable, "'", `'\''`) + "'"
	}
	greeting += `; PATH="$PATH":` + path.Dir(programInImage)
	if err := json.NewEncoder(n.mininet.orders).Encode(greeting); err != nil {
		return err
	}
	select {
	case <-n.mininet.exited:
		return n.mininet.failure
	case <-ctx.Done():
		return errors.Join(context.Cause(ctx), n.mininet.command.Process.Kill())
	}
}

// mininetScript is the running script. It shares the lab's terminal.
type mininetScript struct {
	command *exec.Cmd
	orders  *os.File
	answers *os.File
	exited  chan struct{}
	failure error // set once it has exited
}

func startScript(python string, n *Network) (*mininetScript, error) {
	scriptOrders, orders, ordersErr := os.Pipe()
	answers, scriptAnswers, answersErr := os.Pipe()
	defer func() { _, _ = scriptOrders.Close(), scriptAnswers.Close() }()
	command := exec.Command(python, "-I", "-c", mininetSource)
	command.Env = append(command.Environ(), n.owner.Environment())
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stderr, os.Stderr
	command.ExtraFiles = []*os.File{scriptOrders, scriptAnswers}
	err := errors.Join(ordersErr, answersErr)
	if err == nil {
		err = n.switchSpace.enter(command.Start)
	}
	if err != nil {
		_, _ = orders.Close(), answers.Close()
		return nil, fmt.Errorf("start Mininet: %w", err)
	}
	script := &mininetScript{command: command, orders: orders, answers: answers, exited: make(chan struct{})}
	go func() {
		script.failure = command.Wait()
		close(script.exited)
	}()
	return script, nil
}

func (s *mininetScript) stop() error {
	_, _ = s.orders.Close(), s.answers.Close()
	select {
	case <-s.exited:
		return nil
	case <-time.After(scriptTimeout):
		return s.command.Process.Kill()
	}
}
