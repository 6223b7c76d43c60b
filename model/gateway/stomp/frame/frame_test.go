package frame

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// readAll gives a reader the stream in pieces of one size.
func readAll(version Version, stream string, piece int) (frames []Frame, err error) {
	r := Reader{Version: version, MaxBodyBytes: 16}
	var unused []byte
	for chunk := range slices.Chunk([]byte(stream), piece) {
		unused = append(unused, chunk...)
		for {
			f, used, err := r.Next(unused)
			if err != nil {
				return frames, err
			}
			unused = unused[used:]
			if f == nil {
				break
			}
			frames = append(frames, Frame{f.Command, append([]Header(nil), f.Headers...), append([]byte(nil), f.Body...)})
		}
	}
	return frames, nil
}

func TestFramesAreReadHoweverTheStreamIsCut(t *testing.T) {
	for _, test := range []struct {
		name, stream string
		version      Version
		want         []Frame
	}{
		{"no headers", "A\n\n\x00", V12, []Frame{{Command: "A"}}},
		{"padding", "\n\r\n\x00A\n\nx\x00\n\x00\nB\n\n\x00\n", V12, []Frame{{Command: "A", Body: []byte("x")}, {Command: "B"}}},
		{"CR LF", "A\r\nk:v\r\n\r\n\r\n\x00", V12, []Frame{{"A", []Header{{"k", "v"}}, []byte("\r\n")}}},
		{"counted body", "A\ncontent-length:3\n\n\x00\n\x00\x00", V12, []Frame{{"A", []Header{{"content-length", "3"}}, []byte("\x00\n\x00")}}},
		{"largest body", "A\n\n0123456789abcdef\x00", V12, []Frame{{Command: "A", Body: []byte("0123456789abcdef")}}},
		{"repeated header", "A\nk:1\nk:2\n\n\x00", V12, []Frame{{Command: "A", Headers: []Header{{"k", "1"}}}}},
		{"escapes", "A\n" + `a\cb: \n\r\\c:` + "\n\n\x00", V11, []Frame{{Command: "A", Headers: []Header{{"a:b", " \n\r\\c:"}}}}},
		{"version 1.0", "A\n" + `k:  C:\dir\` + "\n\n\x00", V10, []Frame{{Command: "A", Headers: []Header{{"k", `C:\dir\`}}}}},
	} {
		for piece := 1; piece <= len(test.stream); piece++ {
			if got, err := readAll(test.version, test.stream, piece); err != nil || !reflect.DeepEqual(got, test.want) {
				t.Errorf("%s, in pieces of %d: got %q, %v", test.name, piece, got, err)
			}
		}
	}
}

func TestBadFramesAreRefusedBeforeTheyEnd(t *testing.T) {
	for stream, want := range map[string]error{
		"A\nno colon\n\n":                             ErrMalformed,
		"A\nk:\\t\n\n":                                ErrMalformed,
		"A\nk:v\n\x00":                                ErrMalformed,
		"A\ncontent-length:-1\n\n":                    ErrMalformed,
		"A\ncontent-length:1\n\nab":                   ErrMalformed,
		"A\ncontent-length:17\n\n":                    ErrTooLarge,
		"A\ncontent-length:99999999999999999999\n\n":  ErrTooLarge,
		"A\n\n0123456789abcdefg":                      ErrTooLarge,
		"A\n\n0123456789abcdefg\x00":                  ErrTooLarge,
		"A" + strings.Repeat("\nk:v", 257) + "\n\n":   ErrTooLarge,
		"A\nk:" + strings.Repeat("v", MaxHeadBytes-4): ErrTooLarge,
	} {
		for _, piece := range []int{1, len(stream)} {
			if _, err := readAll(V12, stream, piece); !errors.Is(err, want) {
				t.Errorf("%.40q: got %v, want %v", stream, err, want)
			}
		}
	}
}

func TestAHeaderCannotEndItsLineOrItsFrame(t *testing.T) {
	f := &Frame{"MESSAGE", []Header{{"a:b", "c:d\r\n\\\x00"}}, []byte("\n\n\x00")}
	for version, want := range map[Version]string{
		V10: "MESSAGE\n" + `a\cb:c:d\r\n\\` + "\uFFFD\ncontent-length:3\n\n\n\n\x00\x00\n",
		V12: "MESSAGE\n" + `a\cb:c\cd\r\n\\` + "\uFFFD\ncontent-length:3\n\n\n\n\x00\x00\n",
	} {
		if got := Append(nil, version, f); string(got) != want {
			t.Errorf("version %v: got %q, want %q", version, got, want)
		}
	}
}

func TestSizeFindsTheEndOfWhatWasWritten(t *testing.T) {
	for _, written := range [][]byte{
		{'\n'},
		Append(nil, V12, &Frame{Command: "A"}),
		Append(nil, V12, &Frame{"A", []Header{{"x-content-length", "9"}}, nil}),
		Append(nil, V12, &Frame{Command: "A", Body: []byte("\x00\n\n\x00\n")}),
	} {
		if got := Size(append(written, "\nB\n\n"...)); got != len(written) {
			t.Errorf("%q has the size %d", written, got)
		}
		for n := range len(written) {
			if got := Size(written[:n]); got != 0 {
				t.Errorf("%q has the size %d", written[:n], got)
			}
		}
	}
}
