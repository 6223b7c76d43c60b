//go:build linux

package main_test

import (
	"context"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
)

func output(t *testing.T, variable string, command ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	process := exec.CommandContext(ctx, command[0], command[1:]...)
	process.Env, process.Stderr = append(os.Environ(), variable), t.Output()
	printed, err := process.Output()
	if err != nil {
		t.Fatalf("%v: %v", command, err)
	}
	return string(printed)
}

func TestProgramsInCAndCPlusPlusUseTheLibrary(t *testing.T) {
	for _, compiler := range []string{"cc", "c++"} {
		if _, err := exec.LookPath(compiler); err != nil {
			t.Skipf("the library's test needs %s", compiler)
		}
	}
	// The compilers read in other processes, so this shows go test's cache what the test depends on.
	if err := filepath.Walk(".", func(_ string, _ fs.FileInfo, err error) error { return err }); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	output(t, "CGO_ENABLED=1", "go", "build", "-buildmode=c-shared", "-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-o", filepath.Join(dir, "libtandem.so"), ".")

	for _, program := range []struct{ compiler, standard, source, want string }{
		{"cc", "-std=gnu99", "testdata/contract.c", "the contract holds\n"},
		{"c++", "-std=c++17", "example/prices.cpp", "prices/eur 1.0842\ngbp is at 1.2710\n"},
	} {
		t.Run(program.source, func(t *testing.T) {
			b, err := broker.Start(t.Context(), broker.Config{Listen: "127.0.0.1:0", Grace: -1, Data: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
			if err != nil {
				t.Fatal(err)
			}
			defer b.Close(context.Background())
			binary := filepath.Join(t.TempDir(), "program")
			output(t, "LIBRARY_PATH="+dir, program.compiler, program.standard, "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-pthread", "-I.", program.source, "-ltandem", "-o", binary)
			if got := output(t, "LD_LIBRARY_PATH="+dir, binary, b.Address()); got != program.want {
				t.Errorf("the program printed %q, want %q", got, program.want)
			}
		})
	}
}
