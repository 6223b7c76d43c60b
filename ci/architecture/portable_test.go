package architecture

import (
	"os"
	"testing"

	"golang.org/x/tools/go/packages"
)

// typeErrorsElsewhere type-checks the packages for the released systems other
// than Linux. It reads every dependency from source, which takes seconds where
// building for those systems takes minutes.
func typeErrorsElsewhere(t *testing.T, dir, pattern string) (findings []string) {
	t.Helper()
	goFiles(t, dir) // For go test's cache, as in load.
	for _, system := range []string{"darwin", "windows"} {
		loaded, err := packages.Load(&packages.Config{
			Dir:  dir,
			Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedSyntax | packages.NeedTypes,
			Env:  append(os.Environ(), "GOOS="+system, "GOARCH=amd64", "CGO_ENABLED=0"),
		}, pattern)
		if err != nil || len(loaded) == 0 {
			t.Fatalf("cannot load %s in %s for %s: %v", pattern, dir, system, err)
		}
		for p := range packages.Postorder(loaded) {
			for _, fault := range p.Errors {
				findings = append(findings, p.PkgPath+" on "+system+": "+fault.Msg)
			}
		}
	}
	return findings
}

func TestCommandIsPortable(t *testing.T) {
	expect(t, typeErrorsElsewhere(t, projectDir, "./cmd/tandem"))
}

func TestPortabilityRuleCanFail(t *testing.T) {
	expect(t, typeErrorsElsewhere(t, badDir, "./props"),
		module+"/props on darwin: undefined: syscall.Gettid",
		module+"/props on windows: undefined: syscall.Gettid")
}
