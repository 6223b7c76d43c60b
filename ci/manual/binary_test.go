package manual

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// binaryDir holds the one binary that all the tests share.
var binaryDir string

func TestMain(m *testing.M) {
	var err error
	binaryDir, err = os.MkdirTemp("", "tandem-manual")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	_ = os.RemoveAll(binaryDir) // A leftover in the temporary folder is no reason to fail.
	os.Exit(status)
}

var build = sync.OnceValues(func() ([]byte, error) {
	// Go's cache of test results knows only of the files that the test itself looks at.
	if _, err := os.ReadDir(filepath.Join(projectDir, "cmd/tandem")); err != nil {
		return nil, err
	}
	return exec.CommandContext(context.Background(), "go", "build", "-C", projectDir, "-o", binaryDir, "./cmd/tandem").CombinedOutput()
})

// binary builds the command when it is first needed, and returns its path.
func binary(t *testing.T) string {
	t.Helper()
	if output, err := build(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(binaryDir, "tandem")
}

// newcomersEnvironment has none of the settings, and no calibration, of whoever runs the tests.
func newcomersEnvironment(t *testing.T) []string {
	t.Helper()
	home := t.TempDir()
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "TANDEM_") })
	return append(inherited, "HOME="+home, "XDG_CONFIG_HOME="+home)
}
