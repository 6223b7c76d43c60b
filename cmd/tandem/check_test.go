package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"example.com/tandem/cmd/tandem/internal/check"
)

func checkJSON(t *testing.T, status int, args ...string) (result struct {
	Verdict       string
	Seeds, States int
	Failure       check.Failure
},
) {
	t.Helper()
	p := runTandem(t, status, append([]string{"check", "--json", "--out", t.TempDir()}, args...)...)
	if err := json.Unmarshal([]byte(p.stdout.String()), &result); err != nil {
		t.Fatal(err)
	}
	return result
}

func TestCheckFindsTheRacesOfHandMadeProtocols(t *testing.T) {
	for protocol, want := range map[string]string{"naive": "never discovered", "acked": "first message is lost"} {
		failure := checkJSON(t, statusFailed, "--protocol", protocol).Failure
		if failure.Guarantee != "no-missed-join" || !strings.Contains(failure.Text, want) {
			t.Errorf("%s: got %+v", protocol, failure)
		}
		replayed := runTandem(t, statusFailed, "replay", failure.File)
		if !strings.Contains(replayed.stdout.String(), "VIOLATION of no-missed-join") || replayed.stderr.String() != "" {
			t.Errorf("%s: got\n%s%s", protocol, replayed.stdout.String(), replayed.stderr.String())
		}
	}
}

func TestCheckFindsNothingInTandem(t *testing.T) {
	if result := checkJSON(t, 0, "--protocol", "tandem", "--suite", "live", "--seed", "1", "--seeds", "5"); result.Verdict != "pass" || result.Seeds != 5 || result.States == 0 {
		t.Errorf("got %+v", result)
	}
}

func TestCheckThatRunsOutOfTimeIsNoPass(t *testing.T) {
	if result := checkJSON(t, statusInconclusive, "--exhaustive", "--only", "direct-two-by-two", "--for", "1ms"); result.Verdict != "inconclusive" {
		t.Errorf("got %+v", result)
	}
}

func TestReplaySaysWhenTheRunDiffers(t *testing.T) {
	page := filepath.Join(t.TempDir(), "page.html")
	p := runTandem(t, 0, "replay", "../../props/testdata/unregister-after-unnoticed-expiry.json", "--html", page)
	if drawn, _ := os.ReadFile(page); !strings.Contains(p.stderr.String(), "another build") || !strings.Contains(string(drawn), "pause of c1") {
		t.Errorf("got %s", p.stderr.String())
	}
}

func TestReplayReadsAFailureSavedOnWindows(t *testing.T) {
	saved, err := os.ReadFile("../../props/testdata/unregister-after-unnoticed-expiry.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, form := range []encoding.Encoding{unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		text, err := form.NewEncoder().String(string(saved))
		if err != nil {
			t.Fatal(err)
		}
		runTandem(t, 0, "replay", fileWith(t, "failure.json", text)).awaitStdout("PASS")
	}
}

func TestCheckAndReplayRefuseBadInput(t *testing.T) {
	for _, args := range [][]string{
		{"check", "--seeds", "0"}, {"check", "--suite", "none"}, {"check", "--protocol", "none"},
		{"check", "--seeds", "1", "--for", "1s"}, {"replay", "check.go"}, {"replay", "."},
	} {
		runTandem(t, statusBadInput, args...)
	}
}
