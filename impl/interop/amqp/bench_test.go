package amqp

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"testing"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
	"example.com/tandem/model/gateway/amqp/codec"
)

// BenchmarkQueue passes messages through one queue. Its clients do almost nothing, so that a
// profile shows the broker.
func BenchmarkQueue(b *testing.B) {
	for _, size := range []int{100, 1024} {
		b.Run(fmt.Sprintf("transient/%d", size), func(b *testing.B) { pump(b, size, false) })
		b.Run(fmt.Sprintf("confirmed/%d", size), func(b *testing.B) { pump(b, size, true) })
	}
}

func pump(b *testing.B, size int, safe bool) {
	const prefetch, burst = 1000, 100
	running := brokertest.Start(b, broker.Config{Data: b.TempDir(), Gateways: broker.Gateways{AMQP: brokertest.AnyPort}})
	connect := func(first ...codec.Method) net.Conn {
		socket, err := net.Dial("tcp", brokertest.HostPort(running.Gateways().AMQP))
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() { _ = socket.Close() })
		// A write that fails shows as a read that fails.
		_, _ = socket.Write(append(handshake(guest, 0), methods(1, append([]codec.Method{&codec.QueueDeclare{Queue: "q", Durable: true}}, first...)...)...))
		return socket
	}
	properties, modes := codec.Properties{DeliveryMode: 1}, []codec.Method(nil)
	if safe {
		properties.DeliveryMode, modes = codec.Persistent, []codec.Method{&codec.ConfirmSelect{}}
	}
	consumer, publisher := connect(&codec.BasicQos{PrefetchCount: prefetch}, &codec.BasicConsume{Queue: "q", NoAck: !safe}), connect(modes...)
	var frames []byte
	for range burst {
		frames = codec.AppendContent(codec.AppendMethod(frames, 1, &codec.BasicPublish{RoutingKey: "q"}), 1, codec.AppendProperties(nil, &properties), make([]byte, size), 8192)
	}
	// The publisher stays a bounded way ahead of the consumer.
	credit := make(chan struct{}, 4*prefetch/burst)
	b.ReportAllocs()
	b.ResetTimer()
	go func() { _, _ = io.Copy(io.Discard, publisher) }()
	go func() {
		for sent := 0; sent < b.N; sent += burst {
			credit <- struct{}{}
			_, _ = publisher.Write(frames)
		}
	}()
	reader := bufio.NewReaderSize(consumer, 256<<10)
	for received := 0; received < b.N; {
		header, err := reader.Peek(codec.HeaderBytes)
		if err != nil {
			b.Fatal(err)
		}
		isBody := codec.FrameType(header[0]) == codec.FrameBody
		_, _ = reader.Discard(codec.FrameSize(header))
		if !isBody {
			continue
		}
		received++
		if received%burst == 0 {
			<-credit
		}
		if received%burst == 0 && safe {
			_, _ = consumer.Write(methods(1, &codec.BasicAck{DeliveryTag: uint64(received), Multiple: true}))
		}
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msg/s")
}
