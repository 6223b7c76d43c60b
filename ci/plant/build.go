package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// build compiles tandem with some files replaced, in a new folder under scratch. It returns the
// program's path. The checkout itself is never changed.
func build(scratch string, texts map[string]string) (string, error) {
	folder, err := os.MkdirTemp(scratch, "build")
	if err != nil {
		return "", err
	}
	replace := map[string]string{}
	for path, text := range texts {
		replace[path] = filepath.Join(folder, fmt.Sprintf("%d.go", len(replace)))
		if err := os.WriteFile(replace[path], []byte(text), 0o666); err != nil {
			return "", err
		}
	}
	data, _ := json.Marshal(map[string]any{"Replace": replace}) // Strings always encode.
	overlay, program := filepath.Join(folder, "overlay.json"), filepath.Join(folder, "tandem.exe")
	if err := os.WriteFile(overlay, data, 0o666); err != nil {
		return "", err
	}
	compile := exec.Command("go", "build", "-overlay", overlay, "-ldflags=-s", "-o", program, "./cmd/tandem")
	compile.Env = append(os.Environ(), "GOGC=400") // Memory for time.
	if output, err := compile.CombinedOutput(); err != nil {
		return "", fmt.Errorf("it does not build: %w\n%s", err, output)
	}
	return program, nil
}

// builder gives each bug a program that has it.
type builder struct {
	root, scratch string
	// shared is the program for the bugs in merged.
	shared string
	merged map[*bug]bool
}

func newBuilder(root, scratch string, bugs []*bug) (_ *builder, err error) {
	b, m := &builder{root: root, scratch: scratch, merged: map[*bug]bool{}}, newMerger(root)
	for _, each := range bugs {
		b.merged[each], err = m.add(each)
		if err != nil {
			return nil, err
		}
	}
	if texts := m.texts(); len(texts) > 0 {
		b.shared, err = build(scratch, texts)
	}
	return b, err
}

func (b *builder) programFor(wanted *bug) (string, error) {
	if b.merged[wanted] {
		return b.shared, nil
	}
	texts, err := wanted.apply(b.root)
	if err != nil {
		return "", err
	}
	return build(b.scratch, texts)
}
