package sim

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestMistakesInUsersCodeFailTheRun(t *testing.T) {
	for want, program := range map[string]func(*System, *Client){
		"panic: oops": func(*System, *Client) { panic("oops") },
		"publish on":  func(_ *System, c *Client) { c.Publish("a/#", nil) },
		"subscribe:":  func(_ *System, c *Client) { c.Subscribe("#/a", Handler{}) },
		"is taken":    func(s *System, _ *Client) { s.Start("broker", func(*Client) {}) },
	} {
		failure := Replay(1, HuntOptions{}, func(s *System) { s.Start("app", func(c *Client) { program(s, c) }) })
		if failure == nil || !strings.Contains(failure.Error(), want) {
			t.Errorf("got %v, want %q", failure, want)
		}
	}
}

func TestClientsCrashOnlyIfAsked(t *testing.T) {
	for _, crash := range []bool{false, true} {
		failure := Hunt(HuntOptions{Seeds: 30, CrashClients: crash}, func(s *System) {
			runs := 0
			s.Start("app", func(*Client) {
				runs++
				if runs > 1 {
					s.Fail(errors.New("restarted"))
				}
			})
		})
		if (failure != nil) != crash {
			t.Errorf("CrashClients %v: got %v", crash, failure)
		}
	}
}

type reporter struct{ said string }

func (*reporter) Helper() {}

func (r *reporter) Fatalf(format string, args ...any) { r.said = fmt.Sprintf(format, args...) }

func TestVariablePicksTheSeed(t *testing.T) {
	t.Setenv(SeedVariable, "77")
	var r reporter
	Test(&r, HuntOptions{}, func(s *System) { s.Fail(errors.New("always")) })
	if !strings.Contains(r.said, SeedVariable+"=77") {
		t.Errorf("got %q", r.said)
	}
}

func TestRandomNumbersFollowFromTheSeed(t *testing.T) {
	draw := func(seed uint64) (drawn uint64) {
		if failure := Replay(seed, HuntOptions{}, func(s *System) { drawn = s.Rand().Uint64() }); failure != nil {
			t.Fatal(failure)
		}
		return drawn
	}
	if first, again, other := draw(1), draw(1), draw(2); first != again || first == other {
		t.Errorf("seed 1 drew %d and then %d, and seed 2 drew %d", first, again, other)
	}
}
