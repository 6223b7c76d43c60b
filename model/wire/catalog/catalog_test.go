package catalog

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"
)

func TestEveryFrameOfTheModelIsListed(t *testing.T) {
	known := map[string]bool{}
	for _, frame := range frames {
		known[reflect.TypeOf(New(frame.Kind())).Elem().String()] = true
	}
	paths, _ := filepath.Glob("../../*/*.go")
	declaration := regexp.MustCompile(`(?m)^func \(\*(\w+)\) Kind\(\) (wire\.)?Kind `)
	declared := 0
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			declared++
			if name := filepath.Base(filepath.Dir(path)) + "." + string(match[1]); !known[name] {
				t.Errorf("%s is missing from the catalog, or shares its kind with another frame", name)
			}
		}
	}
	if declared != len(known) {
		t.Errorf("the model declares %d frames, and the catalog has %d", declared, len(known))
	}
}
