package architecture

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

var extend = flag.Bool("extend", false, "add what is newly exported to "+apiFile)

const apiFile = "api.txt"

// surface is a line for everything that a program can name through the offered
// packages, which includes the fields and methods of the types that they alias.
type surface struct {
	lines []string
	seen  map[*types.TypeName]bool
}

func qualify(p *types.Package) string { return strings.TrimPrefix(p.Path(), module+"/") }

func (s *surface) add(format string, args ...any) {
	s.lines = append(s.lines, fmt.Sprintf(format, args...))
}

// spell writes a type without its parameters' names, which are free to change.
func (s *surface) spell(t types.Type) string {
	s.reach(t)
	signature, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, qualify)
	}
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var variables []*types.Var
		for v := range tuple.Variables() {
			variables = append(variables, types.NewParam(0, nil, "", v.Type()))
		}
		return types.NewTuple(variables...)
	}
	return types.TypeString(types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic()), qualify)
}

// reach lists the types of ours that t is made of.
func (s *surface) reach(t types.Type) {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		for argument := range t.TypeArgs().Types() {
			s.reach(argument)
		}
		if name := t.Obj(); name.Pkg() != nil && within(name.Pkg().Path(), module) && !s.seen[name] {
			s.seen[name] = true
			s.members(t)
		}
	case *types.Signature:
		for _, v := range slices.Concat(slices.Collect(t.Params().Variables()), slices.Collect(t.Results().Variables())) {
			s.reach(v.Type())
		}
	case interface{ Elem() types.Type }:
		s.reach(t.Elem())
	}
}

func (s *surface) members(named *types.Named) {
	name, receiver := types.TypeString(named, qualify), types.Type(types.NewPointer(named))
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		s.add("%s is a struct", name)
		for i := range underlying.NumFields() {
			if field := underlying.Field(i); field.Exported() {
				key, _, _ := strings.Cut(reflect.StructTag(underlying.Tag(i)).Get("json"), ",")
				s.add("%s", strings.TrimSuffix(fmt.Sprintf("%s.%s %s json:%s", name, field.Name(), s.spell(field.Type()), key), " json:"))
			}
		}
	case *types.Interface:
		s.add("%s is an interface", name)
		receiver = named
	default:
		s.add("%s is %s", name, s.spell(underlying))
	}
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() {
			s.add("%s.%s %s", name, method.Obj().Name(), s.spell(method.Type()))
		}
	}
}

func offered(t *testing.T) []string {
	s := &surface{seen: map[*types.TypeName]bool{}}
	for _, pattern := range []string{"./impl/client", "./impl/broker", "./sim"} {
		p := load(t, projectDir, pattern, packages.NeedName|packages.NeedTypes)[0].Types
		for _, name := range p.Scope().Names() {
			object := p.Scope().Lookup(name)
			if !object.Exported() {
				continue
			}
			switch object := object.(type) {
			case *types.TypeName:
				s.reach(object.Type())
				if object.IsAlias() {
					s.add("%s.%s = %s", qualify(p), name, s.spell(types.Unalias(object.Type())))
				}
			case *types.Const:
				s.add("%s.%s %s = %s", qualify(p), name, s.spell(object.Type()), object.Val())
			default:
				s.add("%s.%s %s", qualify(p), name, s.spell(object.Type()))
			}
		}
	}
	slices.Sort(s.lines)
	return s.lines
}

func apiChanges(promised, now []string) (findings []string) {
	for _, line := range promised {
		if !slices.Contains(now, line) {
			findings = append(findings, "gone, which breaks programs: "+line)
		}
	}
	for _, line := range now {
		if !slices.Contains(promised, line) {
			findings = append(findings, "new; if it can be supported for ever, run this test with -extend: "+line)
		}
	}
	return findings
}

func TestTheOfferedAPIIsAsListed(t *testing.T) {
	listing, err := os.ReadFile(apiFile)
	if err != nil {
		t.Fatal(err)
	}
	promised, now := strings.FieldsFunc(string(listing), func(r rune) bool { return r == '\n' || r == '\r' }), offered(t)
	if *extend {
		promised = slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, now))))
		if err := os.WriteFile(apiFile, []byte(strings.Join(promised, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expect(t, apiChanges(promised, now))
	expect(t, apiChanges([]string{"kept", "removed"}, []string{"kept"}), "gone, which breaks programs: removed")
}
