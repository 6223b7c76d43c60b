package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// sample is a module that is laid out like Tandem's. Its command prints a few results
// or, as `check`, passes unless one of them is wrong.
var sample = map[string]string{
	"go.mod": "module " + module + "\n\ngo 1.26\n",
	"model/m.go": `package model

type Env struct{ hits int }

func (e *Env) Cover(string) {}

func (e *Env) Clamp(_ string, n, most int) (clamped int) {
	if n > most {
		e.Cover("clamped")
	}
	e.hits++
	return min(n, most)
}

func Count[T any](items ...T) (n int) {
	for len(items) != 0 {
		items = items[1:]
		n++
	}
	return
}
`,
	"cmd/tandem/main.go": `package main

import (
	"fmt"

	"example.com/tandem/model"
)

func main() {
	verdict := "pass"
	if new(model.Env).Clamp("", 5, 3) != 3 || model.Count("a", "b") != 2 {
		verdict = "fail"
	}
	fmt.Printf("{%q: %q}", "verdict", verdict)
}
`,
}

func loadSample(t *testing.T) []*mutation {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("needs the go command")
	}
	t.Chdir(t.TempDir())
	for name, text := range sample {
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	all, err := loadMutations([]string{"model"})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestOneBuildRunsEachMutationAlone(t *testing.T) {
	all := loadSample(t)
	program, err := build(all, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{
		"drop  e.hits++":                       "pass after 0 seeds",
		"min  =>  max  in  min(n, most)":       ", by ",
		"len(items) != 0  =>  len(items) == 0": ", by ",
		"0  =>  0 + 1  in  len(items) != 0":    ", by ",
		"1  =>  1 + 1  in  items[1:]":          ", by ",
		"drop  n++":                            ", by ",
		"drop  items = items[1:]":              "hang",
	}
	if len(all) != len(want) {
		t.Errorf("the mutations are %v", all)
	}
	defer func(was time.Duration) { *overtime = was }(*overtime)
	for _, m := range all {
		how, known := want[m.what]
		*overtime = time.Minute
		if how == "hang" {
			*overtime = 100*time.Millisecond - *duration
		}
		got, err := hunt(program, m)
		if err != nil || !known || !strings.HasPrefix(got.how, how) || got.caught == strings.HasPrefix(how, "pass") {
			t.Errorf("%s: got %+v, %v; want %q", m, got, err, how)
		}
	}
}

func TestDrawFollowsItsSeed(t *testing.T) {
	all := loadSample(t)
	drawn := func(seed uint64) []*mutation {
		t.Helper()
		mutations, err := draw(all, seed, 5)
		if err != nil {
			t.Fatal(err)
		}
		return mutations
	}
	if first := drawn(1); !slices.Equal(first, drawn(1)) || slices.Equal(first, drawn(2)) {
		t.Errorf("seed 1 draws %v and %v, and seed 2 draws %v", first, drawn(1), drawn(2))
	}
	if _, err := draw(all, 1, len(all)+1); err == nil {
		t.Error("it drew more mutations than there are")
	}
}
