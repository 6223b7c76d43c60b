package sim_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/sim"
)

func TestOneHandlerRunsOnSocketsAndInTheSimulator(t *testing.T) {
	t.Parallel()
	t.Run("simulator", func(t *testing.T) {
		sim.Test(t, sim.HuntOptions{Seeds: 30, CrashClients: true}, robotAndOperator(false))
	})
	for _, mode := range []broker.Mode{broker.Routing, broker.Direct, broker.Overlay} {
		t.Run("sockets in "+mode.String(), func(t *testing.T) {
			const steps = 5
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			b, err := broker.Start(ctx, broker.Config{Listen: "127.0.0.1:0", Mode: mode, Grace: -1, Data: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
			if err != nil {
				t.Fatal(err)
			}
			r, served := newRobot(false), make(chan error)
			serving, stop := context.WithCancel(ctx)
			go func() { served <- r.serve(serving, b.Address()) }()
			err = operate(ctx, b.Address(), steps, time.Millisecond)
			stop()
			if ended := <-served; !errors.Is(ended, context.Canceled) {
				t.Errorf("the robot ended with %v", ended)
			}
			if err := errors.Join(err, b.Close(ctx)); err != nil || r.position() != steps {
				t.Errorf("the robot took %d steps of %d: %v", r.position(), steps, err)
			}
		})
	}
}

type transcript struct{ said string }

func (*transcript) Helper() {}

func (r *transcript) Fatalf(format string, args ...any) { r.said = fmt.Sprintf(format, args...) }

func TestABugInAHandlerIsFoundAndRepeatedBySeed(t *testing.T) {
	var found transcript
	sim.Test(&found, sim.HuntOptions{}, robotAndOperator(true))
	seed := regexp.MustCompile(sim.SeedVariable + `=(\d+)`).FindStringSubmatch(found.said)
	if seed == nil || !strings.Contains(found.said, "the operator finished: true") {
		t.Fatalf("the hunt said %q", found.said)
	}
	t.Setenv(sim.SeedVariable, seed[1])
	for range 3 {
		var again transcript
		sim.Test(&again, sim.HuntOptions{}, robotAndOperator(true))
		if again != found {
			t.Fatalf("the hunt said %q, and its seed %q", found.said, again.said)
		}
	}
	sim.Test(t, sim.HuntOptions{}, robotAndOperator(false)) // The same seed passes once the bug is mended.
}
