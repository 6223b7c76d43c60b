package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tandem/netem/latency"
)

const simScenario = `mode: direct
link: {delay: 5ms, jitter: 500us, loss: 0.5%, rate: 100Mbit}
publishers:
  - {topic: prices/eur, messages: 200, rate: 200/s, size: 256B}
subscribers:
  - {filter: prices/#, count: 3}
`

// simFile writes a file, and hides any calibration that this machine has.
func simFile(t *testing.T, text string) string {
	t.Helper()
	t.Setenv("TANDEM_CALIBRATION", "none")
	path := filepath.Join(t.TempDir(), "input.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

type simOutput struct {
	Mode                string
	Expected, Delivered int
	TraceHash           string `json:"trace_hash"`
	Predicted           map[string]float64
	Modes               []simOutput
}

func simJSON(t *testing.T, args ...string) (output simOutput) {
	t.Helper()
	p := runTandem(t, 0, append([]string{"sim", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(p.stdout.String()), &output); err != nil {
		t.Fatal(err)
	}
	return output
}

func TestSimRepeatsInAnyProcess(t *testing.T) {
	path := simFile(t, simScenario)
	t.Setenv("GOMAXPROCS", "1")
	first := simJSON(t, path, "--seed", "7")
	t.Setenv("GOMAXPROCS", "8")
	again, other := simJSON(t, path, "--seed", "7"), simJSON(t, path, "--seed", "8")
	if first.TraceHash != again.TraceHash || first.TraceHash == other.TraceHash {
		t.Errorf("seeds 7, 7 and 8 gave %s, %s and %s", first.TraceHash, again.TraceHash, other.TraceHash)
	}
	p := first.Predicted
	if first.Expected != 600 || first.Delivered != 600 || p["p50_us"] < 9000 || p["p50_us"] > 11000 ||
		p["p90_us"] <= p["p50_us"] || p["p99_us"] <= p["p90_us"] {
		t.Errorf("got %+v", first)
	}
}

func TestSimComparesModes(t *testing.T) {
	path := simFile(t, simScenario)
	modes := simJSON(t, path, "--compare").Modes
	if modes[0].Mode != "routing" || modes[1].Mode != "direct" || modes[0].Predicted["p50_us"] < modes[1].Predicted["p50_us"]+9000 {
		t.Errorf("got %+v", modes)
	}
	runTandem(t, 0, "sim", path, "--compare").awaitStdout(`mode +routing +direct[\s\S]+delivered +600 +600`)
}

func TestSimUsesTheStoredCalibration(t *testing.T) {
	path, slow := simFile(t, simScenario), simFile(t, "wake: 2ms")
	t.Setenv("TANDEM_CALIBRATION", slow)
	added := simJSON(t, path).Predicted["p50_us"] - simJSON(t, path, "--calibration", "none").Predicted["p50_us"]
	if added < 1500 || added > 2500 {
		t.Errorf("a wake-up of 2 ms added %v µs", added)
	}
}

func TestSimWritesSamples(t *testing.T) {
	path := simFile(t, simScenario)
	runTandem(t, statusBadInput, "sim", path, "--csv", path).awaitStderr("would overwrite")
	runTandem(t, 0, "sim", path, "--csv", path+".csv")
	file, err := os.Open(path + ".csv")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if samples, err := latency.Read("samples", file); err != nil || len(samples) != 600 {
		t.Errorf("read %d samples: %v", len(samples), err)
	}
}

func TestSimNamesMistakes(t *testing.T) {
	path := simFile(t, strings.Replace(simScenario, "5ms", "5", 1))
	runTandem(t, statusBadInput, "sim", path).awaitStderr(`input.yaml:2: link.delay: "5" is missing its unit`)
	runTandem(t, statusBadInput, "sim", path+".gone").awaitStderr(`reading the scenario`)
	runTandem(t, statusBadInput, "sim", simFile(t, simScenario), "--calibration", path).awaitStderr(`unknown key "mode"`)
}
