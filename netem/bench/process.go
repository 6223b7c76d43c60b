package bench

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// exitGrace is how long a worker has to exit by itself before it is killed.
const exitGrace = 3 * time.Second

// Process is a running worker.
type Process struct {
	command *exec.Cmd
	orders  io.WriteCloser
	lines   *bufio.Scanner
	stderr  bytes.Buffer
}

// Start runs a command, followed by more arguments, until ctx ends or Stop.
func Start(ctx context.Context, command []string, args ...string) (*Process, error) {
	p := &Process{command: exec.CommandContext(ctx, command[0], slices.Concat(command[1:], args)...)}
	p.command.Stderr = &p.stderr
	orders, inErr := p.command.StdinPipe()
	report, outErr := p.command.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	p.orders, p.lines = orders, bufio.NewScanner(report)
	return p, p.command.Start()
}

// Await reads the next line, which must be word and then the numbers.
func (p *Process) Await(word string, numbers ...any) error {
	if !p.lines.Scan() {
		p.Stop()
		return fmt.Errorf("a worker ended, or ran out of time, before it was %s: %s", word, strings.TrimSpace(p.stderr.String()))
	}
	rest, ok := strings.CutPrefix(p.lines.Text(), word)
	if _, err := fmt.Sscan(rest, numbers...); !ok || err != nil {
		return fmt.Errorf("a worker said %q in place of %s", p.lines.Text(), word)
	}
	return nil
}

// Go tells the worker to start.
func (p *Process) Go() error {
	_, err := io.WriteString(p.orders, "go\n")
	return err
}

// Stop ends the worker and waits for it.
func (p *Process) Stop() {
	_ = p.orders.Close()
	kill := time.AfterFunc(exitGrace, func() { _ = p.command.Process.Kill() })
	defer kill.Stop()
	_ = p.command.Wait() // The worker's report has been read already.
}

// MemoryBytes returns a figure that Linux keeps for a process, such as VmRSS.
func MemoryBytes(pid int, name string) (bytes int, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err == nil {
		_, kibibytes, _ := strings.Cut(string(status), name+":")
		_, err = fmt.Sscan(kibibytes, &bytes)
	}
	return bytes << 10, err
}
