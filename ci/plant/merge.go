package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A build takes far longer than a hunt, so the bugs that change only the bodies of functions share
// one. Each such function begins by running the faulty body in place of its own, if the variable
// below names that bug.

const bugVariable = "PLANTED_BUG"

// source is a file, cut at the bodies of its functions.
type source struct {
	packageName string
	functions   []function
	// tail follows the last function.
	tail string
}

type function struct {
	// head is all that comes between the previous body and this one.
	head, results, body string
}

func parseSource(text string) (source, error) {
	file, err := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution)
	if err != nil {
		return source{}, err
	}
	between := func(from, to token.Pos) string { return text[from-file.FileStart : to-file.FileStart] }
	s, last := source{packageName: file.Name.Name}, file.FileStart
	for _, declaration := range file.Decls {
		if f, ok := declaration.(*ast.FuncDecl); ok && f.Body != nil {
			s.functions = append(s.functions, function{
				head: between(last, f.Body.Pos()), results: between(f.Type.Params.End(), f.Type.End()), body: between(f.Body.Pos(), f.Body.End()),
			})
			last = f.Body.End()
		}
	}
	s.tail = between(last, file.FileEnd)
	return s, nil
}

func (s source) differsOnlyInBodies(other source) bool {
	return s.tail == other.tail && slices.EqualFunc(s.functions, other.functions, func(x, y function) bool { return x.head == y.head })
}

// merger puts many bugs into one set of files.
type merger struct {
	root      string
	originals map[string]source
	// variants has the names of the bugs that give a function each of its faulty bodies.
	variants map[place]map[string][]string
}

// place is a function, by its position in its file.
type place struct {
	path     string
	function int
}

func newMerger(root string) *merger {
	return &merger{root: root, originals: map[string]source{}, variants: map[place]map[string][]string{}}
}

// add reports false for a bug that changes more than bodies, and so needs a build of its own.
func (m *merger) add(b *bug) (bool, error) {
	texts, err := b.apply(m.root)
	if err != nil {
		return false, err
	}
	bodies := map[place]string{}
	for path, text := range texts {
		original, err := m.original(path)
		if err != nil {
			return false, err
		}
		faulty, err := parseSource(text)
		if err != nil || !faulty.differsOnlyInBodies(original) {
			return false, err
		}
		for i, f := range faulty.functions {
			if f.body != original.functions[i].body {
				bodies[place{path, i}] = f.body
			}
		}
	}
	for at, body := range bodies {
		if m.variants[at] == nil {
			m.variants[at] = map[string][]string{}
		}
		m.variants[at][body] = append(m.variants[at][body], strconv.Quote(b.name))
	}
	return true, nil
}

func (m *merger) original(path string) (source, error) {
	if s, known := m.originals[path]; known {
		return s, nil
	}
	text, err := readText(path)
	if err != nil {
		return source{}, err
	}
	m.originals[path], err = parseSource(text)
	return m.originals[path], err
}

// texts returns the files that have the bugs, by path.
func (m *merger) texts() map[string]string {
	texts := map[string]string{}
	for at := range m.variants {
		s := m.originals[at.path]
		var text strings.Builder
		for i, f := range s.functions {
			text.WriteString(f.head + "{" + f.prologue(m.variants[place{at.path, i}]) + f.body[1:])
		}
		texts[at.path] = text.String() + s.tail
		texts[filepath.Join(filepath.Dir(at.path), "planted_bug.go")] = fmt.Sprintf(
			"package %s\nimport \"os\"\nvar plantedBug = os.Getenv(%q)\n", s.packageName, bugVariable)
	}
	return texts
}

// prologue returns the statements that turn to a function's faulty bodies.
func (f function) prologue(variants map[string][]string) string {
	var text strings.Builder
	for _, body := range slices.Sorted(maps.Keys(variants)) {
		call := fmt.Sprintf("return func()%s %s()", f.results, body)
		if f.results == "" {
			call = fmt.Sprintf("func() %s()\nreturn", body)
		}
		fmt.Fprintf(&text, "\nswitch plantedBug {\ncase %s:\n%s\n}\n", strings.Join(variants[body], ", "), call)
	}
	return text.String()
}
