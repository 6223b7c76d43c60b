package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// maxStderrBytes is how much of the end of a child's standard error is kept.
	maxStderrBytes = 4096
	// exitTimeout is how long a child has to exit once its pipes have closed.
	exitTimeout = 2 * time.Second
)

// Child is a running process and the channel to it.
type Child struct {
	name    string
	command *exec.Cmd
	channel *Channel
	input   io.Closer
	output  io.Closer
	stderr  tail
	exited  chan struct{}
}

// Start runs the command as a child of the given owner. The name is for errors.
func Start(name string, owner Owner, command *exec.Cmd) (*Child, error) {
	c := &Child{name: name, command: command, exited: make(chan struct{})}
	command.Env = append(command.Environ(), owner.Environment())
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	// Ctrl-C is for the lab alone, which then ends its children in good order.
	command.SysProcAttr.Setpgid = true
	command.Stderr = &c.stderr
	command.WaitDelay = exitTimeout
	// Wait would close a pipe from StdoutPipe, perhaps with answers still in it.
	output, childOutput, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	defer func() { _ = childOutput.Close() }()
	command.Stdout = childOutput
	input, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", name, err), output.Close())
	}
	c.channel, c.input, c.output = NewChannel(output, input), input, output
	go func() {
		_ = command.Wait() // explain reads the result from ProcessState
		close(c.exited)
	}()
	return c, nil
}

// ID returns the child's process ID.
func (c *Child) ID() int { return c.command.Process.Pid }

// Send writes a value to the child.
func (c *Child) Send(value any) error { return c.explain(c.channel.Send(value)) }

// Receive waits for a value from the child.
func (c *Child) Receive(value any) error { return c.explain(c.channel.Receive(value)) }

// Ask sends a value to the child and waits for its answer.
func (c *Child) Ask(question, answer any) error { return c.explain(c.channel.Ask(question, answer)) }

// EndInput tells the child to finish.
func (c *Child) EndInput() { _ = c.input.Close() }

// Kill ends the child, which fails any Send or Receive. It does not wait, and
// may be called at any time and more than once.
func (c *Child) Kill() {
	_ = c.command.Process.Kill() // Kill fails only if the child has exited.
	_ = c.input.Close()
	_ = c.output.Close()
}

// Wait returns once the child has exited.
func (c *Child) Wait() { <-c.exited }

// explain replaces a broken pipe by its cause.
func (c *Child) explain(err error) error {
	if err == nil {
		return nil
	}
	select {
	case <-c.exited:
		err = errors.New(c.command.ProcessState.String())
	case <-time.After(exitTimeout):
	}
	if stderr := c.stderr.String(); stderr != "" {
		return fmt.Errorf("%s failed (%w): %s", c.name, err, stderr)
	}
	return fmt.Errorf("%s failed: %w", c.name, err)
}

// tail keeps the last maxStderrBytes bytes written to it.
type tail struct {
	mutex sync.Mutex
	bytes []byte
}

func (t *tail) Write(bytes []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.bytes = append(t.bytes, bytes...)
	t.bytes = t.bytes[max(0, len(t.bytes)-maxStderrBytes):]
	return len(bytes), nil
}

func (t *tail) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return strings.TrimSpace(string(t.bytes))
}
