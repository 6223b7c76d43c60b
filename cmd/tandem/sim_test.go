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

// simSite has a camera that overloads its link, beside a topic that keeps the overall p99 low.
const simSite = `link: {delay: 1ms, rate: 1Gbit}
switches: {name: wifi, link: {rate: 8Mbit}}
publishers:
  - {host: robot, switch: wifi, topic: "camera\e[2J", messages: 20, rate: 20Hz, size: 100kB}
  - {topic: prices, messages: 1000, rate: 1k/s}
subscribers:
  - {filter: "camera\e[2J"}
  - {filter: prices, count: 3}
expect:
  - {topic: prices, p99: 20ms, lost: 0}
`

func TestSimGivesEachTopicApartAndNamesItsBottleneck(t *testing.T) {
	path, out := simFile(t, simSite), t.TempDir()
	text := runTandem(t, 0, "sim", path, "--out", out).stdout.String()
	for _, shown := range []string{text, textOf(t, filepath.Join(out, "report.html"))} {
		requireWords(t, "the report", shown, []string{"GROWING", "still growing", "the link from wifi to core", "3000/3000", "propagation"}, "easured")
	}
	requireWords(t, "the text", text, nil, "\x1b")
	var result struct {
		Topics []struct {
			simOutput
			Topic     string
			Predicted struct {
				P99 float64 `json:"p99_us"`
			}
			Backlog map[string]any `json:"growing_backlog"`
		}
	}
	if err := json.Unmarshal([]byte(textOf(t, filepath.Join(out, "result.json"))), &result); err != nil {
		t.Fatal(err)
	}
	camera, prices := result.Topics[0], result.Topics[1]
	if camera.Expected != 20 || camera.Delivered != 20 || camera.Predicted.P99 < 1e6 || camera.Backlog == nil || prices.Topic != "prices" || prices.Backlog != nil {
		t.Errorf("got %+v", result)
	}
	runTandem(t, 0, "lab", "report", filepath.Join(out, "samples-1.csv"), "--out", t.TempDir(), "--json").awaitStdout(`(?s)"simulated": true.*"topic": "prices"`)
}

func TestSimFailsIfAnObjectiveIsMissed(t *testing.T) {
	path := simFile(t, simSite+"  - {p50: 100ms}\n")
	runTandem(t, statusFailed, "sim", path).awaitStdout("MISSED")
	runTandem(t, statusFailed, "sim", path, "--json", "--headroom").awaitStdout(`(?s)"objectives_met": false.*"factor": 0\b`)
}

func TestSimNamesMistakes(t *testing.T) {
	path := simFile(t, strings.Replace(simScenario, "5ms", "5", 1))
	runTandem(t, statusBadInput, "sim", path).awaitStderr(`input.yaml:2: link.delay: "5" is missing its unit`)
	runTandem(t, statusBadInput, "sim", simFile(t, simScenario), "--seeds", "0").awaitStderr("--seeds must be")
	runTandem(t, statusBadInput, "sim", simFile(t, simScenario), "--out", path).awaitStderr("--out: ")
	runTandem(t, statusBadInput, "sim", simFile(t, strings.Replace(simScenario, "rate: 200/s,", "", 1)), "--headroom").awaitStderr("no rate to raise")
	runTandem(t, statusBadInput, "sim", path+".gone").awaitStderr(`reading the scenario`)
	runTandem(t, statusBadInput, "sim", simFile(t, simScenario), "--calibration", path).awaitStderr(`unknown key "mode"`)
}
