package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestMergedBugsActOneAtATime(t *testing.T) {
	const program = `package main

const base = 10

func sum(n int) (total int) { return base + n }

func main() { print(sum(1)) }
`
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "main.go"), []byte(program), 0o666); err != nil {
		t.Fatal(err)
	}
	m := newMerger(root)
	for name, c := range map[string]struct {
		old, replacement string
		merges           bool
	}{"minus": {"base + n", "base - n", true}, "two": {"sum(1)", "sum(2)", true}, "constant": {"= 10", "= 20", false}} {
		if merged, err := m.add(&bug{name: name, edits: []edit{{"main.go", c.old, c.replacement}}}); err != nil || merged != c.merges {
			t.Fatalf("%s: merged is %v: %v", name, merged, err)
		}
	}
	binary := filepath.Join(root, "merged.exe")
	compile := exec.CommandContext(t.Context(), "go", "build", "-o", binary)
	for path, text := range m.texts() {
		compile.Args = append(compile.Args, path)
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for name, want := range map[string]string{"": "11", "minus": "9", "two": "12"} {
		run := exec.CommandContext(t.Context(), binary)
		run.Env = append(os.Environ(), bugVariable+"="+name)
		if got, err := run.CombinedOutput(); err != nil || string(got) != want {
			t.Errorf("with the bug %q it prints %q, want %s: %v", name, got, want, err)
		}
	}
}
