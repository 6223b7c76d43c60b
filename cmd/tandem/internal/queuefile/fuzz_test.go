package queuefile

import (
	"testing"

	"example.com/tandem/impl/fuzztest"
)

func FuzzQueueFile(f *testing.F) {
	fuzztest.Bytes(f, func(_ *testing.T, input []byte) { _, _ = Parse("x.yaml", input) },
		fuzztest.Seed(f, "../../testdata/queues-v1.yaml"), fuzztest.Seed(f, "../../testdata/pubsub.yaml"),
		[]byte("queues: [&q {name: a, bind: &b [a, {filter: b}]}, {<<: *q, name: b, bind: *b}]"))
}

func FuzzRabbitMQDefinitions(f *testing.F) {
	fuzztest.Bytes(f, func(_ *testing.T, input []byte) {
		if IsExport(input) {
			_, _ = ParseExport("x.json", input, "/")
		}
	}, fuzztest.Seed(f, "../../testdata/rabbitmq-definitions.json"))
}
