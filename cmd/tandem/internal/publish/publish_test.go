package publish

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

func TestLineReaderKeepsLittleOfALongLineAndNothingOfABrokenOne(t *testing.T) {
	broken := errors.New("broken")
	reader := newLineReader(io.MultiReader(strings.NewReader(strings.Repeat("x", 4<<20)+"\nhalf"), iotest.ErrReader(broken)), 10)
	if _, err := reader.next(); !errors.Is(err, errLongLine) || cap(reader.line) > 1<<20 {
		t.Errorf("got %v, holding %d bytes", err, cap(reader.line))
	}
	if line, err := reader.next(); !errors.Is(err, broken) {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestPacerKeepsItsRateAndDoesNotBurstAfterAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pace := NewPacer(100)
		for range 2 {
			start := time.Now()
			for range 11 {
				pace.Wait(t.Context())
			}
			if took := time.Since(start); took != 100*time.Millisecond {
				t.Errorf("ten intervals took %v", took)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestLinesSkipsAndNumbersThoseOverTheLimit(t *testing.T) {
	var lines []string
	var skipped []int
	next := Lines(strings.NewReader("abc\r\nabcd\n\nend"), 3, func(number int) { skipped = append(skipped, number) })
	for line, err := next(); err == nil; line, err = next() {
		lines = append(lines, string(line))
	}
	if !slices.Equal(lines, []string{"abc", "", "end"}) || !slices.Equal(skipped, []int{2}) {
		t.Errorf("got %q, and skipped %v", lines, skipped)
	}
}
