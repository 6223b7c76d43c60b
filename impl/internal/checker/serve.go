package checker

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"syscall"
	"time"

	"example.com/tandem/impl/schema"
	"example.com/tandem/model/machine"
)

const (
	// watchInterval is how often a check in progress is compared with its limits.
	watchInterval = 5 * time.Millisecond
	// keptBytes is the memory that a worker may keep between jobs, compiled schemas included.
	keptBytes = 64 << 20
)

func init() {
	if len(os.Args) != 2 || os.Args[1] != workerArgument {
		return
	}
	// A signal to the whole process group must leave the broker its workers while it shuts
	// down. A worker ends when its input does.
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	runtime.GOMAXPROCS(1)
	output := os.Stdout
	os.Stdout = os.Stderr
	go func() { // The goroutine that runs init is tied to its thread, which makes it slow to wake.
		serve(bufio.NewReaderSize(os.Stdin, 64<<10), output)
		os.Exit(0)
	}()
	select {}
}

// server is a worker process's own state.
type server struct {
	checker schema.Checker
	schema  machine.Schema
	// compiled is the verdict on the schema, or zero if the checker is not using it yet.
	compiled machine.Verdict
	watchdog *time.Timer

	mutex    sync.Mutex // guards the rest, against the watchdog
	encoder  *gob.Encoder
	verdicts []machine.Verdict
	// step is nil between steps, and watching says that the watchdog's timer is set.
	step     *step
	watching bool
}

// step is the check or the compilation in progress.
type step struct {
	limits Limits
	brief  bool
	// began is the process's processor time at the start, and memory is what it held before the job.
	began  time.Duration
	memory int
}

// serve answers jobs until its input or its output fails.
func serve(input *bufio.Reader, output io.Writer) {
	s, decoder := &server{encoder: gob.NewEncoder(output)}, gob.NewDecoder(input)
	s.watchdog = time.AfterFunc(time.Hour, s.watch)
	_, err := io.WriteString(output, greeting)
	for err == nil {
		var next job
		err = decoder.Decode(&next)
		payloads := make([]machine.Payload, len(next.Payloads))
		for i := 0; i < len(payloads) && err == nil; i++ {
			payloads[i] = machine.Payload{Data: make([]byte, next.Payloads[i].Size), ContentType: next.Payloads[i].ContentType}
			_, err = io.ReadFull(input, payloads[i].Data)
		}
		if err == nil {
			s.work(&next, payloads)
			err = s.reply()
			s.shrink()
		}
	}
}

func (s *server) work(j *job, payloads []machine.Payload) {
	memory := memoryInUse()
	if j.Schema != nil {
		s.schema, s.compiled = *j.Schema, machine.Verdict{}
	}
	if s.compiled.Outcome == 0 {
		// A schema that is stored is worth compiling in the brief lane, however long that takes.
		s.begin(&step{limits: j.Limits.forCompilation(), brief: j.Brief && len(payloads) == 0, memory: memory})
		s.compiled = s.checker.Use(s.schema)
	}
	if len(payloads) == 0 || s.compiled.Outcome != machine.Valid {
		s.finish(s.compiled)
		return
	}
	began := time.Now()
	for i := 0; i == 0 || i < len(payloads) && time.Since(began) < turnTime; i++ {
		s.begin(&step{limits: j.Limits.forPayload(len(payloads[i].Data)), brief: j.Brief, memory: memory})
		s.finish(s.checker.Check(payloads[i]))
	}
}

func (s *server) begin(next *step) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	next.began, s.step = processorTime(), next
	if !s.watching {
		s.watching = true
		s.watchdog.Reset(watchInterval)
	}
}

func (s *server) finish(verdict machine.Verdict) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.verdicts, s.step = append(s.verdicts, verdict), nil
}

func (s *server) reply() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	verdicts := s.verdicts
	s.verdicts = nil
	return s.encoder.Encode(answer{Verdicts: verdicts})
}

// watch ends the process if the step in progress is over a limit, with that as its verdict.
func (s *server) watch() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.step == nil {
		s.watching = false
		return
	}
	s.watchdog.Reset(watchInterval)
	if verdict, over := s.step.overLimit(); over {
		_ = s.encoder.Encode(answer{Verdicts: append(s.verdicts, verdict), Last: true}) // The broker notices the exit.
		os.Exit(0)
	}
}

func (s *step) overLimit() (verdict machine.Verdict, over bool) {
	// The collector must work harder near the limit, so that garbage does not count toward it.
	debug.SetMemoryLimit(int64(s.memory + s.limits.Memory/4*3))
	switch used := processorTime() - s.began; {
	case memoryInUse()-s.memory > s.limits.Memory:
		return machine.Verdict{Outcome: machine.OverLimit, Cause: fmt.Sprintf("it takes more than the limit of %.4g MiB of memory", float64(s.limits.Memory)/(1<<20))}, true
	case used > s.limits.Time:
		return machine.Verdict{Outcome: machine.OverLimit, Cause: fmt.Sprintf("it takes more than the limit of %v of processor time", s.limits.Time.Round(time.Millisecond))}, true
	default:
		return machine.Verdict{Outcome: machine.Deferred}, s.brief && used > briefTime
	}
}

// shrink gives back what a job has left behind and, if that is not enough, the compiled schemas.
func (s *server) shrink() {
	if memoryInUse() <= keptBytes {
		return
	}
	debug.FreeOSMemory()
	if memoryInUse() > keptBytes {
		s.checker, s.compiled = schema.Checker{}, machine.Verdict{}
		debug.FreeOSMemory()
	}
}

// memoryInUse returns the bytes that the process holds of the system's, stacks included.
func memoryInUse() int {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}
