package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/impl/client"
	"example.com/tandem/netem/bench"
)

type benchOptions struct {
	load    bench.Load
	repeats int
	confirm bool
	json    bool
}

// benchResult is the output of --json.
type benchResult struct {
	Mode        client.Mode `json:"mode"`
	Subscribers int         `json:"subscribers"`
	SizeBytes   int         `json:"size_bytes"`
	PacedRate   int         `json:"paced_rate"`
	Topics      int         `json:"topics"`
	Publishers  int         `json:"publishers"`
	Confirmed   bool        `json:"confirmed"`
	bench.Summary
}

func newBenchCommand() *cobra.Command {
	var options benchOptions
	command := &cobra.Command{
		Use:   "bench",
		Short: "Measure a broker's rate and latency from this machine",
		Long: `Measure a broker's rate and latency from this machine.

The publishers share a process, and each subscriber has one of its own. They use
default settings, on topics under bench/. Each repeat sends flat out, then at
--rate, and then bounces one message. Deliveries are counted at the subscribers.
The exit status is 1 if any was lost.

With --confirm, each subscriber consumes and acknowledges from an exclusive queue,
and each publisher keeps 256 confirmed publishes in flight. The broker needs
--data or --in-memory.`,
		Example: `  tandem bench
  tandem bench --subscribers 16 --size 1KiB --json
  tandem bench --topics 5000 --publishers 8
  tandem bench --confirm --size 1KiB`,
		Args: arguments(0, 0),
	}
	connector, flags := newConnector(command), command.Flags()
	flags.Var(flagvalue.Count(&options.load.Subscribers, 1).Positive(), "subscribers", "how many subscriber processes to start")
	flags.Var(flagvalue.Count(&options.load.Publishers, 1).Positive(), "publishers", "how many clients publish at once")
	flags.Var(flagvalue.Count(&options.load.Topics, 1).Positive(), "topics", "how many topics each message's is drawn from")
	flags.BoolVar(&options.confirm, "confirm", false, "publish with confirmation, into a queue for each subscriber")
	flags.Var(flagvalue.Size(&options.load.Size, 64), "size", "the size of each payload")
	flags.Var(flagvalue.WholeRate(&options.load.Rate, 10_000), "rate", "the pace while latency is measured")
	flags.Var(flagvalue.Duration(&options.load.Duration, time.Second).Positive(), "for", "how long each measurement sends")
	flags.Var(flagvalue.Count(&options.repeats, 3).Positive(), "repeats", "how many times to take each measurement")
	flags.BoolVar(&options.json, "json", false, "print one JSON object")
	command.RunE = func(*cobra.Command, []string) error { return runBench(connector, options) }
	return group(command, newBenchWorkerCommand())
}

func runBench(connector *connector, options benchOptions) error {
	const maxSubscribers, maxTopics = 1024, 1_000_000
	command := connector.command
	if options.load.Size < bench.MinSize || options.load.Subscribers > maxSubscribers {
		return badInputf("--size must be at least %dB, and --subscribers at most %d", bench.MinSize, maxSubscribers)
	}
	if options.load.Publishers > bench.MaxPublishers || options.load.Topics > maxTopics {
		return badInputf("--publishers must be at most %d, and --topics at most %d", bench.MaxPublishers, maxTopics)
	}
	connected, err := connector.connect()
	if err != nil {
		return err
	}
	result := benchResult{
		Mode: connected.Mode(), Subscribers: options.load.Subscribers, SizeBytes: options.load.Size, PacedRate: options.load.Rate,
		Topics: options.load.Topics, Publishers: options.load.Publishers, Confirmed: options.confirm,
	}
	self, selfErr := os.Executable()
	if err := errors.Join(connector.close(connected), selfErr); err != nil {
		return err
	}
	// Workers connect as this command was told to.
	worker, known := []string{self, "bench", "worker"}, newBenchWorkerCommand().Flags()
	command.Flags().Visit(func(flag *pflag.Flag) {
		if known.Lookup(flag.Name) != nil {
			worker = append(worker, "--"+flag.Name+"="+flag.Value.String())
		}
	})
	progress := newProgress(command)
	result.Summary, err = bench.Summarize(command.Context(), worker, options.load, options.repeats, func(repeat int) {
		progress.showf("repeat %d of %d", repeat, options.repeats)
	})
	progress.clear()
	if err != nil {
		return err
	}
	if options.json {
		err = printJSON(command.OutOrStdout(), result)
	} else {
		result.print(command.OutOrStdout())
	}
	if result.Lost > 0 {
		return fmt.Errorf("%d deliveries were lost", result.Lost)
	}
	return err
}

func (r *benchResult) print(out io.Writer) {
	fmt.Fprintf(out, "%s mode, %d to %d, %d B", r.Mode, r.Publishers, r.Subscribers, r.SizeBytes)
	if r.Topics > 1 {
		fmt.Fprintf(out, ", %d topics", r.Topics)
	}
	if r.Confirmed {
		fmt.Fprint(out, ", confirmed")
	}
	fmt.Fprintf(out, "\n%-32s %12s %12s %12s\n", "", "median", "min", "max")
	row := func(name string, s bench.Spread) {
		fmt.Fprintf(out, "%-32s %12.0f %12.0f %12.0f\n", name, s.Median, s.Min, s.Max)
	}
	row("deliveries a second", r.PerSecond)
	row(fmt.Sprintf("latency at %d/s, p50 µs", r.PacedRate), r.PacedP50)
	row(fmt.Sprintf("latency at %d/s, p99 µs", r.PacedRate), r.PacedP99)
	row("round trip, p50 µs", r.RoundTripP50)
	row("round trip, p99 µs", r.RoundTripP99)
}
