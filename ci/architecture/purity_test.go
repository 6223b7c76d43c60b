package architecture

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"
)

// impurePackages may not be imported by the model at all.
var impurePackages = regexp.MustCompile(`^(` +
	`(os|sync|syscall|runtime|plugin|golang.org/x/(sys|sync|net))(/.*)?` +
	`|net|net/(http|rpc|smtp)(/.*)?|crypto/(rand|tls)|hash/maphash` +
	`|context|log|io/ioutil|path/filepath|unique|weak` +
	`)$`)

// impureNames are the impure parts of packages that the model may import.
var impureNames = []struct {
	name   *regexp.Regexp
	reason string
}{
	{regexp.MustCompile(`^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker|Local|LoadLocation)$`), "clock"},
	{regexp.MustCompile(`^math/rand(/v2)?\.(N|Norm\w+|[A-MO-Z]\w+)$`), "global randomness"},
	{regexp.MustCompile(`^((golang.org/x/exp/)?maps\.(All|Keys|Values|DeleteFunc|EqualFunc)|\(reflect\.Value\)\.(MapKeys|MapRange|Seq2?))$`), "map order"},
	{regexp.MustCompile(`^iter\.Pull2?$`), "goroutine"},
	{regexp.MustCompile(`^(fmt\.(Print|Scan)\w*|log/slog\.(Default|Debug|Info|Warn|Error|Log)\w*|\(\*log/slog\.Logger\)\.\w+)$`), "input or output"},
}

// unsearched matches the packages that the exhaustive search never has in a state: the gateways that
// run on the leader, which are made only for a broker that has a use for them. They may keep the
// functions that take the answers to their calls. The search panics if it ever meets one.
var unsearched = regexp.MustCompile(`/model/gateway($|/(mqtt|amqp|rabbit|stomp|pubsub))`)

const funcInState = "func in state"

// impurity returns what makes one piece of syntax impure, or "".
func impurity(info *types.Info, syntax ast.Node) string {
	switch syntax := syntax.(type) {
	case *ast.ImportSpec:
		if impurePackages.MatchString(strings.Trim(syntax.Path.Value, "\"`")) {
			return "impure package"
		}
	case *ast.GoStmt:
		return "goroutine"
	case *ast.ChanType, *ast.SendStmt, *ast.SelectStmt:
		return "channel"
	case *ast.UnaryExpr:
		if syntax.Op == token.ARROW {
			return "channel"
		}
	case *ast.RangeStmt:
		if mayBe[*types.Map](info.TypeOf(syntax.X)) {
			return "map order"
		}
		if mayBe[*types.Chan](info.TypeOf(syntax.X)) {
			return "channel"
		}
	case *ast.StructType:
		// State is cloned and hashed, and a closure can be neither.
		isFunc := func(field *ast.Field) bool { return mayBe[*types.Signature](info.TypeOf(field.Type)) }
		if slices.ContainsFunc(syntax.Fields.List, isFunc) {
			return funcInState
		}
	case *ast.Ident:
		name := fullName(info.Uses[syntax])
		for _, rule := range impureNames {
			if rule.name.MatchString(name) {
				return rule.reason
			}
		}
	}
	return ""
}

// isSortedKeys recognizes slices.Sorted(maps.Keys(name)), in whose result
// nothing is left of the map's order.
func isSortedKeys(info *types.Info, syntax ast.Node) bool {
	for _, name := range []string{"slices.Sorted", "maps.Keys"} {
		call, ok := syntax.(*ast.CallExpr)
		if !ok || fullName(typeutil.Callee(info, call)) != name {
			return false
		}
		syntax = call.Args[0]
	}
	_, named := syntax.(*ast.Ident)
	return named
}

// fullName names a function, a method or a package's variable, or returns "".
func fullName(object types.Object) string {
	switch object := object.(type) {
	case *types.Func:
		return object.FullName()
	case *types.Var:
		if object.Kind() == types.PackageVar {
			return object.Pkg().Path() + "." + object.Name()
		}
	}
	return ""
}

// mayBe reports whether a type is a T underneath, or is a type parameter whose
// constraint names one.
func mayBe[T types.Type](candidate types.Type) bool {
	switch underlying := candidate.Underlying().(type) {
	case T:
		return true
	case *types.Interface:
		return slices.ContainsFunc(slices.Collect(underlying.EmbeddedTypes()), mayBe[T])
	case *types.Union:
		for term := range underlying.Terms() {
			if mayBe[T](term.Type()) {
				return true
			}
		}
	}
	return false
}

func impurities(t *testing.T, dir string) (findings []string) {
	t.Helper()
	mode := packages.NeedFiles | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo
	for _, loaded := range load(t, dir, "./model/...", mode) {
		if loaded.PkgPath == testSupport {
			continue
		}
		report := func(file string, line int, reason string) {
			findings = append(findings, fmt.Sprintf("%s/%s:%d: %s", loaded.PkgPath, filepath.Base(file), line, reason))
		}
		for _, file := range loaded.IgnoredFiles {
			if !strings.HasSuffix(file, "_test.go") {
				report(file, 1, "differs by platform")
			}
		}
		for _, file := range loaded.Syntax {
			ast.Inspect(file, func(syntax ast.Node) bool {
				if reason := impurity(loaded.TypesInfo, syntax); reason != "" && (reason != funcInState || !unsearched.MatchString(loaded.PkgPath)) {
					at := loaded.Fset.Position(syntax.Pos())
					report(at.Filename, at.Line, reason)
				}
				return !isSortedKeys(loaded.TypesInfo, syntax)
			})
		}
	}
	return findings
}

func TestModelIsPure(t *testing.T) {
	expect(t, impurities(t, projectDir))
}

func TestPurityRuleCanFail(t *testing.T) {
	source, err := os.ReadFile(badDir + "/model/impure/impure.go")
	if err != nil {
		t.Fatal(err)
	}
	want := []string{module + "/model/impure/hidden.go:1: differs by platform"}
	for i, line := range strings.Split(string(source), "\n") {
		if _, reason, marked := strings.Cut(line, "// want: "); marked {
			want = append(want, fmt.Sprintf("%s/model/impure/impure.go:%d: %s", module, i+1, strings.TrimSpace(reason)))
		}
	}
	expect(t, impurities(t, badDir), want...)
}
