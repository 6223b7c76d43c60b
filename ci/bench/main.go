// Bench measures Tandem beside libzmq, NATS and raw TCP, on loopback, and prints
// the tables of docs/reference/performance.md. It builds and starts everything itself, and
// needs Linux, gcc and Debian's libzmq3-dev.
//
//	go run -C ci/bench . [-rounds 5] [-for 1s] [-only REGEXP]
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if len(os.Args) == 3 && os.Args[1] == "match" {
		return matchWorker(os.Args[2])
	}
	rounds := flag.Int("rounds", 5, "how often to repeat each measurement")
	duration := flag.Duration("for", time.Second, "how long each measurement sends")
	only := flag.String("only", "", "measure only the rows whose names match this `regexp`")
	flag.Parse()
	wanted, err := regexp.Compile(*only)
	if err != nil || *rounds < 1 {
		return fmt.Errorf("-only must be a regular expression and -rounds positive: %w", err)
	}
	workspace, err := build(ctx)
	if err != nil {
		return err
	}
	defer workspace.remove()

	rows := slices.DeleteFunc(workspace.rows(*duration), func(r *row) bool { return !wanted.MatchString(r.name) })
	// Rounds are outermost, so that a change in the machine's speed affects
	// every contender alike.
	for round := range *rounds {
		for _, r := range rows {
			fmt.Fprintf(os.Stderr, "round %d of %d: %s\n", round+1, *rounds, r.name)
			if err := r.measure(ctx, round); err != nil {
				return err
			}
		}
	}
	printTables(os.Stdout, rows)
	return nil
}
