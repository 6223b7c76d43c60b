package driver

import (
	"context"
	"time"
)

// Drift returns how much a clock has gained by now, or lost if that is negative. It is how
// the lab gives one process a clock of its own, which may run at up to twice the true rate.
type Drift func() time.Duration

type driftKey struct{}

// WithDrift returns a context that gives that drift to the clients and brokers which start with it.
func WithDrift(ctx context.Context, drift Drift) context.Context {
	return context.WithValue(ctx, driftKey{}, drift)
}

// DriftOf returns a context's drift, or nil.
func DriftOf(ctx context.Context) Drift {
	drift, _ := ctx.Value(driftKey{}).(Drift)
	return drift
}
