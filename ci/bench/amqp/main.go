// Amqp measures Tandem beside RabbitMQ, on loopback, with one load generator. It builds and
// starts both itself, and needs Linux and Debian's rabbitmq-server.
//
//	go run -C ci/bench ./amqp [-rounds 3] [-for 2s] [-only REGEXP] [-server HOST:PORT]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"example.com/tandem/netem/bench"
)

// target is how many times RabbitMQ's rate Tandem is meant to reach.
const target = 3

var workloads = []workload{
	{name: "transient, classic queue, 100 B", size: 100},
	{name: "transient, classic queue, 1 KiB", size: 1 << 10},
	{name: "confirmed and acked, quorum queue, 100 B", size: 100, safe: true},
	{name: "confirmed and acked, quorum queue, 1 KiB", size: 1 << 10, safe: true},
}

// contender is a running broker, and its rates for each workload.
type contender struct {
	name, address string
	rates         map[string][]float64
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "amqp:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	rounds := flag.Int("rounds", 3, "how often to repeat each measurement")
	duration := flag.Duration("for", 2*time.Second, "how long each measurement lasts, after its warm-up")
	only := flag.String("only", "", "measure only the rows whose names match this `regexp`")
	server := flag.String("server", "", "measure only the broker that is running at this `address`, as guest")
	flag.Parse()
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	rows := slices.DeleteFunc(workloads, func(w workload) bool { return !wanted.MatchString(w.name) })
	if *rounds < 1 || *duration <= 0 || len(rows) == 0 {
		return errors.New("-rounds and -for must be positive, and -only must match a row")
	}
	contenders := []*contender{{name: *server, address: *server}}
	if *server == "" {
		s := &servers{}
		defer func() { err = errors.Join(err, s.stop()) }()
		contenders, err = s.start(ctx)
		if err != nil {
			return err
		}
	}
	// Rounds are outermost, so that a change in the machine's speed affects both alike.
	for round := range *rounds {
		for _, w := range rows {
			for _, c := range contenders {
				rate, err := w.measure(ctx, c.address, *duration)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", c.name, w.name, err)
				}
				fmt.Fprintf(os.Stderr, "round %d of %d: %s: %s %.0f\n", round+1, *rounds, w.name, c.name, rate)
				c.add(w, rate)
			}
		}
	}
	printTable(os.Stdout, rows, contenders)
	return nil
}

func (c *contender) add(w workload, rate float64) {
	if c.rates == nil {
		c.rates = map[string][]float64{}
	}
	c.rates[w.name] = append(c.rates[w.name], rate)
}

// printTable prints Markdown, with the median and the range of the rounds, in messages a second.
func printTable(out io.Writer, rows []workload, contenders []*contender) {
	compared := len(contenders) == 2
	if compared {
		fmt.Fprintf(out, "| Work | %s | %s | Ratio | Target | Met |\n|---|---|---|---|---|---|\n", contenders[0].name, contenders[1].name)
	} else {
		fmt.Fprintf(out, "| Work | %s |\n|---|---|\n", contenders[0].name)
	}
	for _, w := range rows {
		fmt.Fprintf(out, "| %s |", w.name)
		var medians []float64
		for _, c := range contenders {
			spread := bench.SpreadOf(c.rates[w.name])
			medians = append(medians, spread.Median)
			fmt.Fprintf(out, " %.0f (%.0f–%.0f) |", spread.Median, spread.Min, spread.Max)
		}
		if compared {
			ratio, met := medians[0]/medians[1], "yes"
			if ratio < target {
				met = "**no**"
			}
			fmt.Fprintf(out, " %.2f | ≥ %d | %s |", ratio, target, met)
		}
		fmt.Fprintln(out)
	}
}
