package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/archive"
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
// one. It takes brokers as Connect takes its address, and of the options only
// WithToken and WithTLS, which must permit administering every topic.
func ClusterStatus(ctx context.Context, brokers string, options ...Option) (found ClusterInfo, err error) {
	err = runErrand(ctx, brokers, options, func(v *visit) error {
		if err := v.operate(&wire.Operate{Operation: wire.ShowMembers}, &found); err != nil || found.Leader == found.From {
			return err
		}
		return errSecondBest
	})
	return found, err
}

// AddMember admits a broker to a cluster. It gets its vote once it has been
// started, with an empty data directory, and has caught up. The address at is
// where it listens; brokers and options are as for [ClusterStatus].
func AddMember(ctx context.Context, brokers, name, at string, options ...Option) (ClusterInfo, error) {
	at, err := address.ParseRemote(at)
	if err != nil {
		return ClusterInfo{}, fmt.Errorf("member %q: %w", name, err)
	}
	return changeMembers(ctx, brokers, options, &wire.Operate{Operation: wire.AddMember, Name: name, Address: at})
}

// RemoveMember sees to it that a cluster has no member of that name. It is
// refused if those that remain would lack a connected majority. Brokers and
// options are as for [ClusterStatus].
func RemoveMember(ctx context.Context, brokers, name string, options ...Option) (ClusterInfo, error) {
	return changeMembers(ctx, brokers, options, &wire.Operate{Operation: wire.RemoveMember, Name: name})
}

func changeMembers(ctx context.Context, brokers string, options []Option, request *wire.Operate) (found ClusterInfo, err error) {
	err = runErrand(ctx, brokers, options, func(v *visit) error { return v.operate(request, &found) })
	return found, err
}

func (v *visit) operate(request *wire.Operate, found *ClusterInfo) error {
	var answer wire.Operated
	if err := v.exchange(request, &answer); err != nil {
		return err
	}
	*found = ClusterInfo{}
	return json.Unmarshal([]byte(answer.JSON), found)
}

// Backup writes the durable state of a running broker or cluster, as it stood
// at one moment after the call began. After an error, discard what was written.
// Brokers and options are as for [ClusterStatus]; broker.Restore reads the result.
func Backup(ctx context.Context, brokers string, backup io.Writer, options ...Option) error {
	return runErrand(ctx, brokers, options, func(v *visit) error {
		out := archive.NewWriter(backup)
		for page := (wire.Fetched{More: true}); page.More; v.final = true {
			if err := v.exchange(&wire.Fetch{}, &page); err != nil {
				return err
			}
			if err := out.Add(page.Pairs); err != nil {
				v.final = true
				return err
			}
		}
		return out.Close()
	})
}

// errSecondBest is an answer that will do if nobody has a better one.
var errSecondBest = errors.New("not the leader's answer")
