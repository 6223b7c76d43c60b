// Tandem is a publish/subscribe system that speaks ZeroMQ's wire protocol.
// This command runs its broker, its clients and the tools that check them.
//
// Data goes to stdout and everything else to stderr. The exit status is 0 for
// success, 1 if the job or the check failed, 2 for bad usage or input, and 3
// for an inconclusive result.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	os.Exit(execute(untilSignal(), newRootCommand()))
}

// untilSignal returns a context that ends at the first SIGINT or SIGTERM, which
// asks for a clean shutdown. A second signal ends the process at once.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		<-signals
		// Nothing is printed, since a blocked stderr may be what is wrong.
		os.Exit(statusFailed)
	}()
	return ctx
}
