package main

import (
	"go/format"
	"strings"
	"testing"
)

const checkout = "../.."

func TestEveryBugStillApplies(t *testing.T) {
	bugs, err := loadBugs(checkout)
	if err != nil || len(bugs) == 0 {
		t.Fatalf("%d bugs were loaded: %v", len(bugs), err)
	}
	for _, b := range bugs {
		texts, err := b.apply(checkout)
		if err != nil {
			t.Error(err)
		}
		for path, text := range texts {
			if _, err := format.Source([]byte(text)); err != nil {
				t.Errorf("%s leaves %s unreadable: %v", b.name, path, err)
			}
		}
	}
}

func TestBugThatNoLongerAppliesSaysSo(t *testing.T) {
	b, err := parseBug("stale", "format: 1\nwhat: Nothing.\nbreaks: once\n--- in go.mod\nno such line\n--- becomes\n")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := b.apply(checkout); err == nil || !strings.Contains(err.Error(), "0 times") {
		t.Errorf("got %v", err)
	}
}
