//go:build compat

package compat

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var sourcesDir = flag.String("sources", "",
	"keep the releases' sources in this absolute `directory`, so that Go's cache spares later runs their compilation")

// projectDir is the root of the working tree.
const projectDir = "../.."

// A build is the binaries made from one tree.
type build struct {
	name string
	// tandem is the path of the command, and program that of testdata/program.
	tandem, program string
}

var (
	current  *build
	releases []*build
)

func TestMain(m *testing.M) {
	flag.Parse()
	dir, err := os.MkdirTemp("", "tandem-compat-")
	if err == nil {
		err = buildAll(dir)
	}
	status := 1
	if err == nil {
		status = m.Run()
	}
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

// buildAll sets releases and current, with their binaries in dir.
func buildAll(dir string) error {
	commits, err := releasedCommits()
	if err != nil {
		return err
	}
	if *sourcesDir == "" {
		*sourcesDir = dir
	}
	for _, commit := range commits {
		tree := filepath.Join(*sourcesDir, commit)
		if err := extract(commit, tree); err != nil {
			return err
		}
		release, err := compile(fmt.Sprintf("%.7s", commit), tree, dir)
		if err != nil {
			return err
		}
		releases = append(releases, release)
	}
	current, err = compile("current", projectDir, dir)
	return err
}

func releasedCommits() (commits []string, err error) {
	text, err := os.ReadFile("releases.txt")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		commits = append(commits, strings.Fields(line)...)
	}
	if len(commits) == 0 {
		return nil, errors.New("releases.txt lists no commit")
	}
	return commits, nil
}

// extract writes a commit's files to the directory tree, unless that exists.
// The directory appears only once it is whole.
func extract(commit, tree string) error {
	if _, err := os.Stat(tree); err == nil {
		return nil
	}
	if err := runTool(projectDir, "git", "cat-file", "-e", commit+"^{commit}"); err != nil {
		return fmt.Errorf("the release %s is not in this checkout's history; "+
			"use a full clone, or run \"git fetch --unshallow\" in a shallow one: %w", commit, err)
	}
	if err := os.MkdirAll(filepath.Dir(tree), 0o755); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(tree), "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	archive := filepath.Join(partial, "source.tar")
	if err := runTool(projectDir, "git", "archive", "--prefix", "source/", "--output", archive, commit); err != nil {
		return err
	}
	if err := runTool(partial, "tar", "-xf", archive); err != nil {
		return err
	}
	return os.Rename(filepath.Join(partial, "source"), tree)
}

// compile builds the command and testdata/program against the module in tree.
func compile(name, tree, dir string) (*build, error) {
	program, err := filepath.Abs("testdata/program/main.go")
	if err != nil {
		return nil, err
	}
	b := &build{name: name, tandem: filepath.Join(dir, "tandem-"+name), program: filepath.Join(dir, "program-"+name)}
	if err := runTool(tree, "go", "build", "-buildvcs=false", "-o", b.tandem, "./cmd/tandem"); err != nil {
		return nil, err
	}
	return b, runTool(tree, "go", "build", "-buildvcs=false", "-o", b.program, program)
}

func runTool(dir, name string, args ...string) error {
	command := exec.Command(name, args...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s, in %s: %w\n%s", command, dir, err, output)
	}
	return nil
}

// eachMode runs check for every release in every mode, in parallel.
func eachMode(t *testing.T, check func(t *testing.T, release *build, mode string)) {
	t.Parallel()
	for _, release := range releases {
		for _, mode := range []string{"routing", "direct", "overlay"} {
			t.Run(release.name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				check(t, release, mode)
			})
		}
	}
}

// A pairing is a mode, the build of a broker, and the other build.
type pairing struct {
	mode          string
	broker, other *build
}

// eachPairing is eachMode with first the current build as the broker, and then
// the release.
func eachPairing(t *testing.T, check func(t *testing.T, p pairing)) {
	eachMode(t, func(t *testing.T, release *build, mode string) {
		for _, p := range []pairing{{mode, current, release}, {mode, release, current}} {
			t.Run("broker="+p.broker.name, func(t *testing.T) {
				t.Parallel()
				check(t, p)
			})
		}
	})
}
