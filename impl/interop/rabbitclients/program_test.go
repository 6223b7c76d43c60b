package rabbitclients

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"example.com/tandem/impl/brokertest"
	"example.com/tandem/impl/waittest"
)

// waitLimit bounds every program. No test depends on its length.
const waitLimit = 3 * time.Minute

// python is Debian's, which alone sees Debian's packages.
const python = "/usr/bin/python3"

func TestMain(m *testing.M) {
	waittest.Overlap()
	brokertest.Main()
	os.Exit(m.Run())
}

// need skips the test unless a command shows that a Debian package is installed. In CI it must be.
func need(t *testing.T, debianPackage string, command ...string) {
	t.Helper()
	err := exec.CommandContext(t.Context(), command[0], command[1:]...).Run()
	switch {
	case err == nil:
	case os.Getenv("CI") == "true":
		t.Fatalf("this test needs %s: %v", debianPackage, err)
	default:
		t.Skipf("this test needs %s: %v", debianPackage, err)
	}
}

// program is a client's process, which is killed when the test ends. Its errors go to the test's log.
type program struct {
	t       *testing.T
	command *exec.Cmd
	input   io.Writer
	output  *bufio.Scanner
}

// start runs a command in testdata, with the broker's address in AMQP_URL.
func start(t *testing.T, address string, command ...string) *program {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	t.Cleanup(cancel)
	c := exec.CommandContext(ctx, command[0], command[1:]...)
	c.Dir, c.Stderr, c.WaitDelay = "testdata", t.Output(), time.Second
	c.Env = append(os.Environ(), "AMQP_URL=amqp://guest:guest@"+address, "PYTHONDONTWRITEBYTECODE=1", "PYTHONUNBUFFERED=1")
	input, err := c.StdinPipe()
	must(t, err)
	output, err := c.StdoutPipe()
	must(t, err)
	must(t, c.Start())
	t.Cleanup(func() { _ = c.Wait() }) // It has been waited for or killed by then.
	return &program{t, c, input, bufio.NewScanner(output)}
}

// await waits until the program prints a line.
func (p *program) await(line string) {
	p.t.Helper()
	for p.output.Scan() {
		if p.output.Text() == line {
			return
		}
	}
	p.t.Fatalf("%v ended without printing %q: %v", p.command.Args, line, p.command.Wait())
}

// proceed gives the program the line that it waits for.
func (p *program) proceed() {
	p.t.Helper()
	_, err := io.WriteString(p.input, "\n")
	must(p.t, err)
}

// finish requires the program to get to its last line, and to end well.
func (p *program) finish() {
	p.t.Helper()
	p.await("done")
	must(p.t, p.command.Wait())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
