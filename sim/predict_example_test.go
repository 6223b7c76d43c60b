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

func ExamplePredict_bottleneck() {
	const scenario = `
link: {delay: 1ms, rate: 1Gbit}
publishers:
  - {host: robot, link: {rate: 8Mbit}, topic: camera, messages: 50, rate: 20/s, size: 100kB}
subscribers:
  - {filter: camera}
expect:
  - {topic: camera, p99: 200ms}
`
	prediction, err := sim.Predict(context.Background(), []byte(scenario), sim.PredictOptions{Seed: 1})
	if err != nil {
		log.Fatal(err)
	}
	camera := prediction.Topics[0]
	fmt.Println("objectives met:", prediction.ObjectivesMet)
	fmt.Println("backlog growing:", camera.Growing)
	fmt.Println(camera.Bottleneck)
	// Output:
	// objectives met: false
	// backlog growing: true
	// the link from robot to core, whose 8Mbit is 100% busy
}
