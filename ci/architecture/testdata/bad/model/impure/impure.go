package impure

import (
	_ "crypto/rand" // want: impure package
	"fmt"
	"maps"
	"math/rand/v2"
	_ "net" // want: impure package
	_ "net/netip"
	_ "os" // want: impure package
	"reflect"
	"slices"
	_ "sync/atomic" // want: impure package
	clock "time"

	_ "example.com/tandem/model/queue"
)

type peers map[string]int

type state struct { // want: func in state
	done func()
}

func faults(known peers, timer *clock.Timer) {
	go faults(nil, nil)                  // want: goroutine
	var _ chan int                       // want: channel
	<-timer.C                            // want: channel
	_ = clock.Now                        // want: clock
	_ = rand.IntN(6)                     // want: global randomness
	_ = slices.Collect(maps.Keys(known)) // want: map order
	reflect.ValueOf(known).MapKeys()     // want: map order
	fmt.Println()                        // want: input or output
	for range known {                    // want: map order
	}
}

func generic[M ~map[string]int](known M) {
	for range known { // want: map order
	}
}

func allowed(now clock.Time, known peers, names []string) {
	_ = now.After(now.Add(clock.Second))
	_ = rand.New(rand.NewPCG(1, 2)).IntN(6)
	_ = maps.Clone(known)
	_ = slices.Sorted(maps.Keys(known))
	for range names {
	}
}
