// Mutate measures what `tandem check` catches. It draws small changes to the model
// at random, and sweeps with each in turn.
//
//	go run ./ci/mutate -seed N [-count 100] [-for 20s] [-in PREFIXES]
//	go run ./ci/mutate -only NUMBERS -for 3m
//
// All the mutations are compiled into one program, through a build overlay, and an
// environment variable switches one on. Run it at the root of the checkout.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"
)

var (
	seed     = flag.Uint64("seed", 1, "decides the draw, and is the first seed of each sweep")
	count    = flag.Int("count", 100, "how many mutations to draw")
	within   = flag.String("in", "model", "draw only from the files whose paths have these prefixes, separated by commas")
	only     = flag.String("only", "", "run the mutations with these numbers, separated by commas, in place of a draw")
	dry      = flag.Bool("n", false, "print the mutations, and run nothing")
	suites   = flag.String("suite", "", "sweep only these suites, separated by commas")
	duration = flag.Duration("for", 20*time.Second, "how long to sweep with each mutation")
	overtime = flag.Duration("overtime", 30*time.Second, "how much longer a sweep may take before it counts as hung")
	memory   = flag.Int("memory", 2048, "how many MiB a sweep may use before it counts as a runaway")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func run() error {
	if flag.NArg() > 0 || *count < 1 || *duration <= 0 || *memory < 1 {
		return errors.New("it takes only flags, and -count, -for and -memory must be positive")
	}
	all, err := loadMutations(strings.Split(*within, ","))
	if err != nil {
		return err
	}
	var chosen []*mutation
	if *only == "" {
		chosen, err = draw(all, *seed, *count)
	} else {
		chosen, err = find(all, strings.Split(*only, ","))
	}
	if err != nil {
		return err
	}
	fmt.Printf("%d of %d possible mutations\n", len(chosen), len(all))
	if *dry {
		for _, m := range chosen {
			fmt.Println(m)
		}
		return nil
	}
	scratch, err := os.MkdirTemp("", "tandem-mutate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	program, err := build(chosen, scratch)
	if err != nil {
		return err
	}
	return huntAll(program, chosen)
}

func huntAll(program string, mutations []*mutation) error {
	var survivors []string
	for _, m := range mutations {
		began := time.Now()
		result, err := hunt(program, m)
		if err != nil {
			return fmt.Errorf("%s: %w", m.id(), err)
		}
		word := "caught  "
		if !result.caught {
			word, survivors = "SURVIVED", append(survivors, m.id())
		}
		fmt.Printf("%s %s\n         %s, %.0f s\n", word, m, result.how, time.Since(began).Seconds())
	}
	fmt.Printf("%d of %d mutations were caught\n", len(mutations)-len(survivors), len(mutations))
	if len(survivors) > 0 {
		fmt.Printf("To give the others longer:\n  go run ./ci/mutate -for 3m -only %s\n", strings.Join(survivors, ","))
	}
	return nil
}
