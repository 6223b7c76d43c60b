package main

import (
	"fmt"
	"io"
	"testing"

	"golang.org/x/tools/cover"
)

func profile(file string, executed, missed int) *cover.Profile {
	return &cover.Profile{FileName: file, Blocks: []cover.ProfileBlock{{NumStmt: executed, Count: 1}, {NumStmt: missed}}}
}

func TestJudgeHoldsEachPackageAndTheWhole(t *testing.T) {
	for want, profiles := range map[string][]*cover.Profile{
		"<nil>":                {profile("model/a/x.go", 85, 15), profile("model/a/b/x.go", 200, 0), profile("cmd/tandem/x.go", 0, 99)},
		"model/a is below 85%": {profile("model/a/x.go", 8499, 1501), profile("model/a/b/x.go", 90_000, 0)},
		"model is below 95%":   {profile("model/a/x.go", 90, 10), profile("model/a/b/x.go", 99, 1)},
		"tandem contains no statement of model/a/b": {profile("model/a/x.go", 1, 0)},
	} {
		if got := fmt.Sprint(judge(io.Discard, []string{"model/a", "model/a/b"}, profiles)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
