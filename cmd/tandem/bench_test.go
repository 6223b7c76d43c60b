package main

import (
	"encoding/json"
	"testing"
)

func TestBenchTakesTopicsPublishersAndConfirmation(t *testing.T) {
	b := startBroker(t, "--data", t.TempDir())
	for _, confirm := range []string{"--confirm=false", "--confirm"} {
		p := b.run(0, "bench", "--topics", "50", "--publishers", "3", "--subscribers", "2", confirm, "--for", "1ms", "--repeats", "1", "--json")
		var result struct {
			Topics, Publishers, Lost int
			Confirmed                bool
		}
		if err := json.Unmarshal([]byte(p.stdout.String()), &result); err != nil {
			t.Fatal(err)
		}
		if result.Topics != 50 || result.Publishers != 3 || result.Lost != 0 || result.Confirmed != (confirm == "--confirm") {
			t.Errorf("with %s the result is %+v", confirm, result)
		}
	}
}

func TestBenchNamesWhatItCannotDo(t *testing.T) {
	b := startBroker(t)
	b.run(statusFailed, "bench", "--confirm").awaitStderr("--data")
	b.run(2, "bench", "--publishers", "257").awaitStderr("at most 256")
	b.run(2, "bench", "--topics", "0").awaitStderr("topics")
}
