// Package needs lets the lab's tests say what they need of the machine. A test
// that lacks it is skipped, except under CI, where it fails.
package needs

import (
	"os"
	"os/exec"
	"testing"
)

// Root needs the privilege to make namespaces.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "root")
	}
	Command(t, "the privilege to make network namespaces", "unshare", "--net", "true")
}

// Backend needs what the named back end of the lab needs.
func Backend(t testing.TB, name string) {
	t.Helper()
	Root(t)
	switch name {
	case "docker":
		Command(t, "a running Docker", "docker", "version")
	case "mininet":
		Command(t, "the package mininet", "mn", "--version")
		Command(t, "the package bridge-utils", "brctl", "--version")
	}
}

// Command needs a command to succeed.
func Command(t testing.TB, what, program string, arguments ...string) {
	t.Helper()
	if exec.CommandContext(t.Context(), program, arguments...).Run() != nil {
		Missing(t, what)
	}
}

// Missing ends a test for want of something.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal("needs " + what)
	}
	t.Skip("needs " + what)
}
