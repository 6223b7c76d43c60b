package architecture

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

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

func sideEffectsInHeaders(t *testing.T, dir string) (findings []string) {
	t.Helper()
	for _, file := range goFiles(t, dir) {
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

// The header of an if or a switch may do nothing but declare variables. A reader
// who skims conditions then misses no change of state.
func TestHeadersHaveNoSideEffects(t *testing.T) {
	expect(t, sideEffectsInHeaders(t, projectDir))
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
	expect(t, sideEffectsInHeaders(t, badDir), want...)
}
