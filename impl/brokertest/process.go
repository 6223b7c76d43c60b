package brokertest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/porttest"
	"example.com/tandem/model/queue/ledger"
)

// askInterval is the time between questions to a cluster that has no leader yet.
const askInterval = 50 * time.Millisecond

// configVariable makes a test binary run a broker in place of its tests.
const configVariable = "TANDEM_BROKERTEST_CONFIG"

// Main must be called first in the TestMain of a package that uses Process. It does not return in a child.
func Main() {
	text := os.Getenv(configVariable)
	if text == "" {
		return
	}
	var config broker.Config
	err := json.Unmarshal([]byte(text), &config)
	if err == nil {
		_, err = broker.Start(context.Background(), config)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin) // It ends when the parent does, however that goes.
	os.Exit(0)
}

// Process is a broker in a child process, with a data directory. It has every gateway, and keeps its
// addresses, which are host:port, when it is started again.
type Process struct {
	Native, HTTP, MQTT, AMQP, STOMP, WebSocket, PubSub string
	// Config is for the next Start. It must survive JSON, so it can have no TLS and no Logger.
	Config broker.Config

	t       testing.TB
	command *exec.Cmd
}

func newProcess(t testing.TB, config broker.Config) *Process {
	p := &Process{t: t}
	for _, address := range [...]*string{&p.Native, &p.HTTP, &p.MQTT, &p.AMQP, &p.STOMP, &p.WebSocket, &p.PubSub} {
		*address = porttest.Reserve(t)
	}
	g := &config.Gateways
	g.MQTT, g.AMQP, g.STOMP, g.WebSocket, g.PubSub = []string{p.MQTT}, []string{p.AMQP}, []string{p.STOMP}, []string{p.WebSocket}, []string{p.PubSub}
	config.Listen, config.HTTP, config.Data = p.Native, p.HTTP, t.TempDir()
	p.Config = config
	t.Cleanup(p.Kill)
	return p
}

// StartProcess runs a broker until the test ends.
func StartProcess(t testing.TB, config broker.Config) *Process {
	t.Helper()
	p := newProcess(t, config)
	p.Start()
	return p
}

// Start runs a broker that has been killed, and returns once it is ready.
func (p *Process) Start() {
	p.t.Helper()
	config, err := json.Marshal(p.Config) //nolint:staticcheck // A configuration with TLS fails here, as it should.
	if err != nil {
		p.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, os.Args[0])
	command.Env, command.Stderr = append(os.Environ(), configVariable+"="+string(config)), p.t.Output()
	_, stdinErr := command.StdinPipe()
	stdout, stdoutErr := command.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr, command.Start()); err != nil {
		p.t.Fatal(err)
	}
	p.command = command
	p.t.Cleanup(p.Kill)
	defer time.AfterFunc(patience, cancel).Stop()
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		p.t.Fatalf("the broker did not start: %v", err)
	}
	if p.Config.Cluster != nil {
		p.Config.Cluster.Bootstrap = false
	}
}

// Kill ends the broker as kill -9 does, unless it has ended.
func (p *Process) Kill() {
	if p.command != nil {
		_ = p.command.Process.Kill()
		_ = p.command.Wait() // The error is that it was killed.
		p.command = nil
	}
}

// Cluster is three members.
type Cluster []*Process

// StartCluster runs a cluster until the test ends, and returns once it has a leader.
func StartCluster(t testing.TB, config broker.Config) Cluster {
	t.Helper()
	members, c := map[string]string{}, Cluster{}
	for _, name := range [...]string{"a", "b", "c"} {
		p := newProcess(t, config)
		// A busy machine must not be taken for a leader that has failed.
		p.Config.Cluster = &broker.Cluster{Name: name, Members: members, Bootstrap: true, ElectionTimeout: 1500 * time.Millisecond}
		members[name], c = p.Native, append(c, p)
	}
	for _, p := range c {
		p.Start()
	}
	c.Leader()
	return c
}

// Leader waits until a member that is running leads, in the format that gateways need, and returns it.
func (c Cluster) Leader() *Process {
	t := c[0].t
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for ctx.Err() == nil {
		for _, p := range c {
			if p.command != nil && p.leads(ctx) {
				return p
			}
		}
		time.Sleep(askInterval)
	}
	t.Fatal("the cluster has no leader")
	return nil
}

// leads logs in, if there are users, as the first. That user must administer everything.
func (p *Process) leads(ctx context.Context) bool {
	var options []client.Option
	if rules := p.Config.Access; rules != nil && len(rules.Users) > 0 {
		options = append(options, client.WithToken(rules.Users[0].Tokens[0]))
	}
	info, err := client.ClusterStatus(ctx, p.Native, options...)
	name := p.Config.Cluster.Name
	return err == nil && info.From == name && info.Leader == name && info.Format >= ledger.QuotaFormat
}

// Follower waits for a leader, and returns another member that is running.
func (c Cluster) Follower() *Process {
	leader := c.Leader()
	return c[slices.IndexFunc(c, func(p *Process) bool { return p != leader && p.command != nil })]
}
