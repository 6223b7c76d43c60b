package client

import (
	"context"
	"errors"
	"fmt"
	"io"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/archive"
	"example.com/tandem/impl/internal/embedded"
	"example.com/tandem/impl/internal/host"
	core "example.com/tandem/model/client"
	"example.com/tandem/model/status"
	"example.com/tandem/model/wire"
)

type (
	// ClusterInfo is a cluster as one member sees it: see [status.Cluster].
	ClusterInfo = status.Cluster
	// ClusterMember is one of its brokers: see [status.Member].
	ClusterMember = status.Member
)

// ClusterStatus returns the leader's view or, failing that, another member's.
//
// It needs no Client, since it must work on a cluster that has no leader to serve
// one. It takes brokers as Connect takes its address, and of the options only WithCongestion,
// and WithToken and WithTLS, which must permit administering every topic.
func ClusterStatus(ctx context.Context, brokers string, options ...Option) (ClusterInfo, error) {
	return operate(ctx, brokers, options, &wire.Operate{Operation: wire.ShowMembers})
}

// AddMember admits a broker to a cluster. It gets its vote once it has been
// started, with an empty data directory, and has caught up. The address at is
// where it listens; brokers and options are as for [ClusterStatus].
func AddMember(ctx context.Context, brokers, name, at string, options ...Option) (ClusterInfo, error) {
	at, err := address.ParseRemote(at)
	if err != nil {
		return ClusterInfo{}, fmt.Errorf("member %q: %w", name, err)
	}
	return operate(ctx, brokers, options, &wire.Operate{Operation: wire.AddMember, Name: name, Address: at})
}

// RemoveMember sees to it that a cluster has no member of that name. It is
// refused if those that remain would lack a connected majority. Brokers and
// options are as for [ClusterStatus].
func RemoveMember(ctx context.Context, brokers, name string, options ...Option) (ClusterInfo, error) {
	return operate(ctx, brokers, options, &wire.Operate{Operation: wire.RemoveMember, Name: name})
}

func operate(ctx context.Context, brokers string, options []Option, request *wire.Operate) (found ClusterInfo, err error) {
	err = adminCall(ctx, brokers, options, request, func(answer *core.AdminAnswer) error {
		found = answer.Cluster
		return nil
	})
	return found, err
}

// Backup writes the durable state of a running broker or cluster, as it stood
// at one moment after the call began. After an error, discard what was written.
// Brokers and options are as for [ClusterStatus]; broker.Restore reads the result.
func Backup(ctx context.Context, brokers string, backup io.Writer, options ...Option) error {
	out := archive.NewWriter(backup)
	if err := adminCall(ctx, brokers, options, &wire.Fetch{}, func(page *core.AdminAnswer) error { return out.Add(page.Pairs) }); err != nil {
		return err
	}
	return out.Close()
}

// adminCall runs an operator's call on a host of its own, and passes each answer to take.
func adminCall(ctx context.Context, brokers string, options []Option, call wire.Frame, take func(*core.AdminAnswer) error) error {
	settings, err := configure(brokers, options)
	if err != nil {
		return err
	}
	admin, notified := core.NewAdmin(settings.config.Brokers, call), make(chan struct{}, 1)
	h := settings.start(admin, host.Options{Embedded: embedded.Of(ctx), Notify: func(uint64) { signal(notified) }})
	defer h.Close()
	for {
		now := h.Lock()
		if ctx.Err() != nil {
			admin.Cancel(now, context.Cause(ctx))
		}
		answer, err := admin.Next(now)
		h.Unlock()
		if errors.Is(err, core.ErrWait) {
			h.Wait(notified, ctx.Done())
		} else if err != nil {
			return err
		} else if err := take(answer); err != nil || !answer.More {
			return err
		}
	}
}
