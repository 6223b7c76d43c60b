package main

import (
	"strings"
	"testing"
	"time"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`plain "é" 温度 \ �`:       `plain "é" 温度 \ �`,
		"a\tb\r\n\x00\x7f":       `a\tb\r\n\x00\x7f`,
		"\x1b]0;title\a":         `\x1b]0;title\a`,
		"\xff\u009b\u202e\u2028": `\xff\u009b\u202e\u2028`,
	} {
		if got := escape(text); got != want {
			t.Errorf("escape(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestProgressOverwritesAndClearsItsLine(t *testing.T) {
	var out strings.Builder
	line := &progress{out: &out}
	line.showf("%s", "long\n")
	line.drawn = time.Now().Add(time.Hour)
	line.showf("too soon")
	line.drawn = time.Time{}
	line.showf("ok")
	line.clear()
	if want := "long\\n\rok    \r\r  \r"; out.String() != want {
		t.Errorf("drew %q, want %q", &out, want)
	}
}
