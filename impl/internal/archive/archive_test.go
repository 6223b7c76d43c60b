package archive

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"example.com/tandem/model/message"
)

func pagesOf(backup []byte) (pages []string, err error) {
	err = Read(bytes.NewReader(backup), func(pairs []byte) error {
		pages = append(pages, string(pairs))
		return nil
	})
	return pages, err
}

// format1 holds the pages "one" and "two". Every later version must read it.
const format1 = "tandem backup, format 1\n" +
	"\x00\x00\x00\x03one\x93\xec\xf2\xc7" +
	"\x00\x00\x00\x03two\x4b\x7b\x6e\x78" +
	"\x00\x00\x00\x00\x2a\x5d\x68\x4e"

// format2 holds the same pages.
var format2 = strings.Replace(format1, "format 1", "format 2", 1)

func TestBothFormatsAreWrittenAndRead(t *testing.T) {
	for _, want := range []string{format1, format2} {
		var backup bytes.Buffer
		w := NewWriter(&backup)
		if want == format1 {
			w.Format = 1
		}
		if err := errors.Join(w.Add([]byte("one")), w.Add(nil), w.Add([]byte("two")), w.Close()); err != nil || backup.String() != want {
			t.Errorf("wrote %q, %v", backup.String(), err)
		}
		if pages, err := pagesOf([]byte(want)); err != nil || !slices.Equal(pages, []string{"one", "two"}) {
			t.Errorf("read %q, %v", pages, err)
		}
	}
}

func TestEveryCutAndFlippedBitIsRefused(t *testing.T) {
	spoilt := [][]byte{[]byte(format2 + "\n"), []byte(strings.Replace(format2, "format 2", "format 3", 1))}
	for i := range len(format2) {
		spoilt = append(spoilt, []byte(format2[:i]))
		for bit := range 8 {
			flipped := []byte(format2)
			flipped[i] ^= 1 << bit
			spoilt = append(spoilt, flipped)
		}
	}
	for _, backup := range spoilt {
		if _, err := pagesOf(backup); !errors.Is(err, message.ErrInvalid) {
			t.Errorf("%q gave %v", backup, err)
		}
	}
}
