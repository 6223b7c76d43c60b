// Driver is the client side of the benchmark for every system that has a Go
// client. It links no server, as a user's program does not.
//
//	driver [-ca FILE] SYSTEM ADDRESS JOB...
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/nats-io/nats.go"

	"example.com/tandem/impl/client"
	"example.com/tandem/netem/bench"
)

// gcPercent is every client's setting, unless GOGC gives another. Go collects whenever the heap
// has doubled, and the heap of a program that only counts messages is almost empty. This makes it
// collect as seldom as a program that holds 14 MiB does by default.
const gcPercent = 700

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	workers := map[string]func(context.Context, []string) error{
		"tandem": liveWorker(tandemAs(plain)), "tandem-borrowing": liveWorker(tandemAs(borrowing)), "tandem-batching": liveWorker(tandemAs(batching)),
		"tandem-confirmed": liveWorker(tandemAs(confirmed(""))), "tandem-keyed": liveWorker(tandemAs(confirmed("key"))),
		"nats": liveWorker(openNATS), "jetstream": liveWorker(openJetStream), "tcp": liveWorker(openTCP),
		"idle": idleWorker, "confirm": confirmWorker, "request": requestWorker,
	}
	flag.Parse()
	if flag.NArg() < 2 || workers[flag.Arg(0)] == nil {
		fmt.Fprintln(os.Stderr, "driver is started by the benchmark")
		os.Exit(2)
	}
	if err := workers[flag.Arg(0)](context.Background(), flag.Args()[1:]); err != nil {
		fail(err)
	}
}

func fail(err error) {
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

var authority = flag.String("ca", "", "speak TLS, and trust the authority in this `file`")

// trustedAuthority returns nil if the driver is not to speak TLS.
func trustedAuthority() (config *tls.Config, err error) {
	if *authority != "" {
		var text []byte
		text, err = os.ReadFile(*authority)
		config = &tls.Config{RootCAs: x509.NewCertPool()}
		config.RootCAs.AppendCertsFromPEM(text)
	}
	return config, err
}

// opener returns the way to make one system's clients, for a job.
type opener func(ctx context.Context, address string, job bench.Job) func() (bench.Endpoint, error)

// liveWorker takes the server's address and a job.
func liveWorker(open opener) func(context.Context, []string) error {
	return func(ctx context.Context, args []string) error {
		job, err := bench.ParseJob(args[1:])
		if err != nil {
			return err
		}
		return bench.Work(job, open(ctx, args[0], job), os.Stdin, os.Stdout)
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
