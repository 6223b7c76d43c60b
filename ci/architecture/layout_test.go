package architecture

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

var rootEntries = []string{
	"README.md", "go.mod", "go.sum",
	"ci", "cmd/libtandem", "cmd/tandem", "docs", "impl", "model", "netem", "props", "sim",
}

func misplaced(files []string) (findings []string) {
	for _, file := range files {
		known := slices.ContainsFunc(rootEntries, func(entry string) bool { return within(file, entry) })
		if !known && !strings.HasPrefix(file, ".") {
			findings = append(findings, file+" is outside the project's folders")
		}
	}
	return findings
}

// projectFiles asks git, so that reports and binaries left in a checkout do not
// count. In a source archive, only Go files are sure to be the project's.
func projectFiles(t *testing.T) []string {
	t.Helper()
	files := goFiles(t, projectDir)
	if _, err := os.Stat(projectDir + "/.git"); err != nil {
		return files
	}
	tracked, err := exec.CommandContext(t.Context(), "git", "-C", projectDir, "ls-files", "-z").Output()
	if err != nil {
		t.Skipf("git cannot list the checkout: %v", err)
	}
	return append(files, strings.FieldsFunc(string(tracked), func(r rune) bool { return r == 0 })...)
}

func TestRootHoldsOnlyItsFolders(t *testing.T) {
	expect(t, misplaced(projectFiles(t)))
}

func TestLayoutRuleCanFail(t *testing.T) {
	expect(t, misplaced([]string{".ci/run", "sim/a.go", "simple/a.go", "cmd/other/main.go", "NOTES.md"}),
		"simple/a.go is outside the project's folders",
		"cmd/other/main.go is outside the project's folders",
		"NOTES.md is outside the project's folders")
}
