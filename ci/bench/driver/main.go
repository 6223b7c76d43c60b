// Driver is the client side of the benchmark for every system that has a Go
// client. It links no server, so that its heap, and with it the collector's
// work, is that of a user's program.
//
//	driver SYSTEM [ADDRESS] JOB...
package main

import (
	"context"
	"fmt"
	"os"

	"example.com/tandem/impl/client"
	"example.com/tandem/netem/bench"
)

func main() {
	workers := map[string]func(context.Context, []string) error{
		"tandem": tandemWorker(), "tandem-borrowing": tandemWorker(client.WithBorrowedPayloads()),
		"nats": natsWorker, "tcp": tcpWorker, "idle": idleWorker, "confirm": confirmWorker,
	}
	if len(os.Args) < 3 || workers[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "driver is started by the benchmark")
		os.Exit(2)
	}
	if err := workers[os.Args[1]](context.Background(), os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// tandemWorker takes the broker's address and a job.
func tandemWorker(options ...client.SubscribeOption) func(context.Context, []string) error {
	return func(ctx context.Context, args []string) error {
		job, err := bench.ParseJob(args[1:])
		if err != nil {
			return err
		}
		c, err := client.Connect(ctx, args[0])
		if err != nil {
			return err
		}
		return bench.Work(job, &bench.Tandem{Context: ctx, Client: c, Job: job, Options: options}, os.Stdin, os.Stdout)
	}
}
