package diagram

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestEveryFrameOfTheModelCanBeDrawn(t *testing.T) {
	known := map[string]bool{}
	for _, frameType := range frameTypes {
		known[frameType.String()] = true
	}
	paths, _ := filepath.Glob("../../model/*/*.go")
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
				t.Errorf("%s is missing from frameTypes, or shares its kind with another frame", name)
			}
		}
	}
	if declared != len(known) {
		t.Errorf("the model declares %d frames, and frameTypes has %d", declared, len(known))
	}
}
