package settings

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"example.com/tandem/impl/fuzztest"
)

func FuzzSettingsFile(f *testing.F) {
	path := filepath.Join(f.TempDir(), "broker.yaml")
	fuzztest.Bytes(f, func(t *testing.T, input []byte) {
		// With no separator and no escape, a token file can only be in the test's own folder.
		input = bytes.ReplaceAll(bytes.ReplaceAll(input, []byte("/"), []byte("-")), []byte(`\`), []byte("-"))
		flags := brokerFlags()
		if err := errors.Join(os.WriteFile(path, input, 0o600), flags.Set(FileFlag, path)); err != nil {
			t.Fatal(err)
		}
		if file, err := applySettings(flags, t.Logf); err == nil {
			_, _ = file.readAccess()
		}
	}, []byte("mode: direct\nheartbeat: 1s\nmax-payload: 1MiB\ncluster: [a=b]\nbootstrap: yes\nports: {xsub: {publish: a}}\n"+
		"users: [&u {name: a, publish: &t [a, '#'], admin: true}, {<<: *u, name: b, subscribe: {allow: *t, deny: b}}]\nanonymous: {subscribe: *t}\n"))
}
