package units

import (
	"math"
	"strings"
	"testing"
	"time"
)

func checkUnits[T ~int64 | float64](t *testing.T, parse func(string) (T, error), good map[string]T, bad map[string]string) {
	t.Helper()
	for text, want := range good {
		if got, err := parse(text); err != nil || math.Abs(float64(got-want)) > 1e-12 {
			t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range bad {
		if got, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, %v; want an error with %q", text, got, err, want)
		}
	}
}

func TestDurations(t *testing.T) {
	checkUnits(t, ParseDuration, map[string]time.Duration{
		"5ms": 5e6, "5 ms": 5e6, "5\u00a0MS": 5e6, "500us": 5e5, "500µs": 5e5, "500μs": 5e5, ".5s": 5e8,
		"0": 0, "1m30s": 90e9, "1h 30m": 5400e9, "2 seconds": 2e9, "1e3us": 1e6, "7d": 168 * time.Hour,
	}, map[string]string{
		"5": "missing its unit", "-5ms": "negative", "5 parsecs": "unknown unit", "0,5ms": "separator",
		"1 000ms": "separator", "1e30s": "too large", "1e999s": "too large", "": "cannot read", "NaN": "cannot read",
		"100ms 20ms": "more than one", "100 ms ± 20 ms": "more than one", "500us 1ms": "more than one", "20ms20ms": "cannot read",
		"100  20ms": "separator", "1 .5s": "separator", "1. 5s": "separator",
	})
}

func TestSizes(t *testing.T) {
	checkUnits(t, ParseSize, map[string]int64{
		"256": 256, "256B": 256, "256 bytes": 256, "1KiB": 1024, "1kib": 1024, "1kB": 1000, "1.5 MiB": 3 << 19, "0": 0,
	}, map[string]string{"1.5B": "whole", "8bit": "unknown unit", "1,024B": "separator", "-1": "negative"})
}

func TestBitRates(t *testing.T) {
	checkUnits(t, ParseBitRate, map[string]int64{
		"100Mbit": 1e8, "100mbit": 1e8, "100 Mbps": 1e8, "100MBPS": 1e8, "100Mb/s": 1e8, "1Gbit/s": 1e9, "100MBit": 1e8,
		"12MB/s": 96e6, "1MiB/s": 8 << 20, "9600bps": 9600, "100M": 1e8, "Unlimited": 0,
	}, map[string]string{"100": "missing its unit", "0Mbit": "unlimited", "5ms": "unknown unit"})
}

func TestMessageRates(t *testing.T) {
	checkUnits(t, ParseMessageRate, map[string]float64{
		"200/s": 200, "200": 200, "200 / sec": 200, "10k/s": 1e4, "30/min": 0.5, "50Hz": 50, "1kHz": 1000,
		"200 msg/s": 200, "200 per second": 200, "1M/s": 1e6,
	}, map[string]string{"0/s": "flat out", "5ms": "unknown unit", "5m": "unknown unit", "10Mbit": "unknown unit"})
}

func TestPercentsAndCounts(t *testing.T) {
	checkUnits(t, ParsePercent, map[string]float64{"0.5%": 0.005, "1 %": 0.01, "0": 0, "-2%": -0.02},
		map[string]string{"0.01": "percent sign", "0,5%": "separator", "1% 25%": "more than one"})
	checkUnits(t, ParseCount, map[string]int64{"2000": 2000, "2_000": 2000, "2k": 2000, "8.0": 8, "010": 10},
		map[string]string{"2.000": "thousands", "2,000": "separator", "1.5": "whole"})
}
