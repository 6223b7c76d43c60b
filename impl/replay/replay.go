// Package replay feeds a recording to a fresh state machine, with no socket,
// clock or disk, and confirms that it gives the outputs that the real one gave.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package replay

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"example.com/tandem/impl/internal/tape"
	"example.com/tandem/model/client"
	"example.com/tandem/model/server"
)

// NewReader returns a reader of a file, which may be anything. If it is a recording that
// kept the latest inputs, the reader gives those in order.
func NewReader(file interface {
	io.Reader
	io.ReaderAt
}) *bufio.Reader {
	if unrolled, isRing := tape.Unroll(file); isRing {
		return bufio.NewReader(unrolled)
	}
	return bufio.NewReader(file)
}

// IsRecording reports whether the reader's next bytes begin a recording.
func IsRecording(r *bufio.Reader) bool {
	head, _ := r.Peek(len(tape.Family))
	return string(head) == tape.Family
}

// Step is one call of the machine.
type Step struct {
	Target, Method string
	Args, Outputs  []any
	// Summary puts an input of an earlier format in words. Such a step has no
	// Outputs, and its Args are only the time and any machine.Event.
	Summary string
}

// Result is how far a replay went.
type Result struct {
	// Of is "broker" or "client".
	Of string
	// Inputs counts the calls made, and Outputs those whose results were compared.
	Inputs, Outputs int
	// Whole says that the recording ran to the end of its process, and did not
	// stop at its size limit or with a crash.
	Whole bool
	// Earlier says that the recording has an earlier format, so its inputs were
	// read but no machine was run.
	Earlier bool
	// Overwritten says that the recording kept only its latest inputs. A machine can be
	// run only from its start, so those too were only read.
	Overwritten bool
	// Difference, if set, says where the machine did not do as it had done.
	Difference string
	// Panic, if set, is how the machine panicked on the last input.
	Panic string
}

type player struct {
	Result
	reader   *bufio.Reader
	decoder  *gob.Decoder
	verifier *tape.Recorder
	targets  map[string]any
	last     Step
	inputs   inputsOnly
}

// Run replays a recording, and shows each step to observe. An error means that
// the file cannot be read.
func Run(ctx context.Context, r *bufio.Reader, observe func(Step)) (Result, error) {
	line, _ := r.ReadSlice('\n')
	p := &player{reader: r, decoder: gob.NewDecoder(r), targets: map[string]any{}}
	step := p.play
	if string(line) == format1Magic {
		p.Earlier, step = true, p.describe
	} else if string(line) == format2Magic {
		p.Earlier = true
	} else if string(line) != tape.Magic {
		return Result{}, fmt.Errorf("it begins with %.40q, and this build reads %q", strings.TrimSpace(string(line)), strings.TrimSpace(tape.Magic))
	}
	p.verifier = &tape.Recorder{Check: func(outputs []any) { p.last.Outputs = outputs }}
	for !p.Whole && p.Difference == "" && p.Panic == "" {
		var entry tape.Entry
		err := errors.Join(ctx.Err(), p.decoder.Decode(&entry))
		if err == nil {
			err = step(entry, observe)
		}
		if cut := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); cut && p.Of != "" {
			break
		} else if cut {
			return p.Result, errors.New("it ends before its first input")
		} else if err != nil {
			return p.Result, fmt.Errorf("after %d inputs: %w", p.Inputs, err)
		}
	}
	return p.Result, nil
}

func (p *player) play(entry tape.Entry, observe func(Step)) error {
	switch runs := !p.Earlier && !p.Overwritten; {
	case entry.Method == tape.End:
		p.Whole = true
	case entry.Method == tape.Cut:
		p.decoder = gob.NewDecoder(p.reader)
	case entry.Method == tape.Continue && p.Of != "":
	case entry.Method == tape.Continue:
		p.Overwritten = true
		return p.standIn(entry.Target)
	case entry.Method == tape.Open:
		return p.decoder.Decode(&p.inputs.opening)
	case entry.Method == tape.New && runs:
		return p.assemble(entry.Target)
	case entry.Method == tape.New:
		return errors.Join(p.standIn(entry.Target), p.decoder.DecodeValue(reflect.Value{}))
	case !runs:
		return p.show(entry, observe)
	case entry.Method == "":
		p.Outputs++
		if tape.Digest(p.last.Outputs) != entry.Digest {
			p.Difference = fmt.Sprintf("input %d, %s, gave other outputs than it did", p.Inputs, p.last.Method)
		}
	default:
		if err := p.call(entry); err != nil {
			return err
		}
		observe(p.last)
	}
	return nil
}

// read decodes the arguments of a call, and returns them with its method.
func (p *player) read(entry tape.Entry) (method reflect.Value, args []reflect.Value, err error) {
	if target, made := p.targets[entry.Target]; made {
		method = reflect.ValueOf(target).MethodByName(entry.Method)
	}
	if !method.IsValid() || entry.Args > method.Type().NumIn() {
		return method, nil, fmt.Errorf("this build has no input called %s %s", entry.Target, entry.Method)
	}
	p.last = Step{Target: entry.Target, Method: entry.Method}
	args = make([]reflect.Value, method.Type().NumIn())
	for i := range args {
		wanted := method.Type().In(i)
		args[i] = reflect.New(wanted).Elem()
		if wanted.Kind() == reflect.Pointer {
			args[i].Set(reflect.New(wanted.Elem()))
		}
		if i < entry.Args {
			if err := p.decoder.DecodeValue(args[i].Addr()); err != nil {
				return method, nil, err
			}
			p.last.Args = append(p.last.Args, args[i].Interface())
		}
	}
	p.Inputs++
	return method, args, nil
}

func (p *player) call(entry tape.Entry) error {
	method, args, err := p.read(entry)
	if err != nil {
		return err
	}
	defer func() {
		if cause := recover(); cause != nil {
			p.Panic = fmt.Sprintf("input %d, %s: %v", p.Inputs, entry.Method, cause)
		}
	}()
	method.Call(args)
	return nil
}

// assemble makes the machine as its driver did.
func (p *player) assemble(target string) error {
	switch target {
	case tape.ClientTarget:
		return build(p, target, p.newClient)
	case tape.ServerTarget:
		return build(p, target, p.newServer)
	}
	return fmt.Errorf("this build cannot replay a machine that has a part called %q", target)
}

// build makes a target from the settings that follow in the recording.
func build[Config any](p *player, target string, from func(Config) (any, error)) (err error) {
	var config Config
	if err := p.decoder.Decode(&config); err != nil {
		return err
	}
	p.targets[target], err = from(config)
	return err
}

func (p *player) newServer(config server.Config) (any, error) {
	s, err := server.New(config)
	p.Of, p.targets[""] = "broker", p.verifier.Wrap(s)
	return s, err
}

func (p *player) newClient(config client.Config) (any, error) {
	c, err := client.New(config)
	p.Of, p.targets[""] = "client", p.verifier.Wrap(c)
	return tape.Client{Client: c, Recorder: p.verifier}, err
}
