package architecture

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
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
			Dir:       dir,
			Mode:      packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedSyntax | packages.NeedTypes,
			Env:       append(os.Environ(), "GOOS="+system, "GOARCH=amd64", "CGO_ENABLED=0"),
			ParseFile: parseOwnBodies(t, dir),
		}, pattern)
		if err != nil || len(loaded) == 0 {
			t.Fatalf("cannot load %s in %s for %s: %v", pattern, dir, system, err)
		}
		for p := range packages.Postorder(loaded) {
			if !strings.HasPrefix(p.PkgPath, module) {
				continue // Without their bodies, dependencies have unused imports.
			}
			for _, fault := range p.Errors {
				findings = append(findings, p.PkgPath+" on "+system+": "+fault.Msg)
			}
		}
	}
	return findings
}

// parseOwnBodies returns a parser that leaves out the bodies of functions outside dir. Checking those would be most of the work.
func parseOwnBodies(t *testing.T, dir string) func(*token.FileSet, string, []byte) (*ast.File, error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		t.Fatal(err)
	}
	return func(files *token.FileSet, path string, source []byte) (*ast.File, error) {
		file, err := parser.ParseFile(files, path, source, parser.SkipObjectResolution)
		if err != nil || strings.HasPrefix(path, root) {
			return file, err
		}
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok {
				function.Body = nil
			}
		}
		return file, nil
	}
}

func TestCommandIsPortable(t *testing.T) {
	expect(t, typeErrorsElsewhere(t, projectDir, "./cmd/tandem"))
}

func TestPortabilityRuleCanFail(t *testing.T) {
	expect(t, typeErrorsElsewhere(t, badDir, "./props"),
		module+"/props on darwin: undefined: syscall.Gettid",
		module+"/props on windows: undefined: syscall.Gettid")
}
