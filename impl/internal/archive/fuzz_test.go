package archive

import (
	"bytes"
	"testing"

	"example.com/tandem/impl/fuzztest"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
)

func samples(f *testing.F) [][]byte {
	return [][]byte{fuzztest.Seed(f, "../../../cmd/tandem/testdata/queues-v1.backup"), fuzztest.Seed(f, "../../../cmd/tandem/testdata/queues-v2.backup")}
}

func FuzzBackup(f *testing.F) {
	fuzztest.Bytes(f, func(t *testing.T, input []byte) {
		taken := 0
		_ = Read(bytes.NewReader(input), func(pairs []byte) error {
			taken += len(pairs)
			return nil
		})
		if taken > len(input) {
			t.Errorf("%d bytes gave pages of %d", len(input), taken)
		}
	}, samples(f)...)
}

// FuzzCatalog begins behind the checksums, which few changed backups would pass.
func FuzzCatalog(f *testing.F) {
	for _, backup := range samples(f) {
		if err := Read(bytes.NewReader(backup), func(pairs []byte) error { f.Add(pairs); return nil }); err != nil {
			f.Fatal(err)
		}
	}
	fuzztest.Bytes(f, func(_ *testing.T, input []byte) {
		page, restored := machine.Changes(input), ledger.New()
		if !ledger.IsPage(page) {
			return
		}
		for pair, ok := page.Next(); ok; pair, ok = page.Next() {
			if string(pair.Key) < ledger.CatalogEnd && restored.Restore(pair.Key, pair.Value) != nil {
				return
			}
		}
	})
}
