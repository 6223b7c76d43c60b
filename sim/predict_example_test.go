package sim_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"example.com/tandem/sim"
)

func ExamplePredict() {
	const scenario = `
mode: direct
link: {delay: 5ms, jitter: 500us, rate: 100Mbit}
publishers:
  - {topic: prices/eur, messages: 200, rate: 200/s, size: 256B}
subscribers:
  - {filter: prices/#, count: 4}
`
	prediction, err := sim.Predict(context.Background(), []byte(scenario), sim.PredictOptions{Seed: 1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(prediction.Delivered, "deliveries, half within", prediction.P50.Round(time.Millisecond))
	// Output: 800 deliveries, half within 10ms
}
