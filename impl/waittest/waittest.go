// Package waittest is for packages whose tests mostly wait, for sockets, timers or other processes.
//
// It is exported for Tandem's own tests and is not part of the offered API.
package waittest

import (
	"flag"
	"runtime"
	"strconv"
	"testing"
)

// leastAtOnce keeps about two cores busy with such tests.
const leastAtOnce = 8

// Overlap lets more parallel tests run at once than a small machine has cores. Call it from
// TestMain, before the flags are parsed, so that -parallel still has the last word.
func Overlap() {
	testing.Init()
	if err := flag.Set("test.parallel", strconv.Itoa(max(leastAtOnce, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
}
