package schema

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// baseURL is what the names of files are relative to, so that references reach the loader.
	baseURL = "tandem:///"
	// maxFaults bounds the faults named in one error.
	maxFaults = 3
)

type jsonValidator struct{ schema *jsonschema.Schema }

// urlOf returns the URL of a file, whose name is a URL already or else a relative path.
func urlOf(name string) string {
	if parsed, err := url.Parse(name); err == nil && parsed.IsAbs() {
		return name
	}
	return baseURL + cmp.Or(name, "schema.json")
}

// bundleLoader takes the place of the library's own loader, which reads files.
type bundleLoader []file

func (files bundleLoader) Load(address string) (any, error) {
	for _, f := range files {
		if urlOf(f.name) == address {
			return parseDefinition(f.text)
		}
	}
	return nil, errors.New("a schema cannot refer to another document, unless that is stored with it")
}

func compileJSON(files []file) (validator, error) {
	schema, err := compileWithLoader(files[0], bundleLoader(files))
	if err != nil {
		return nil, err
	}
	return jsonValidator{schema}, nil
}

func compileWithLoader(own file, loader jsonschema.URLLoader) (*jsonschema.Schema, error) {
	document, err := parseDefinition(own.text)
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(loader)
	compiler.UseRegexpEngine(compilePattern)
	if err := compiler.AddResource(urlOf(own.name), document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(urlOf(own.name))
	if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	return schema, nil
}

func (v jsonValidator) validate(payload []byte, _ string) error {
	if err := screenJSON(payload, maxPayloadDepth); errors.Is(err, errBadText) {
		return fmt.Errorf("not JSON: %w", err)
	} else if err != nil {
		return err
	}
	document, err := parseJSON(payload)
	if err != nil {
		return err
	}
	err = v.schema.Validate(document)
	var invalid *jsonschema.ValidationError
	if !errors.As(err, &invalid) {
		return err
	}
	var faults []string
	for _, fault := range firstFaults(nil, invalid) {
		faults = append(faults, fault.Error())
	}
	slices.Sort(faults)
	return errors.New(strings.Join(faults, "; "))
}

// firstFaults keeps the first few leaves of a tree of errors, which name the fields. They are
// chosen by location, since the tree's own order is partly that of a map.
func firstFaults(first []*jsonschema.ValidationError, err *jsonschema.ValidationError) []*jsonschema.ValidationError {
	for _, cause := range err.Causes {
		first = firstFaults(first, cause)
	}
	if len(err.Causes) > 0 {
		return first
	}
	first = append(first, err)
	slices.SortStableFunc(first, func(a, b *jsonschema.ValidationError) int {
		return cmp.Or(slices.Compare(a.InstanceLocation, b.InstanceLocation), cmp.Compare(a.SchemaURL, b.SchemaURL))
	})
	return first[:min(len(first), maxFaults)]
}
