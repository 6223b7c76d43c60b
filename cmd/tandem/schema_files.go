package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/tandem/cmd/tandem/internal/localfile"
	"example.com/tandem/impl/schema"
	"example.com/tandem/model/durable"
)

// gatherSchema completes a definition from the files near its own, and names each that it
// takes. A definition from stdin is taken to be in the current directory.
func gatherSchema(s *durable.Schema, path string, include []string, report io.Writer) (err error) {
	source := schema.Source{Type: s.Type, Text: s.Definition}
	if path == "-" {
		path = "stdin"
	}
	for i, name := range append([]string{path}, include...) {
		absolute, err := filepath.Abs(name)
		if err != nil {
			return err
		}
		if i == 0 {
			source.Path = filepath.ToSlash(absolute)
			continue
		}
		if _, err := os.ReadDir(name); err != nil {
			return fmt.Errorf("--include: %w", err)
		}
		source.Include = append(source.Include, filepath.ToSlash(absolute))
	}
	definition, used, err := schema.Gather(source, schemaFiles{})
	if err != nil {
		return err
	}
	for _, name := range used {
		fmt.Fprintf(report, "including %q\n", filepath.FromSlash(name))
	}
	s.Definition = definition
	return nil
}

// schemaFiles implements schema.Files.
type schemaFiles struct{}

func (schemaFiles) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

func (schemaFiles) ReadText(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() { // Opening a pipe could wait for ever.
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	text, err := localfile.ReadText(path, durable.MaxSchemaBytes)
	return string(text), err
}
