// Driver is the client side of the benchmark for every system that has a Go
// client. It links no server, so that its heap, and with it the collector's
// work, is that of a user's program.
//
//	driver SYSTEM ADDRESS JOB...
package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/nats-io/nats.go"

	"example.com/tandem/impl/client"
	"example.com/tandem/netem/bench"
)

func main() {
	workers := map[string]func(context.Context, []string) error{
		"tandem": liveWorker(openTandem()), "tandem-borrowing": liveWorker(openTandem(client.WithBorrowedPayloads())),
		"nats": liveWorker(openNATS), "tcp": liveWorker(openTCP), "idle": idleWorker, "confirm": confirmWorker,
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

// opener connects to one system's server, for a job.
type opener func(ctx context.Context, address string, job bench.Job) (bench.Endpoint, error)

// liveWorker takes the server's address and a job.
func liveWorker(open opener) func(context.Context, []string) error {
	return func(ctx context.Context, args []string) error {
		job, err := bench.ParseJob(args[1:])
		if err != nil {
			return err
		}
		endpoint, err := open(ctx, args[0], job)
		if err != nil {
			return err
		}
		return bench.Work(job, endpoint, os.Stdin, os.Stdout)
	}
}

func openTandem(options ...client.SubscribeOption) opener {
	return func(ctx context.Context, address string, job bench.Job) (bench.Endpoint, error) {
		c, err := client.Connect(ctx, address)
		return &bench.Tandem{Context: ctx, Client: c, Job: job, Options: options}, err
	}
}

const idleClients = 10_000

// idleWorker takes a system's name and its server's address.
func idleWorker(ctx context.Context, args []string) error {
	join := func(name string) error {
		c, err := client.Connect(ctx, args[1])
		if err == nil {
			_, err = c.Subscribe(ctx, "idle/"+name)
		}
		return err
	}
	if args[0] == "NATS" {
		join = func(name string) error {
			conn, err := nats.Connect(args[1])
			if err != nil {
				return err
			}
			if _, err := conn.Subscribe("idle."+name, func(*nats.Msg) {}); err != nil {
				return err
			}
			return conn.Flush()
		}
	}
	for i := range idleClients {
		if err := join(fmt.Sprint(i)); err != nil {
			return err
		}
	}
	fmt.Println("ready")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}
