package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

const module = "example.com/tandem"

// testSupport runs the transcripts, and is no part of tandem.
const testSupport = module + "/model/internal/transcript"

// auditFile is where each package has its audit, which is one of the checks.
const auditFile = "audit.go"

// source is one file of the model.
type source struct {
	name   string // its path in the checkout
	text   string
	syntax *ast.File
	pkg    *packages.Package
}

func (s *source) offset(at token.Pos) int { return s.pkg.Fset.Position(at).Offset }

func (s *source) between(from, to token.Pos) string { return s.text[s.offset(from):s.offset(to)] }

func (s *source) of(node ast.Node) string { return s.between(node.Pos(), node.End()) }

// mutation is one change to one function.
type mutation struct {
	change
	file     *source
	function *ast.FuncDecl
	// number is a hash of the change and of its function's name, so that it stays the
	// same while other code is edited.
	number uint32
}

func (m *mutation) id() string { return fmt.Sprintf("%08x", m.number) }

func (m *mutation) String() string {
	return fmt.Sprintf("%s %s:%d: %s", m.id(), m.file.name, m.file.pkg.Fset.Position(m.node.Pos()).Line, m.what)
}

// applied returns the text of a node that contains the change, with the change made.
func (m *mutation) applied(from, to token.Pos) string {
	return m.file.between(from, m.node.Pos()) + m.replacement + m.file.between(m.node.End(), to)
}

// loadMutations returns every mutation of the files whose paths have one of the prefixes.
func loadMutations(prefixes []string) (all []*mutation, err error) {
	mode := packages.NeedName | packages.NeedImports | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo
	loaded, err := packages.Load(&packages.Config{Mode: mode}, "./model/...")
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(loaded) > 0 {
		return nil, errors.New("the model does not load; run this at the root of a checkout that builds")
	}
	for _, pkg := range loaded {
		for _, syntax := range pkg.Syntax {
			file := pkg.Fset.File(syntax.Pos()).Name()
			name := path.Join(strings.TrimPrefix(pkg.PkgPath, module+"/"), filepath.Base(file))
			isCheck := pkg.PkgPath == testSupport || path.Base(name) == auditFile
			if isCheck || !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
				continue
			}
			text, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			all = append(all, (&source{name, string(text), syntax, pkg}).mutations()...)
		}
	}
	return all, nil
}

func (s *source) mutations() (all []*mutation) {
	repeats := map[string]int{}
	for _, declaration := range s.syntax.Decls {
		function, ok := declaration.(*ast.FuncDecl)
		if !ok || function.Body == nil {
			continue
		}
		for _, c := range s.changes(function.Body) {
			key := fmt.Sprintln(s.name, function.Name.Name, s.of(c.node), c.replacement)
			repeats[key]++
			all = append(all, &mutation{c, s, function, uint32(hash(key, repeats[key]))})
		}
	}
	return all
}

func hash(values ...any) uint64 {
	sum := sha256.Sum256(fmt.Appendln(nil, values...))
	return binary.BigEndian.Uint64(sum[:])
}

// draw picks count mutations that compile. Each is as likely as any other.
func draw(all []*mutation, seed uint64, count int) (drawn []*mutation, err error) {
	ranks := map[*mutation]uint64{}
	for _, m := range all {
		ranks[m] = hash(seed, m.number)
	}
	shuffled := slices.SortedFunc(slices.Values(all), func(x, y *mutation) int { return cmp.Compare(ranks[x], ranks[y]) })
	// Two mutations with one number could not be switched on apart.
	for _, m := range slices.CompactFunc(shuffled, func(x, y *mutation) bool { return x.number == y.number }) {
		if m.typeCheck() == nil {
			drawn = append(drawn, m)
		}
		if len(drawn) == count {
			return drawn, nil
		}
	}
	return nil, fmt.Errorf("those files have only %d mutations", len(drawn))
}

func find(all []*mutation, ids []string) (found []*mutation, err error) {
	for _, id := range ids {
		i := slices.IndexFunc(all, func(m *mutation) bool { return m.id() == id })
		if i < 0 {
			return nil, fmt.Errorf("no mutation has the number %q; its code may have changed", id)
		}
		if err := all[i].typeCheck(); err != nil {
			return nil, fmt.Errorf("%s does not compile: %w", all[i], err)
		}
		found = append(found, all[i])
	}
	return found, nil
}

// typeCheck reports whether the package would still compile. It would not if, for
// example, a constant overflowed or a function lost its last return.
func (m *mutation) typeCheck() error {
	pkg, original := m.file.pkg, m.file.syntax
	changed, err := parser.ParseFile(pkg.Fset, m.file.name, m.applied(original.FileStart, original.FileEnd), parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	files := slices.Clone(pkg.Syntax)
	files[slices.Index(files, original)] = changed
	_, err = (&types.Config{Importer: importsOf{pkg}}).Check(pkg.PkgPath, pkg.Fset, files, nil)
	return err
}

type importsOf struct{ pkg *packages.Package }

func (i importsOf) Import(path string) (*types.Package, error) {
	for _, imported := range i.pkg.Types.Imports() {
		if imported.Path() == path {
			return imported, nil
		}
	}
	return nil, fmt.Errorf("%s does not import %s", i.pkg.PkgPath, path)
}
