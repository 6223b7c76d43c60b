package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const usageStatus = 2

type result struct {
	caught bool
	how    string
}

// report is the part of `tandem check --json` that a hunt reads.
type report struct {
	Verdict string
	Seeds   uint64
	Failure struct {
		Guarantee, Suite string
		Seed             uint64
	}
}

// hunt sweeps with one mutation switched on.
func hunt(program string, m *mutation) (result, error) {
	flags := []string{"--for", duration.String(), "--seed", fmt.Sprint(*seed)}
	if *suites != "" {
		flags = append(flags, "--suite", *suites)
	}
	found, death, err := check(program, m.id(), flags...)
	switch {
	case err != nil:
		return result{}, err
	case death != "":
		return result{true, death}, nil
	case found.Verdict != "fail":
		return result{false, fmt.Sprintf("%s after %d seeds", found.Verdict, found.Seeds)}, nil
	}
	f := found.Failure
	where := []string{"--suite", f.Suite, "--seed", fmt.Sprint(f.Seed)}
	control, _, err := check(program, "", where...)
	if err != nil {
		return result{}, err
	}
	if control.Verdict != "pass" {
		return result{false, "no verdict, since this fails with no mutation too: " + strings.Join(where, " ")}, nil
	}
	return result{true, f.Guarantee + ", by " + strings.Join(where, " ")}, nil
}

// check runs `tandem check`. It returns the report or, if there is none, how the process died.
func check(program, id string, flags ...string) (found report, death string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), *duration+*overtime)
	defer cancel()
	command := exec.CommandContext(ctx, program, append([]string{"check", "--json", "--out", filepath.Dir(program)}, flags...)...)
	command.Env = append(os.Environ(), switchVariable+"="+id)
	stderr := &watcher{command: command}
	command.Stderr = stderr
	output, exit := command.Output()
	switch {
	case json.Unmarshal(output, &found) == nil:
		return found, "", nil
	case ctx.Err() != nil:
		return found, "hang", nil
	case command.ProcessState.ExitCode() == runawayStatus:
		return found, "runaway memory", nil
	case command.ProcessState.ExitCode() == usageStatus && strings.Contains(stderr.text.String(), "invalid argument") && id != "":
		return found, "the command refuses its own flags", nil // The model reads those too.
	}
	for line := range strings.Lines(stderr.text.String()) {
		if strings.HasPrefix(line, "fatal error:") || strings.HasPrefix(line, "panic:") {
			return found, "crash: " + brief(line), nil
		}
	}
	return found, "", fmt.Errorf("tandem check gave no result: %w\n%s", exit, &stderr.text)
}

// watcher keeps the start of a check's stderr. It interrupts the check when that
// begins to shrink a failure, since the verdict is known by then.
type watcher struct {
	command *exec.Cmd
	text    bytes.Buffer
}

func (w *watcher) Write(data []byte) (int, error) {
	const kept = 64 << 10
	if w.text.Len() < kept {
		w.text.Write(data)
	}
	if bytes.Contains(data, []byte("shrinking it")) {
		_ = w.command.Process.Signal(os.Interrupt) // Without the signal, the check only takes longer.
	}
	return len(data), nil
}
