package explain_test

import (
	"strings"
	"testing"
	"time"

	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/explain"
	"example.com/tandem/sim/predict"
	"example.com/tandem/sim/scenario"
)

func explained(t *testing.T, costs calibration.Calibration, text string) *predict.Result {
	t.Helper()
	s, err := scenario.Parse("test", []byte("{"+text+"}"))
	if err != nil {
		t.Fatal(err)
	}
	result, err := predict.Run(t.Context(), s, predict.Options{Seed: 1, Calibration: costs, Explain: true})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func timeOf(topic explain.Topic, cause explain.Cause) (total time.Duration) {
	for _, part := range topic.Parts {
		if part.Cause == cause || cause == "" {
			total += part.Mean
		}
	}
	return total
}

func TestThePartsAddUpToTheMeanLatency(t *testing.T) {
	for _, mode := range scenario.Modes() {
		r := explained(t, calibration.Default(), "mode: "+mode.String()+`, link: {delay: 1ms, jitter: 200us, loss: 0.2%, rate: 100Mbit}, publishers: [
			{host: h, topic: empty, size: 0, messages: 200, rate: 200/s, urgency: 1},
			{host: h, topic: mixed, size: 1B..90kB, messages: 100, rate: 100/s, arrivals: poisson, burst: 4},
			{topic: stored, confirm: true, messages: 100, rate: 100/s},
			{topic: tiny, retain: true, size: 1, messages: 100, rate: 100/s},
			{topic: asked, request: true, messages: 100, rate: 100/s}],
			subscribers: [{filter: [empty, mixed, stored, tiny], count: 2, work: 100us}, {host: h, filter: asked, reply: 3kB, work: 1ms}]`)
		for i, topic := range r.Topics {
			// A mark that a frame's header splits is missed, so a few deliveries may not be followed.
			sum, mean := timeOf(r.Explanation.Topics[i], ""), topic.Latencies.Mean()
			if (sum - mean).Abs() > mean/50 {
				t.Errorf("%s, %s: the parts add up to %v, and the mean is %v", mode, topic.Name, sum, mean)
			}
		}
	}
}

func TestALargeMessagesOwnBytesAreSerializationAndNotQueueing(t *testing.T) {
	topic := explained(t, calibration.Calibration{}, `link: {delay: 100us, rate: 1Gbit}, broker: {link: {rate: 80Mbit}},
		publishers: {topic: t, size: 100kB, messages: 20, rate: 10/s}, subscribers: {filter: t}`).Explanation.Topics[0]
	// Each way the broker's link carries 104,600 bytes, at ten a microsecond.
	const want = 2 * 10460 * time.Microsecond
	if got := timeOf(topic, explain.Serialization); (got-want).Abs() > want/50 || timeOf(topic, explain.Propagation) != 400*time.Microsecond || timeOf(topic, explain.Queue) > want/20 {
		t.Errorf("got %+v", topic.Parts)
	}
}

func TestTheBottleneckIsNamed(t *testing.T) {
	const paced = "publishers: {topic: t, size: 10kB, messages: 1000, rate: 500/s}, "
	slowDisk, slowCPU := calibration.Default(), calibration.Default()
	slowDisk.Sync, slowCPU.Write = 20*time.Millisecond, time.Millisecond
	for _, c := range []struct {
		want  string
		cause explain.Cause // It takes a noticeable share of the time.
		costs calibration.Calibration
		text  string
	}{
		{"the delay of the link from core to far", explain.Propagation, calibration.Default(),
			"switches: {name: far, link: {delay: 20ms}}, publishers: {topic: t, messages: 50, rate: 20/s}, subscribers: {filter: t, switch: far}"},
		// Back-pressure makes the messages wait at the publisher, far from the link that is full.
		{"the link from core to far, whose 10Mbit is", explain.BackPressure, calibration.Default(),
			"link: {delay: 1ms}, switches: {name: far, link: {rate: 10Mbit}}, " + paced + "subscribers: {filter: t, switch: far, queue-size: 100kB}"},
		{"the link from publisher-1 to core, whose 50Mbit is", explain.Queue, calibration.Default(),
			"mode: direct, link: {delay: 1ms, rate: 50Mbit}, " + paced + "subscribers: {filter: t, count: 2}"},
		{"the link from core to wifi, whose loss of 2%", explain.Queue, calibration.Default(),
			"link: {delay: 2ms}, switches: {name: wifi, link: {loss: 2%}}, " + paced + "subscribers: {filter: t, switch: wifi}"},
		{"the subscriber slow-1, whose work of 5ms", explain.Queue, calibration.Default(),
			"link: {delay: 1ms}, " + paced + "subscribers: [{filter: t}, {name: slow, filter: t, work: 5ms}]"},
		{"the subscriber slow-1, whose work of 5ms", explain.Propagation, calibration.Default(),
			"link: {delay: 5ms}, " + paced + "subscribers: {name: slow, filter: t, work: 5ms, overflow: latest}"},
		{"the send queue at broker, which waits for credit", explain.Queue, calibration.Default(),
			"link: {delay: 10ms}, " + paced + "subscribers: {filter: t, queue-size: 20kB}"},
		{"the CPU of broker", explain.CPU, slowCPU, "link: {delay: 100us}, " + paced + "subscribers: {filter: t, count: 8}"},
		{"the disk of broker", explain.Storage, slowDisk, "link: {delay: 1ms}, publishers: {topic: t, confirm: true, messages: 50, rate: 20/s}, subscribers: {filter: t}"},
		{"the subscriber server-1", explain.Work, calibration.Default(),
			"link: {delay: 1ms}, publishers: {topic: t, request: true, messages: 50, rate: 10/s}, subscribers: {name: server, filter: t, reply: 0, work: 30ms}"},
	} {
		topic := explained(t, c.costs, c.text).Explanation.Topics[0]
		if !strings.HasPrefix(topic.Bottleneck.String(), c.want) || timeOf(topic, c.cause) < timeOf(topic, "")/10 {
			t.Errorf("want %s and %s\n got %s\n%+v", c.want, c.cause, topic.Bottleneck, topic.Parts)
		}
	}
}

func TestRareLossIsTheBottleneckOfTheTailAlone(t *testing.T) {
	topic := explained(t, calibration.Default(), `mode: direct, link: {delay: 10ms}, publishers: {topic: t, messages: 1000, rate: 20/s},
		subscribers: {filter: t, link: {loss: 2%}}`).Explanation.Topics[0]
	if !strings.Contains(topic.Bottleneck.Name, "delay") || !strings.Contains(topic.TailBottleneck.String(), "core to subscriber-1, whose loss") || timeOf(topic, explain.Retransmission) == 0 {
		t.Errorf("got %+v", topic)
	}
}
