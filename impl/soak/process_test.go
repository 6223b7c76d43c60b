//go:build unix

package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
)

// waitLimit bounds every wait.
const waitLimit = 2 * time.Minute

type verb uint8

const (
	serve   verb = iota // start the broker
	join                // connect and subscribe
	publish             // start publishing and visiting
	measure             // report memory
	stop                // stop publishing, and report what was sent
	settle              // wait until every subscriber has accounted for it
)

// order is what the test tells a child, and reply what the child says when done.
type order struct {
	Do              verb
	Mode            broker.Mode
	Address         string
	Worker, Clients int
	Sent            map[string]uint64
}

type reply struct {
	Failures []string
	Address  string
	Sent     map[string]uint64
	Visits   int
	memory
	account
}

type memory struct {
	HeapBytes  uint64
	Goroutines int
}

type account struct{ Expected, Delivered, Lost uint64 }

const roleVariable = "TANDEM_SOAK_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "broker":
		obey(new(server).perform)
	case "worker":
		obey(new(worker).perform)
	default:
		m.Run()
	}
}

// obey ends with its input, and so with the test.
func obey(perform func(order) reply) {
	input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var o order
		if input.Decode(&o) != nil || output.Encode(perform(o)) != nil {
			return
		}
	}
}

func liveMemory() memory {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools of read buffers.
	runtime.ReadMemStats(&stats)
	return memory{stats.HeapAlloc, runtime.NumGoroutine()}
}

type server struct{ *broker.Broker }

func (s *server) perform(o order) (r reply) {
	var err error
	if o.Do == measure {
		_, err = s.Status(context.Background(), 1)
		r.memory = liveMemory()
	} else {
		s.Broker, err = broker.Start(context.Background(), broker.Config{
			Listen: "127.0.0.1:0", Mode: o.Mode, Grace: -1, Heartbeat: heartbeat, Logger: slog.New(slog.DiscardHandler),
		})
		if err == nil {
			r.Address = s.Address()
		}
	}
	if err != nil {
		r.Failures = []string{err.Error()}
	}
	return r
}

type child struct {
	t       *testing.T
	command *exec.Cmd
	orders  *json.Encoder
	replies *json.Decoder
}

func start(t *testing.T, role string) *child {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	binary, err := os.Executable()
	must(err)
	command := exec.CommandContext(t.Context(), binary)
	command.Env, command.Stderr = append(os.Environ(), fmt.Sprintf("%s=%s", roleVariable, role)), os.Stderr
	input, err := command.StdinPipe()
	must(err)
	output, err := command.StdoutPipe()
	must(err)
	must(command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // The context's end has killed it.
	return &child{t, command, json.NewEncoder(input), json.NewDecoder(output)}
}

func (c *child) call(o order) (r reply) {
	err := c.orders.Encode(o)
	if err == nil {
		err = c.replies.Decode(&r)
	}
	if err != nil {
		c.t.Errorf("a child process has died: %v", err)
	}
	for _, failure := range r.Failures {
		c.t.Error(failure)
	}
	return r
}

func (c *child) signal(signal os.Signal) {
	if err := c.command.Process.Signal(signal); err != nil {
		c.t.Fatal(err)
	}
}

func callAll(children []*child, o order) []reply {
	replies := make([]reply, len(children))
	var calls sync.WaitGroup
	for i, c := range children {
		own := o
		own.Worker = i
		calls.Go(func() { replies[i] = c.call(own) })
	}
	calls.Wait()
	return replies
}
