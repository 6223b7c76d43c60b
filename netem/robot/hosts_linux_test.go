package robot_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/netem/internal/network"
	"example.com/tandem/netem/internal/process"
	"example.com/tandem/netem/internal/shaper"
	"example.com/tandem/netem/robot"
)

const (
	childMarker = "child"
	// patience bounds every wait, and keeps a starved process from being taken for dead.
	patience = 2 * time.Minute
)

// TestMain lets the test binary be every process of the lab.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != childMarker {
		os.Exit(m.Run())
	}
	parent, serve := process.NewChannel(os.Stdin, os.Stdout), serveHost
	if os.Args[2] == network.AsShaper {
		serve = shaper.Serve
	}
	if err := serve(parent); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// role is the first thing that a host is told. The host answers once it has taken the role on.
type role struct {
	Name, Broker string
	Mode         client.Mode
	CameraOn     bool
}

// viewing tells a viewer to watch until it has had so many of each, and then to give a command if there is one.
type viewing struct {
	Frames, Poses int
	PerFrame      time.Duration
	Command       string
}

type viewed struct {
	robot.Seen
	Took   time.Duration
	Answer string
}

// serveHost runs until the lab kills it.
func serveHost(parent *process.Channel) error {
	var r role
	if err := parent.Send(process.Ready{}); err != nil {
		return err
	}
	if err := parent.Receive(&r); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	silent := slog.New(slog.DiscardHandler)
	switch r.Name {
	case "broker":
		if _, err := broker.Start(ctx, broker.Config{Listen: r.Broker, Mode: r.Mode, Grace: -1, Lease: patience, Reach: patience, Logger: silent}); err != nil {
			return err
		}
		return parent.Ask(process.Ready{}, &r)
	case "robot":
		onBoard, err := robot.Start(ctx, r.Broker, client.WithLogger(silent))
		if err == nil {
			err = parent.Send(process.Ready{})
		}
		if err != nil {
			return err
		}
		return onBoard.Run(ctx, r.CameraOn)
	default:
		viewer, err := robot.Watch(ctx, r.Broker, client.WithLogger(silent))
		if err != nil {
			return err
		}
		return serveViewer(ctx, parent, viewer)
	}
}

func serveViewer(ctx context.Context, parent *process.Channel, viewer *robot.Viewer) error {
	for answer := any(process.Ready{}); ; {
		var order viewing
		var result viewed
		err := parent.Ask(answer, &order)
		if err != nil {
			return err
		}
		viewer.Reset()
		began := time.Now()
		result.Seen, err = viewer.View(ctx, order.PerFrame, func(s *robot.Seen) bool { return s.Frames >= order.Frames && s.Poses >= order.Poses })
		result.Took = time.Since(began)
		if err == nil && order.Command != "" {
			result.Answer, err = viewer.Command(ctx, order.Command)
		}
		if err != nil {
			return err
		}
		answer = result
	}
}
