package main

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"testing"

	"example.com/tandem/model/status"
)

func TestDemoServesSampleTrafficUntilASignal(t *testing.T) {
	t.Parallel()
	p := startTandem(t, "demo", "--serve")
	response, err := http.Get(p.awaitStdout(`^(http://127\.0\.0\.1:\d+/)\n`)[1] + "api/map")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var found status.Map
	err = json.NewDecoder(response.Body).Decode(&found)
	if err != nil || !slices.ContainsFunc(found.Flows, func(f status.Flow) bool { return found.Nodes[f.From].Name == "price-feed" }) {
		t.Errorf("the map is %+v: %v", found, err)
	}
	p.signal(os.Interrupt)
	p.expectExit(0)
	runTandem(t, 2, "demo", "--http", "127.0.0.1:0")
}
