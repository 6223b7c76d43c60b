package schema

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"example.com/tandem/model/queue"
)

const (
	// ownURL is the base of relative references, so that those reach the loader.
	ownURL = "tandem:///schema.json"
	// maxFaults bounds the faults named in one error.
	maxFaults = 3
)

type jsonValidator struct{ schema *jsonschema.Schema }

// noLoader takes the place of the library's own, which reads files.
type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a schema cannot refer to another document")
}

func compileJSON(definition string) (queue.Validator, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(definition))
	if err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(ownURL, document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(ownURL)
	if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	return jsonValidator{schema}, nil
}

func (v jsonValidator) Validate(payload []byte, _ string) error {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(payload))
	if err != nil {
		return fmt.Errorf("not JSON: %w", err)
	}
	err = v.schema.Validate(document)
	var invalid *jsonschema.ValidationError
	if !errors.As(err, &invalid) {
		return err
	}
	faults := appendFaults(nil, invalid)
	slices.Sort(faults)
	return errors.New(strings.Join(faults[:min(len(faults), maxFaults)], "; "))
}

// appendFaults gathers the leaves of a tree of errors, which name the fields.
func appendFaults(faults []string, err *jsonschema.ValidationError) []string {
	if len(err.Causes) == 0 {
		return append(faults, err.Error())
	}
	for _, cause := range err.Causes {
		faults = appendFaults(faults, cause)
	}
	return faults
}
