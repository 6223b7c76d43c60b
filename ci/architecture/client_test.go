package architecture

import (
	"regexp"
	"testing"

	"golang.org/x/tools/go/packages"
)

// heavy matches the import paths of what a program should not have to link
// only to publish and subscribe.
var heavy = regexp.MustCompile(`(^|[/.-])(` +
	`store|storage|wal|pebble|b?bolt|badger|sqlite3?|sql` + // storage
	`|plot|gonum|image` + // plotting
	`|testing|httptest|testify|rapid|goleak|porcupine` + // testing
	`|raft|queue|prometheus` + // the broker's own work
	`)($|/)`)

func heavyImports(t *testing.T, dir string) (findings []string) {
	t.Helper()
	client := load(t, dir, "./impl/client", packages.NeedImports|packages.NeedDeps)
	for linked := range packages.Postorder(client) {
		for path := range linked.Imports {
			if heavy.MatchString(path) {
				findings = append(findings, "the client links "+path+" through "+linked.PkgPath)
			}
		}
	}
	return findings
}

func TestClientRuleCanFail(t *testing.T) {
	expect(t, heavyImports(t, badDir),
		"the client links testing through example.com/tandem/impl/client",
		"the client links example.com/tandem/model/queue through example.com/tandem/model/impure")
}

func TestClientLinksNothingHeavy(t *testing.T) {
	expect(t, heavyImports(t, projectDir))
}
