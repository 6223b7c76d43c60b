// Command mqtt measures Tandem beside Mosquitto, with one load generator. It starts each broker
// afresh for each figure, on loopback.
//
//	go build -o /tmp/tandem ./cmd/tandem
//	go run -C ci/bench ./mqtt -tandem /tmp/tandem
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

type settings struct {
	lasts        time.Duration
	payloadBytes int
	sessions     int
}

// row is one line of the table.
type row struct {
	name, unit string
	measure    func(b *broker, s settings) (float64, error)
}

var rows = []row{
	{"QoS 0, one to one", "messages/s", flow{subscribers: 1, window: 8192}.measure},
	{"QoS 0, one to a hundred", "deliveries/s", flow{subscribers: 100, window: 2048}.measure},
	{"QoS 1 to a persistent session, 1,000 unacknowledged", "messages/s", flow{qos: 1, subscribers: 1, window: 1000}.measure},
	{"QoS 1 to a persistent session, 20 unacknowledged", "messages/s", flow{qos: 1, subscribers: 1, window: 20}.measure},
	{"Idle sessions, clean", "KiB each", idle{}.measure},
	{"Idle sessions, persistent", "KiB each", idle{persistent: true}.measure},
}

func main() {
	var s settings
	tandem := flag.String("tandem", "tandem", "Tandem's program")
	mosquitto := flag.String("mosquitto", "mosquitto", "Mosquitto's program, or nothing to leave it out")
	only := flag.String("only", "", "a regular expression for the rows to measure")
	rounds := flag.Int("rounds", 3, "how often to measure each figure; the median is shown")
	flag.DurationVar(&s.lasts, "for", 3*time.Second, "how long to send in each round")
	flag.IntVar(&s.payloadBytes, "bytes", 64, "the size of a payload")
	flag.IntVar(&s.sessions, "sessions", 15_000, "how many idle sessions to connect")
	flag.Parse()
	kinds := []kind{{"Tandem", *tandem, tandemArguments}}
	if *mosquitto != "" {
		kinds = append(kinds, kind{"Mosquitto", *mosquitto, mosquittoArguments(false)}, kind{"With `set_tcp_nodelay`", *mosquitto, mosquittoArguments(true)})
	}
	if err := printTable(kinds, *only, max(*rounds, 1), s); err != nil {
		fmt.Fprintln(os.Stderr, "mqtt:", err)
		os.Exit(1)
	}
}

func printTable(kinds []kind, only string, rounds int, s settings) error {
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	fmt.Print("| Workload | Unit |")
	for _, k := range kinds {
		fmt.Printf(" %s |", k.name)
	}
	fmt.Printf("\n|---|---|%s\n", strings.Repeat("---:|", len(kinds)))
	for _, r := range rows {
		if !chosen.MatchString(r.name) {
			continue
		}
		line := fmt.Sprintf("| %s | %s |", r.name, r.unit)
		for _, k := range kinds {
			figure, err := median(r, k, rounds, s)
			if err != nil {
				return fmt.Errorf("%s, on %s: %w", r.name, k.name, err)
			}
			line += fmt.Sprintf(" %.*f |", decimals(figure), figure)
		}
		fmt.Println(line)
	}
	return nil
}

func decimals(figure float64) int {
	if figure < 100 {
		return 1
	}
	return 0
}

func median(r row, k kind, rounds int, s settings) (float64, error) {
	var figures []float64
	for range rounds {
		b, err := k.start()
		if err != nil {
			return 0, err
		}
		figure, err := r.measure(b, s)
		b.stop()
		if err != nil {
			return 0, err
		}
		figures = append(figures, figure)
	}
	slices.Sort(figures)
	return figures[len(figures)/2], nil
}
