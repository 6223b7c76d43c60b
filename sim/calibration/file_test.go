package calibration

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestSavedCalibrationIsFound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "calibration.yaml")
	t.Setenv("TANDEM_CALIBRATION", path)
	if got, err := Find(""); err != nil || got != Default() {
		t.Errorf("with no file: got %+v, %v", got, err)
	}
	if _, err := Find(path); err == nil {
		t.Error("a file that was asked for by name may not be missing")
	}
	want := Calibration{Source: path, Cores: 3, VariationPercent: 29}
	for i, constant := range want.Constants() {
		*constant.Value = 1001 << i
	}
	if err := want.Save(path); err != nil {
		t.Fatal(err)
	}
	if got, err := Find(""); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if got, err := Find(None); err != nil || got != Default() {
		t.Errorf("with none: got %+v, %v", got, err)
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"novel: 1\nversion: 2": "c.yaml:2: version: this build reads version 1",
		"wake: 20":             "missing its unit",
		"wake: 2min":           "out of range",
		"cores: 0":             "out of range",
		"wkae: 20us":           `did you mean "wake"?`,
		"":                     "empty",
	} {
		if _, err := Parse("c.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
