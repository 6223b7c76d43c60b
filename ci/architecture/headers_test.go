package architecture

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// plainHeaderFolders is where the header of an if or a switch may do nothing but
// declare variables. A reader who skims conditions then misses no change of state.
var plainHeaderFolders = []string{
	"impl/broker", "model/backup", "model/broker", "model/cluster", "model/flow", "model/inspect", "model/link", "model/machine", "model/queue",
	"ci/architecture", "impl/client", "model/client",
	"model/access", "model/durable", "model/internal", "model/message",
	"model/ring", "model/status", "model/topic", "model/wire",
}

// initClause returns the statement before the semicolon of an if or a switch, or nil.
func initClause(syntax ast.Node) ast.Stmt {
	switch syntax := syntax.(type) {
	case *ast.IfStmt:
		return syntax.Init
	case *ast.SwitchStmt:
		return syntax.Init
	case *ast.TypeSwitchStmt:
		return syntax.Init
	}
	return nil
}

func isDeclaration(statement ast.Stmt) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	return ok && assignment.Tok == token.DEFINE
}

func sideEffectsInHeaders(t *testing.T, dir string, folders []string) (findings []string) {
	t.Helper()
	for _, file := range goFiles(t, dir) {
		if !slices.ContainsFunc(folders, func(folder string) bool { return within(file, folder) }) {
			continue
		}
		positions := token.NewFileSet()
		parsed, err := parser.ParseFile(positions, filepath.Join(dir, file), nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for syntax := range ast.Preorder(parsed) {
			if clause := initClause(syntax); clause != nil && !isDeclaration(clause) {
				findings = append(findings, fmt.Sprintf("%s:%d: side effect in a header", file, positions.Position(clause.Pos()).Line))
			}
		}
	}
	return findings
}

func TestHeadersHaveNoSideEffects(t *testing.T) {
	expect(t, sideEffectsInHeaders(t, projectDir, plainHeaderFolders))
}

func TestHeaderRuleCanFail(t *testing.T) {
	const file = "props/headers.go"
	source, err := os.ReadFile(filepath.Join(badDir, file))
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for i, line := range strings.Split(string(source), "\n") {
		if strings.HasSuffix(line, "// want") {
			want = append(want, fmt.Sprintf("%s:%d: side effect in a header", file, i+1))
		}
	}
	if len(want) == 0 {
		t.Fatal(file + " marks no fault")
	}
	expect(t, sideEffectsInHeaders(t, badDir, []string{"props"}), want...)
}
