package latency

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	header = "publisher,subscriber,sequence,due_ns,sent_ns,received_ns,latency_us,topic,version\n"
	row    = "p,s,7,1800000000000000001,1800000000000000500,1800000000002500001,2500.000,a/b,1\n"
)

var sample = Sample{"p", "s", "a/b", 7, 1800000000000000001, 1800000000000000500, 1800000000002500001}

func TestVersionOneIsWrittenAsDocumented(t *testing.T) {
	if got := written(t, sample); got != header+row {
		t.Errorf("wrote\n%s", got)
	}
}

func TestTextStaysText(t *testing.T) {
	for _, topic := range []string{"=1+1", "@x", "-1", "'quoted", " padded", "\t=1", "a,\"b\"\nc"} {
		tricky := sample
		tricky.Topic = topic
		file := written(t, tricky)
		if strings.ContainsAny(topic[:1], "=@-\t") && !strings.Contains(file, "'"+topic) {
			t.Errorf("a spreadsheet would run %q", file)
		}
		if got, err := Read("f", strings.NewReader(file)); err != nil || !slices.Equal(got, []Sample{tricky}) {
			t.Errorf("%q came back as %v, %v", topic, got, err)
		}
	}
}

func TestResavedFilesMeanTheSame(t *testing.T) {
	for name, file := range map[string]string{
		"windows":    "\ufeff" + strings.ReplaceAll(header+row, "\n", "\r\n"),
		"macintosh":  strings.ReplaceAll(header+row, "\n", "\r"),
		"semicolons": strings.ReplaceAll(header+row, ",", ";"),
		"titled":     "My run\n\n" + strings.ToUpper(header) + ",,,\n" + row,
		"joined":     header + row + header,
		"reordered":  "topic,received_ns,sent_ns,due_ns,sequence,subscriber,publisher\na/b,1800000000002500001,1800000000000000500,1800000000000000001,7,s,p",
	} {
		if got, err := Read(name, strings.NewReader(file)); err != nil || !slices.Equal(got, []Sample{sample}) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestBadFilesAreRefusedWithThePlace(t *testing.T) {
	for file, want := range map[string]string{
		"":                      "f: no header",
		row:                     "f: no header",
		header + row + row[:60]: "f:3: 6 fields",
		header + "\"p,s\n":      "f:2: ",
		header + strings.Replace(row, ",1\n", ",2\n", 1):                   `f:2: version is "2"`,
		header + strings.Replace(row, "1800000000000000001", "1.8E+18", 1): `f:2: due_ns is "1.8E+18"`,
	} {
		if _, err := Read("f", strings.NewReader(file)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
}

func TestSummary(t *testing.T) {
	got := Distribution{100, 200, 200, 205, 400, 500, 700, 895}.Summary()
	got.StandardDeviation = math.Round(got.StandardDeviation)
	want := Summary{
		Count: 8, Mean: 400, StandardDeviation: 281, Min: 100, P25: 200, P50: 205, P75: 500, P90: 895, P99: 895, Max: 895,
		MostCommon: Bucket{From: 200, To: 250, Count: 3},
	}
	if got != want {
		t.Errorf("got %+v", got)
	}
	if one := (Distribution{-5}).Summary(); one.StandardDeviation != 0 || one.MostCommon != (Bucket{-5, -4, 1}) {
		t.Errorf("one sample gave %+v", one)
	}
}

func written(t *testing.T, samples ...Sample) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "samples.csv")
	saveErr := Save(path, slices.Values(samples))
	text, err := os.ReadFile(path)
	if err := errors.Join(saveErr, err); err != nil {
		t.Fatal(err)
	}
	return string(text)
}
