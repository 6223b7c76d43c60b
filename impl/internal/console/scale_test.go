package console_test

import (
	"flag"
	"fmt"
	"net/http"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
)

var scaleClients = flag.Int("clients", 10_000, "how many clients BenchmarkAtScale connects, each with ten topics")

// BenchmarkAtScale times each screen's request on a large broker, while a bystander sends itself messages.
func BenchmarkAtScale(b *testing.B) {
	const topicsEach = 10
	p := brokertest.StartProcess(b, broker.Config{Heartbeat: patience / 4, Lease: patience})
	s := siteAt(b, p.Native, "http://"+p.HTTP)
	for i := range *scaleClients {
		c := s.connect(fmt.Sprint("device-", i))
		_, err := c.Subscribe(s.ctx, fmt.Sprintf("site/%d/#", (i+1)%*scaleClients))
		s.must(err)
		for j := range topicsEach {
			s.must(c.Publish(s.ctx, fmt.Sprintf("site/%d/sensor/%d", i, j), nil))
		}
		s.must(c.Flush(s.ctx))
	}
	bystander := s.connect("bystander")
	echo, err := bystander.Subscribe(s.ctx, "echo")
	s.must(err)
	for _, screen := range []string{"summary", "topics", "clients", "map", "why?filter=%23"} {
		b.Run(screen, func(b *testing.B) {
			s.TB = b
			stop, longest := make(chan struct{}), make(chan time.Duration)
			go func() {
				for worst := time.Duration(0); ; {
					select {
					case <-stop:
						longest <- worst
						return
					case <-time.After(time.Millisecond):
					}
					sent := time.Now()
					err := bystander.Publish(s.ctx, "echo", nil)
					if err == nil {
						_, err = echo.Receive(s.ctx)
					}
					if err != nil {
						b.Error(err)
					}
					worst = max(worst, time.Since(sent))
				}
			}()
			for b.Loop() {
				s.expect(http.StatusOK, "GET /api/"+screen, "")
			}
			close(stop)
			b.ReportMetric((<-longest).Seconds()*1000, "bystander-ms")
		})
	}
}
