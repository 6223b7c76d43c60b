package report

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"example.com/tandem/netem/latency"
)

// SaveAll writes the page as report.html, the result as result.json, and one CSV file for each run.
func (p *Page) SaveAll(directory string, result any) error {
	if err := os.MkdirAll(directory, 0o755); err != nil {
		return err
	}
	samplesFile := func(run int) string { return filepath.Join(directory, fmt.Sprintf("samples-%d.csv", run+1)) }
	err := errors.Join(
		WriteFile(filepath.Join(directory, "report.html"), p.WriteHTML),
		WriteJSON(filepath.Join(directory, "result.json"), result))
	for i, run := range p.Runs {
		err = errors.Join(err, latency.Save(samplesFile(i), slices.Values(run)))
	}
	// An earlier result with more runs must not leave samples that could be taken for these.
	for stale := len(p.Runs); os.Remove(samplesFile(stale)) == nil; stale++ {
		continue
	}
	return err
}

// WriteJSON writes a file that holds one indented value.
func WriteJSON(path string, value any) error {
	return WriteFile(path, func(to io.Writer) error {
		encoder := json.NewEncoder(to)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	})
}

// WriteFile writes a file through a buffer.
func WriteFile(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	return errors.Join(write(buffered), buffered.Flush(), file.Close())
}
