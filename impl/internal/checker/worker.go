package checker

import (
	"bufio"
	"context"
	"encoding/gob"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"example.com/tandem/model/machine"
)

const (
	// workerArgument is the only argument of a worker.
	workerArgument = "--tandem-schema-worker"
	// greeting is the line after which a worker's output is its own, and not that of some
	// other package's init function.
	greeting = "tandem-schema-worker\n"
)

// job is what a worker reads. The payloads' bytes follow it as they are, to spare a copy at each end.
type job struct {
	// Schema is nil if it is the same as in the last job.
	Schema   *machine.Schema
	Payloads []payloadHead
	Brief    bool
	Limits   Limits
}

type payloadHead struct {
	Size        int
	ContentType string
}

// answer is what a worker writes.
type answer struct {
	Verdicts []machine.Verdict
	// Last says that the worker ends, since it has work in progress that cannot be interrupted.
	Last bool
}

// worker is the broker's end of a worker process.
type worker struct {
	command *exec.Cmd
	kill    context.CancelFunc
	pipes   []io.Closer
	input   *bufio.Writer
	output  *bufio.Reader
	encoder *gob.Encoder
	// decoder is nil until the greeting has come.
	decoder *gob.Decoder
	schema  *machine.Schema
}

func ownExecutable() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // It stays the same program after an upgrade has replaced the file.
	}
	return os.Executable()
}

func startWorker(lifetime context.Context) (*worker, error) {
	path, err := ownExecutable()
	if err != nil {
		return nil, err
	}
	ctx, kill := context.WithCancel(lifetime)
	w := &worker{command: exec.CommandContext(ctx, path, workerArgument), kill: kill}
	w.command.Args[0] = os.Args[0]
	if err := w.start(); err != nil {
		kill()
		return nil, err
	}
	return w, nil
}

func (w *worker) start() error {
	jobs, input, err := os.Pipe()
	if err != nil {
		return err
	}
	defer jobs.Close()
	output, answers, err := os.Pipe()
	if err == nil {
		defer answers.Close()
		w.command.Stdin, w.command.Stdout = jobs, answers
		err = w.command.Start()
	}
	w.pipes = []io.Closer{input, output}
	if err != nil {
		w.closePipes()
		return err
	}
	w.input, w.output = bufio.NewWriterSize(input, 64<<10), bufio.NewReader(output)
	w.encoder = gob.NewEncoder(w.input)
	return nil
}

func (w *worker) closePipes() {
	for _, pipe := range w.pipes {
		_ = pipe.Close() // Nothing in them is still wanted.
	}
}

// ask leaves the worker of no further use if it returns an error.
func (w *worker) ask(request *machine.CheckRequest, limits Limits) (result answer, err error) {
	next, size := job{Brief: request.Brief, Limits: limits}, 0
	if w.schema == nil || *w.schema != request.Schema {
		w.schema = new(request.Schema)
		next.Schema = w.schema
	}
	for _, payload := range request.Payloads {
		next.Payloads, size = append(next.Payloads, payloadHead{len(payload.Data), payload.ContentType}), size+len(payload.Data)
	}
	timer := time.AfterFunc(patience+patienceFactor*(limits.forCompilation().Time+limits.forPayload(size).Time), w.kill)
	defer timer.Stop()
	if err := w.awaitGreeting(); err != nil {
		return result, err
	}
	if err := w.encoder.Encode(next); err != nil {
		return result, err
	}
	for _, payload := range request.Payloads {
		_, _ = w.input.Write(payload.Data) // Flush reports the error.
	}
	if err := w.input.Flush(); err != nil {
		return result, err
	}
	err = w.decoder.Decode(&result)
	return result, err
}

func (w *worker) awaitGreeting() error {
	for w.decoder == nil {
		line, err := w.output.ReadString('\n')
		if err != nil {
			return err
		}
		if strings.HasSuffix(line, greeting) {
			w.decoder = gob.NewDecoder(w.output)
		}
	}
	return nil
}

// stop kills the process, and returns how it ended.
func (w *worker) stop() string {
	w.kill()
	_ = w.command.Wait() // The state says the same.
	w.closePipes()
	return w.command.ProcessState.String()
}
