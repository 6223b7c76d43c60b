package props

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tandem/props/guarantee"
)

func TestTheManualArguesEachExemption(t *testing.T) {
	pages, err := filepath.Glob("../docs/*/*.md")
	if err != nil {
		t.Fatal(err)
	}
	var manual strings.Builder
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		manual.Write(text)
	}
	exemptions := guarantee.NewTally()
	if len(exemptions) == 0 {
		t.Fatal("no exemption is declared")
	}
	for exemption := range exemptions {
		if !strings.Contains(manual.String(), "| `"+string(exemption)+"` |") {
			t.Errorf("no table in the manual has a row for %s", exemption)
		}
	}
}
