package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/tandem/impl/client"
	"example.com/tandem/netem/bench"
)

func init() { addCommand(newBenchCommand) }

type benchOptions struct {
	load    bench.Load
	repeats int
	json    bool
}

// benchResult is the output of --json.
type benchResult struct {
	Mode         client.Mode  `json:"mode"`
	Subscribers  int          `json:"subscribers"`
	SizeBytes    int          `json:"size_bytes"`
	PacedRate    int          `json:"paced_rate"`
	Lost         int64        `json:"lost"`
	PerSecond    bench.Spread `json:"deliveries_per_second"`
	PacedP50     bench.Spread `json:"paced_p50_us"`
	PacedP99     bench.Spread `json:"paced_p99_us"`
	RoundTripP50 bench.Spread `json:"round_trip_p50_us"`
	RoundTripP99 bench.Spread `json:"round_trip_p99_us"`
}

func newBenchCommand() *cobra.Command {
	var options benchOptions
	command := &cobra.Command{
		Use:   "bench",
		Short: "Measure a broker's rate and latency from this machine",
		Long: `Measure a broker's rate and latency from this machine.

The publisher and each subscriber are processes of their own, with default
settings, on topics under bench/. Each repeat sends flat out, then at --rate, and
then bounces one message. Deliveries are counted at the subscribers. The exit
status is 1 if any was lost.`,
		Example: `  tandem bench
  tandem bench --subscribers 16 --size 1KiB --json`,
		Args: arguments(0, 0),
	}
	connector, flags := newConnector(command), command.Flags()
	flags.Var(countFlag(&options.load.Subscribers, 1).positive(), "subscribers", "how many subscriber processes to start")
	flags.Var(sizeFlag(&options.load.Size, 64), "size", "the size of each payload")
	flags.Var(wholeRateFlag(&options.load.Rate, 10_000), "rate", "the pace while latency is measured")
	flags.Var(durationFlag(&options.load.Duration, time.Second).positive(), "for", "how long each measurement sends")
	flags.Var(countFlag(&options.repeats, 3).positive(), "repeats", "how many times to take each measurement")
	flags.BoolVar(&options.json, "json", false, "print one JSON object")
	command.RunE = func(*cobra.Command, []string) error { return runBench(connector, options) }
	command.AddCommand(newBenchWorkerCommand())
	return command
}

func runBench(connector *connector, options benchOptions) error {
	const maxSubscribers = 1024
	command := connector.command
	if options.load.Size < bench.MinSize || options.load.Subscribers > maxSubscribers {
		return badInputf("--size must be at least %dB, and --subscribers at most %d", bench.MinSize, maxSubscribers)
	}
	connected, err := connector.connect()
	if err != nil {
		return err
	}
	result := benchResult{Mode: connected.Mode(), Subscribers: options.load.Subscribers, SizeBytes: options.load.Size, PacedRate: options.load.Rate}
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
	if err := result.measure(command, worker, options); err != nil {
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

func (r *benchResult) measure(command *cobra.Command, worker []string, options benchOptions) error {
	progress := newProgress(command)
	defer progress.clear()
	flatOut := options.load
	flatOut.Rate = 0
	spreads := []*bench.Spread{&r.PerSecond, &r.PacedP50, &r.PacedP99, &r.RoundTripP50, &r.RoundTripP99}
	columns := make([][]float64, len(spreads))
	for repeat := range options.repeats {
		progress.showf("repeat %d of %d", repeat+1, options.repeats)
		var samples [3]bench.Sample
		for i, step := range []struct {
			run  func(bench.Rig, context.Context, bench.Load) (bench.Sample, error)
			load bench.Load
		}{{bench.Rig.Stream, flatOut}, {bench.Rig.Stream, options.load}, {bench.Rig.RoundTrip, flatOut}} {
			var err error
			if samples[i], err = step.run(bench.TandemRig(worker), command.Context(), step.load); err != nil {
				return err
			}
			r.Lost += samples[i].Lost
		}
		columns[0] = append(columns[0], samples[0].PerSecond)
		for i, latency := range []time.Duration{samples[1].P50, samples[1].P99, samples[2].P50, samples[2].P99} {
			columns[1+i] = append(columns[1+i], float64(latency)/float64(time.Microsecond))
		}
	}
	for i, spread := range spreads {
		*spread = bench.SpreadOf(columns[i])
	}
	return nil
}

func (r *benchResult) print(out io.Writer) {
	fmt.Fprintf(out, "%s mode, 1 to %d, %d B\n%-32s %12s %12s %12s\n", r.Mode, r.Subscribers, r.SizeBytes, "", "median", "min", "max")
	row := func(name string, s bench.Spread) {
		fmt.Fprintf(out, "%-32s %12.0f %12.0f %12.0f\n", name, s.Median, s.Min, s.Max)
	}
	row("deliveries a second", r.PerSecond)
	row(fmt.Sprintf("latency at %d/s, p50 µs", r.PacedRate), r.PacedP50)
	row(fmt.Sprintf("latency at %d/s, p99 µs", r.PacedRate), r.PacedP99)
	row("round trip, p50 µs", r.RoundTripP50)
	row("round trip, p99 µs", r.RoundTripP99)
}

func newBenchWorkerCommand() *cobra.Command {
	command := &cobra.Command{Use: "worker", Short: "Play one part in a measurement", Hidden: true}
	connector := newConnector(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		job, err := bench.ParseJob(args)
		if err != nil {
			return badInput(err)
		}
		connected, err := connector.connect()
		if err != nil {
			return err
		}
		endpoint := &bench.Tandem{Context: command.Context(), Client: connected, Job: job}
		return errors.Join(bench.Work(job, endpoint, command.InOrStdin(), command.OutOrStdout()), connector.close(connected))
	}
	return command
}
