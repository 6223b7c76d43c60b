package architecture

import (
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// mayImport lists the other folders that each folder may import.
var mayImport = map[string][]string{
	"model": {},
	"sim":   {"model"},
	"impl":  {"model"},
	"props": {"model", "sim"},
	"netem": {"model", "sim", "impl", "props"},
	"cmd":   {"model", "sim", "impl", "props", "netem"},
	"ci":    {"model", "sim", "impl", "props", "netem"},
}

// testsMayImport adds to mayImport, for test files.
var testsMayImport = map[string][]string{"props": {"impl"}, "sim": {"impl"}}

// testSupport is the one package in model that is no part of the protocol. It
// need not be pure, because only test files may import it.
const testSupport = module + "/model/internal/transcript"

// shared lists the packages in impl, none of which has a socket, that the simulator's folders may
// import. Simulated brokers must check schemas with the libraries that real ones use, and
// sim.Test must implement the interface that the real client runs on.
var shared = map[string][]string{"props": {"impl/schema"}, "sim": {"impl/schema", "impl/driver"}}

// production lists the packages that read a deployment's configuration. They may
// import only one another, impl and model, so no change to the simulator or the
// lab can alter how a broker or a queue is set up.
var production = []string{
	"cmd/tandem/internal/settings", "cmd/tandem/internal/queuefile",
	"cmd/tandem/internal/flagvalue", "cmd/tandem/internal/localfile",
}

func importAllowed(file, imported string) bool {
	if imported == testSupport && !strings.HasSuffix(file, "_test.go") {
		return false
	}
	inside, ours := strings.CutPrefix(imported, module+"/")
	if !ours {
		// Only the C library has cgo, so that any machine builds the command for any other.
		return imported != "C" || path.Dir(file) == "cmd/libtandem"
	}
	from, _, _ := strings.Cut(file, "/")
	to, _, _ := strings.Cut(inside, "/")
	if slices.Contains(production, path.Dir(file)) {
		return to == "impl" || to == "model" || slices.Contains(production, inside)
	}
	return from == to || slices.Contains(mayImport[from], to) || slices.Contains(shared[from], inside) ||
		strings.HasSuffix(file, "_test.go") && slices.Contains(testsMayImport[from], to)
}

func forbiddenImports(t *testing.T, dir string) (findings []string) {
	t.Helper()
	for _, file := range goFiles(t, dir) {
		parsed, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, file), nil, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range parsed.Imports {
			if imported := strings.Trim(spec.Path.Value, "\"`"); !importAllowed(file, imported) {
				findings = append(findings, file+" may not import "+imported)
			}
		}
	}
	return findings
}

func TestFoldersImportOnlyWhatTheyMay(t *testing.T) {
	expect(t, forbiddenImports(t, projectDir))
	for _, dir := range production {
		goFiles(t, filepath.Join(projectDir, dir)) // It fails if the package has moved.
	}
}

func TestImportRuleCanFail(t *testing.T) {
	expect(t, forbiddenImports(t, badDir),
		"model/impure/hidden.go may not import "+testSupport,
		"cmd/tandem/internal/settings/settings.go may not import example.com/tandem/sim/scenario",
		"cmd/tandem/internal/settings/settings.go may not import example.com/tandem/cmd/tandem/internal/demo",
		"props/props_windows.go may not import C",
		"props/props_windows.go may not import example.com/tandem/impl/client")
}
