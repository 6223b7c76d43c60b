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

func TestFormat1(t *testing.T) {
	var backup bytes.Buffer
	w := NewWriter(&backup)
	if err := errors.Join(w.Add([]byte("one")), w.Add(nil), w.Add([]byte("two")), w.Close()); err != nil || backup.String() != format1 {
		t.Errorf("wrote %q, %v", backup.String(), err)
	}
	if pages, err := pagesOf([]byte(format1)); err != nil || !slices.Equal(pages, []string{"one", "two"}) {
		t.Errorf("read %q, %v", pages, err)
	}
}

func TestEveryCutAndFlippedBitIsRefused(t *testing.T) {
	spoilt := [][]byte{[]byte(format1 + "\n"), []byte(strings.Replace(format1, "format 1", "format 2", 1))}
	for i := range len(format1) {
		spoilt = append(spoilt, []byte(format1[:i]))
		for bit := range 8 {
			flipped := []byte(format1)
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
