// Package fuzztest holds each input of a fuzz target to caps on memory and time.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package fuzztest

import (
	"fmt"
	"os"
	"runtime/metrics"
	"testing"
	"time"
)

// The caps. Memory counts all that is allocated, whether or not it is kept.
const (
	baseBytes         = 64 << 20
	bytesPerInputByte = 2 << 10
	maxTime           = 8 * time.Second
)

// Bytes fuzzes a decoder, and fails on an input that takes it past a cap.
func Bytes(f *testing.F, decode func(t *testing.T, input []byte), seeds ...[]byte) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		defer Cap(t, len(input))()
		decode(t, input)
	})
}

// Seed returns the contents of a sample file.
func Seed(f *testing.F, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		f.Fatal(err)
	}
	return data
}

// Cap begins to measure the work on one input, and returns the function that ends that.
// The test must not run in parallel with others.
func Cap(t testing.TB, inputBytes int) (end func()) {
	before := allocated()
	// Nothing but a panic can stop a decoder that never returns.
	timer := time.AfterFunc(maxTime, func() { panic(fmt.Sprintf("an input of %d bytes took more than %v", inputBytes, maxTime)) })
	return func() {
		timer.Stop()
		if used, limit := allocated()-before, uint64(baseBytes+bytesPerInputByte*inputBytes); used > limit {
			t.Errorf("an input of %d bytes allocated %d, and the cap is %d", inputBytes, used, limit)
		}
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
