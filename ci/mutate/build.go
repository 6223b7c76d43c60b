package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"slices"
	"strings"

	"example.com/tandem/ci/internal/overlay"
)

const (
	switchVariable = "TANDEM_MUTATION"
	runawayStatus  = 99
)

// switchPackage exists only in the overlay. It says which mutation is on, and ends
// a process that passes its limit on memory.
const (
	switchPackage = "model/internal/mutation"
	switchSource  = `package mutation

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"time"
)

var Number, _ = strconv.ParseUint(os.Getenv(%q), 16, 32)

func init() {
	const limit = %d << 20
	debug.SetMemoryLimit(limit / 2) // Garbage must not count.
	go func() {
		heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for range time.Tick(20 * time.Millisecond) {
			metrics.Read(heap)
			if heap[0].Value.Uint64() > limit {
				os.Exit(%d)
			}
		}
	}()
}
`
)

// build returns the path of a tandem that contains all the mutations. The checkout
// itself is never changed.
func build(mutations []*mutation, scratch string) (string, error) {
	texts := map[string]string{switchPackage + "/mutation.go": fmt.Sprintf(switchSource, switchVariable, *memory, runawayStatus)}
	byFile := map[*source][]*mutation{}
	for _, m := range mutations {
		byFile[m.file] = append(byFile[m.file], m)
	}
	for file, own := range byFile {
		texts[file.name] = file.with(own)
	}
	return overlay.Build(scratch, texts)
}

// with returns the file's text with a changed copy of a function for each mutation.
// The original calls that copy in its own place if the mutation is on.
func (s *source) with(mutations []*mutation) string {
	slices.SortFunc(mutations, func(x, y *mutation) int { return cmp.Compare(x.function.Pos(), y.function.Pos()) })
	var text, copies strings.Builder
	at := s.syntax.Name.End()
	fmt.Fprintf(&text, "%s; import mutation_ %q", s.between(s.syntax.FileStart, at), module+"/"+switchPackage)
	for _, m := range mutations {
		declaration, call := m.changedCopy()
		top := m.function.Body.Lbrace + 1
		fmt.Fprintf(&text, "%s if mutation_.Number == %#x { %s };", s.between(at, top), m.number, call)
		fmt.Fprintf(&copies, "\n%s\n", declaration)
		at = top
	}
	return text.String() + s.between(at, s.syntax.FileEnd) + copies.String()
}

// changedCopy returns the mutated function under a name of its own, and the statements
// that return its result. It leaves out the parameters that the original cannot name.
func (m *mutation) changedCopy() (declaration, call string) {
	f, s := m.function, m.file
	name := f.Name.Name + "_" + m.id()
	head, callee := name, name
	if f.Recv != nil && len(f.Recv.List[0].Names) > 0 {
		head, callee = s.of(f.Recv)+" "+name, f.Recv.List[0].Names[0].Name+"."+name
	}
	if generic := f.Type.TypeParams; generic != nil {
		_, names := s.named(generic)
		head, callee = head+s.of(generic), callee+"["+names+"]"
	}
	parameters, arguments := s.named(f.Type.Params)
	results, call := "", callee+"("+arguments+"); return"
	if f.Type.Results != nil {
		results, call = s.of(f.Type.Results), "return "+callee+"("+arguments+")"
	}
	return fmt.Sprintf("func %s(%s) %s %s", head, parameters, results, m.applied(f.Body.Pos(), f.Body.End())), call
}

// named returns the parameters that have names, as they are declared and as they are passed on.
func (s *source) named(list *ast.FieldList) (declared, passed string) {
	for _, field := range list.List {
		dots := ""
		if _, variadic := field.Type.(*ast.Ellipsis); variadic {
			dots = "..."
		}
		for _, name := range field.Names {
			if name.Name != "_" {
				declared += name.Name + " " + s.of(field.Type) + ","
				passed += name.Name + dots + ","
			}
		}
	}
	return declared, passed
}
