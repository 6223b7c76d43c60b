package role

import (
	"context"

	"example.com/tandem/impl/broker"
	"example.com/tandem/netem/internal/process"
)

// startBroker leaves the broker running for as long as the process.
func startBroker(lab *process.Channel, address string, mode broker.Mode) error {
	// On a new network there are no clients of an earlier broker to wait for.
	const noGrace = -1
	if _, err := broker.Start(context.Background(), broker.Config{Listen: address, Mode: mode, Grace: noGrace}); err != nil {
		return err
	}
	return lab.Send(process.Ready{})
}
