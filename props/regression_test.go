package props

import (
	"os"
	"path/filepath"
	"testing"

	"example.com/tandem/props/suite"
)

// Each file in testdata once broke a guarantee.
func TestKeptFailuresStayFixed(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.json")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d failure files: %v", len(paths), err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			if err := replay(path); err != nil {
				t.Errorf("%v\nTo see it: go run ./cmd/tandem replay props/%s", err, path)
			}
		})
	}
}

func replay(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	failure, err := suite.DecodeFailure(data)
	if err != nil {
		return err
	}
	s, err := suite.Find(failure.Suite)
	if err != nil {
		return err
	}
	outcome, err := s.Replay(failure, nil)
	if outcome.Violation != nil {
		return outcome.Violation
	}
	return err
}
