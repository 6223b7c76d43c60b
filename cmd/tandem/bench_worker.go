package main

import (
	"errors"
	"sync"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/client"
	"example.com/tandem/netem/bench"
)

// benchWorker is one of the processes that `tandem bench` starts.
type benchWorker struct {
	connector *connector
	confirm   bool

	mutex   sync.Mutex
	clients []*client.Client
}

func newBenchWorkerCommand() *cobra.Command {
	command := &cobra.Command{Use: "worker", Short: "Play one part in a measurement", Hidden: true}
	w := &benchWorker{connector: newConnector(command)}
	command.Flags().BoolVar(&w.confirm, "confirm", false, "use confirmed publishes and queues")
	command.RunE = func(_ *cobra.Command, args []string) error {
		job, err := bench.ParseJob(args)
		if err != nil {
			return badInput(err)
		}
		names := bench.TandemNames(job)
		err = bench.Work(job, func() (bench.Endpoint, error) { return w.open(names) }, command.InOrStdin(), command.OutOrStdout())
		return errors.Join(err, w.close())
	}
	return command
}

func (w *benchWorker) open(names *bench.Names) (bench.Endpoint, error) {
	connected, err := w.connector.connect()
	if err != nil {
		return nil, err
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.clients = append(w.clients, connected)
	endpoint := bench.Tandem{Context: w.connector.command.Context(), Client: connected, Names: names}
	if w.confirm {
		return &bench.Confirmed{Tandem: endpoint}, nil
	}
	return &endpoint, nil
}

func (w *benchWorker) close() (err error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, connected := range w.clients {
		err = errors.Join(err, w.connector.close(connected))
	}
	return err
}
