// Package schema checks payloads against JSON Schema, Avro and Protocol Buffers
// definitions. A definition must be complete in itself: nothing here reads a
// file or opens a connection.
//
// The package refuses what it can tell to be too costly, and survives its libraries'
// panics. It cannot bound their time or memory, so a broker runs it in a process of its own.
package schema

import (
	"errors"
	"fmt"
	"mime"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
)

const (
	// maxCompiled is how many compiled schemas a Checker keeps.
	maxCompiled = 1024
	// maxCauseBytes bounds a verdict's cause, in which a library may quote a whole payload.
	maxCauseBytes = 700
)

// validator is a compiled schema.
type validator interface {
	// validate returns an error that names the field at fault, or nil.
	validate(payload []byte, contentType string) error
}

// limitError is an input that is refused for what it would cost, and not for being wrong.
type limitError string

func (e limitError) Error() string { return string(e) }

func limitErrorf(format string, args ...any) error { return limitError(fmt.Sprintf(format, args...)) }

// Checker gives verdicts, and keeps the schemas that it has compiled. The zero value is
// ready for use, by one goroutine.
type Checker struct {
	compiled map[machine.Schema]validator
	current  validator
}

// Use compiles a schema if need be. If it is valid, it is the one that Check applies.
func (c *Checker) Use(schema machine.Schema) machine.Verdict {
	return judge(func() (err error) {
		c.current = c.compiled[schema]
		if c.current != nil {
			return nil
		}
		c.current, err = compile(schema)
		if err != nil {
			return err
		}
		if c.compiled == nil || len(c.compiled) >= maxCompiled {
			c.compiled = map[machine.Schema]validator{}
		}
		c.compiled[schema] = c.current
		return nil
	})
}

// Check judges a payload by the schema of the last Use.
func (c *Checker) Check(payload machine.Payload) machine.Verdict {
	return judge(func() error { return c.current.validate(payload.Data, payload.ContentType) })
}

// Answer gives all of a request's verdicts, however long that takes.
func (c *Checker) Answer(request *machine.CheckRequest) (verdicts []machine.Verdict) {
	if compiled := c.Use(request.Schema); compiled.Outcome != machine.Valid || len(request.Payloads) == 0 {
		return []machine.Verdict{compiled}
	}
	for _, payload := range request.Payloads {
		verdicts = append(verdicts, c.Check(payload))
	}
	return verdicts
}

func judge(work func() error) machine.Verdict {
	err := recovering(work)
	if err == nil {
		return machine.Verdict{Outcome: machine.Valid}
	}
	verdict := machine.Verdict{Outcome: machine.Invalid, Cause: err.Error()}
	if errors.As(err, new(limitError)) {
		verdict.Outcome = machine.OverLimit
	}
	if len(verdict.Cause) > maxCauseBytes {
		verdict.Cause = verdict.Cause[:maxCauseBytes/2] + "..." + verdict.Cause[len(verdict.Cause)-maxCauseBytes/2:]
	}
	verdict.Cause = strings.ToValidUTF8(verdict.Cause, "\uFFFD")
	return verdict
}

// recovering turns a panic into a limitError. The same input would cause it again, so it
// must not look like a failure that is worth a retry.
func recovering(work func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case limitError:
			err = cause
		default:
			err = limitErrorf("the schema library cannot handle it: %v", cause)
		}
	}()
	return work()
}

func compile(schema machine.Schema) (validator, error) {
	files := unbundle(schema.Definition)
	switch durable.SchemaType(schema.Type) {
	case durable.JSONSchema:
		return compileJSON(files)
	case durable.Avro:
		return compileAvro(schema.Definition)
	case durable.Protobuf:
		return compileProtobuf(files, schema.Message)
	}
	return nil, fmt.Errorf("unknown schema type %q", schema.Type)
}

// isJSON reports whether a payload is in its language's JSON encoding rather
// than its binary one.
func isJSON(contentType string) bool {
	if contentType == "" {
		return false
	}
	media, _, _ := mime.ParseMediaType(contentType)
	return media == "application/json" || strings.HasSuffix(media, "+json")
}
