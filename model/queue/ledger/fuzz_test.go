package ledger

import (
	"testing"

	"example.com/tandem/model/wire"
)

func checkRecord[T any](t *testing.T, data []byte, fields func(*wire.Codec, *T)) {
	var first, second T
	if wire.DecodeFields(data, &first, fields) != nil {
		return
	}
	if err := wire.DecodeFields(wire.AppendFields(nil, &first, fields), &second, fields); err != nil {
		t.Errorf("%+v cannot be read once it has been written again: %v", first, err)
	}
}

// FuzzRecords covers the records that lie beyond the catalog.
func FuzzRecords(f *testing.F) {
	for size := range 24 {
		f.Add(make([]byte, size))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		checkRecord(t, data, messageFields)
		checkRecord(t, data, entryFields)
		checkRecord(t, data, labelFields)
		checkRecord(t, data, progressFields)
		checkRecord(t, data, extentFields)
		checkRecord(t, data, adjustmentsFields)
		checkRecord(t, data, countsFields)
	})
}
