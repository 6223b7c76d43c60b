package broker

import (
	"errors"
	"log/slog"
	"testing"
)

func TestHealthFailsWhileTheEventLoopIsStuck(t *testing.T) {
	t.Parallel()
	b, err := Start(t.Context(), Config{Listen: "127.0.0.1:0", Grace: -1, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	b.host.Lock()
	stuck := b.health(t.Context())
	b.host.Unlock()
	if !errors.Is(stuck, errStuck) {
		t.Errorf("a broker that is stuck in a step gave %v", stuck)
	}
	// On a busy machine a sound broker may miss a check too.
	const tries = 20
	err = errStuck
	for i := 0; i < tries && err != nil; i++ {
		err = b.health(t.Context())
	}
	if err := errors.Join(err, b.Close(t.Context())); err != nil {
		t.Error(err)
	}
}
