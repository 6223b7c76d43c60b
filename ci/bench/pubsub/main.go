// Pubsub measures publishing, receiving and acknowledging through Google's Pub/Sub client, beside
// the same work through Tandem's own. It builds and starts a broker with a disk, on loopback.
//
//	go run -C ci/bench ./pubsub [-rounds 3] [-for 2s] [-tandem PROGRAM]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"time"
)

// target is the share of the native rate that Google's client is meant to reach.
const target = 0.5

// gcPercent is the setting of all three clients, as of every Go client in ../driver, unless GOGC gives another.
const gcPercent = 700

var sizes = []int{100, 1 << 10}

// addresses are those of the broker.
type addresses struct{ native, pubsub string }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "pubsub:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	rounds := flag.Int("rounds", 3, "how often to repeat each measurement")
	duration := flag.Duration("for", 2*time.Second, "how long each measurement lasts, after its warm-up")
	program := flag.String("tandem", "", "use this `program` in place of building one")
	flag.Parse()
	if *rounds < 1 || *duration <= 0 {
		return errors.New("-rounds and -for must be positive")
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	directory, err := os.MkdirTemp("", "tandem-pubsub-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(directory) }()
	at, stop, err := startBroker(ctx, *program, directory)
	if err != nil {
		return err
	}
	defer stop()

	fmt.Println("| Published, received and acked | Native, msg/s | Google's client, msg/s | Share | Google's stubs alone, msg/s | Share |\n|---|---|---|---|---|---|")
	for _, size := range sizes {
		rates := make([][]float64, len(clients))
		for round := range *rounds {
			for i, client := range clients {
				rate, err := measure(ctx, client, &load{at: at, id: fmt.Sprintf("load-%d-%d-%d", size, round, i), payload: make([]byte, size)}, *duration)
				if err != nil {
					return err
				}
				rates[i] = append(rates[i], rate)
			}
		}
		native, library, stubs := median(rates[0]), median(rates[1]), median(rates[2])
		fmt.Printf("| %d B | %.0f | %.0f | %.2f | %.0f | %.2f |\n", size, native, library, library/native, stubs, stubs/native)
	}
	fmt.Printf("\nThe target for Google's client is a share of %.2f.\n", target)
	return nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func startBroker(ctx context.Context, program, directory string) (at addresses, stop func(), err error) {
	if program == "" {
		program = filepath.Join(directory, "tandem")
		if output, err := exec.CommandContext(ctx, "go", "build", "-C", filepath.Join("..", ".."), "-o", program, "./cmd/tandem").CombinedOutput(); err != nil {
			return at, nil, fmt.Errorf("building Tandem, from ci/bench: %w\n%s", err, output)
		}
	}
	at, err = freeAddresses()
	if err != nil {
		return at, nil, err
	}
	broker := exec.Command(program, "broker", "--listen", at.native, "--pubsub", at.pubsub, "--data", filepath.Join(directory, "data"), "--grace", "0s")
	if err := broker.Start(); err != nil {
		return at, nil, err
	}
	stop = func() {
		_ = broker.Process.Kill() // Its data is about to be deleted.
		_ = broker.Wait()
	}
	for giveUpAt := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		socket, err := net.Dial("tcp", at.pubsub)
		if err == nil {
			return at, stop, socket.Close()
		}
		if time.Now().After(giveUpAt) || ctx.Err() != nil {
			stop()
			return at, nil, fmt.Errorf("the broker does not listen: %w", err)
		}
	}
}

func freeAddresses() (at addresses, err error) {
	for _, address := range []*string{&at.native, &at.pubsub} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return at, err
		}
		defer func() { _ = listener.Close() }()
		*address = listener.Addr().String()
	}
	return at, nil
}
