package architecture

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const (
	module     = "example.com/tandem"
	projectDir = "../.."
	badDir     = "testdata/bad"
)

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	for _, finding := range got {
		if !slices.Contains(want, finding) {
			t.Error(finding)
		}
	}
	for _, finding := range want {
		if !slices.Contains(got, finding) {
			t.Errorf("the rule missed this: %s", finding)
		}
	}
}

// within reports whether a slash-separated path is parent or lies below it.
func within(path, parent string) bool {
	return path == parent || strings.HasPrefix(path, parent+"/")
}

// goFiles lists the Go files below dir, whatever their build constraints.
func goFiles(t *testing.T, dir string) (files []string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && (entry.Name() == "testdata" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case filepath.Ext(path) == ".go":
			files = append(files, path)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func load(t *testing.T, dir, pattern string, mode packages.LoadMode) []*packages.Package {
	t.Helper()
	// The loader reads in another process, which go test's cache cannot see.
	// Listing the folders here makes a change to them run the test again.
	goFiles(t, dir)
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: mode | packages.NeedName}, pattern)
	if err != nil || len(loaded) == 0 || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("cannot load %s in %s: %v", pattern, dir, err)
	}
	return loaded
}
