package failover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/netem/internal/network"
	"example.com/tandem/netem/internal/process"
	"example.com/tandem/netem/internal/shaper"
	"example.com/tandem/props/durability"
)

const childMarker = "child"

// TestMain lets the test binary be every process of the lab.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != childMarker {
		os.Exit(m.Run())
	}
	var err error
	switch parent := process.NewChannel(os.Stdin, os.Stdout); os.Args[2] {
	case network.AsShaper:
		err = shaper.Serve(parent)
	case network.AsHost:
		err = serveHost(parent)
	default:
		err = serveBroker(os.Args[2])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// serveBroker runs until SIGTERM, or until the test has gone.
func serveBroker(settings string) error {
	var config struct {
		Data    string
		Cluster broker.Cluster
	}
	if err := json.Unmarshal([]byte(settings), &config); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	running, err := broker.Start(context.Background(), broker.Config{
		Listen: config.Cluster.Members[config.Cluster.Name], Data: config.Data, Cluster: &config.Cluster,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)),
	})
	if err != nil {
		return err
	}
	<-ctx.Done()
	return running.Close(context.Background())
}

// order is what the test tells the clients' host: first the members, and then
// to report on the cluster, or to finish the workload.
type order struct {
	Members map[string]string
	Finish  bool
}

type report struct {
	Cluster client.ClusterInfo
	// Now is on the history's clock.
	Now     time.Duration
	History *durability.History
}

func serveHost(parent *process.Channel) error {
	var first order
	if errors.Join(parent.Send(process.Ready{}), parent.Receive(&first)) != nil {
		return nil //nolint:nilerr // A broker's host is never told anything.
	}
	brokers, began := strings.Join(slices.Collect(maps.Values(first.Members)), ","), time.Now()
	stop, finish := context.WithCancel(context.Background())
	defer finish()
	var answer report
	finished := make(chan error, 1)
	go func() {
		var err error
		answer.History, err = runWorkload(stop, began, brokers)
		finished <- err
	}()
	for next := (order{}); parent.Receive(&next) == nil; next = (order{}) {
		var err error
		if next.Finish {
			finish()
			err = errors.Join(<-finished, parent.Send(answer))
		} else {
			ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
			found, _ := client.ClusterStatus(ctx, brokers) // Without it, no leader is reported.
			cancel()
			err = parent.Send(report{Cluster: found, Now: time.Since(began)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
