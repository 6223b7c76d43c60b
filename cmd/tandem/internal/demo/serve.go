package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

const (
	// sensors is enough clients for the map to draw them as one.
	sensors = 30
	// closeTime is how long the sample's clients, and then its broker, have to close.
	closeTime = 2 * time.Second
)

// sample is the programs of a small business. Each has a client of its own, so that the map has
// names to show. Every queue has a limit, so the sample can run for ever.
type sample struct {
	ctx     context.Context
	group   sync.WaitGroup
	address string
	started time.Time
	clients []*client.Client
}

// Serve runs a broker in memory, with sample traffic, until ctx ends. It calls ready once the
// traffic flows. The addresses are those for clients and for the console.
func Serve(ctx context.Context, listen, http string, logger *slog.Logger, ready func(*broker.Broker)) (err error) {
	running, err := broker.Start(ctx, broker.Config{Listen: listen, HTTP: http, InMemory: true, Grace: -1, Logger: logger, MetricsFilters: []string{"prices/#"}})
	if err != nil {
		return err
	}
	traffic, stop := context.WithCancel(ctx)
	s := &sample{ctx: traffic, address: running.Address(), started: time.Now()}
	for _, start := range []func() error{s.startPrices, s.startOrders, s.startPlant, s.startCamera} {
		if err == nil {
			err = start()
		}
	}
	if err == nil {
		ready(running)
		<-s.ctx.Done()
	}
	stop()
	s.group.Wait()
	if ctx.Err() != nil {
		err = nil // The calls that were under way have been cut short.
	}
	closing, cancel := context.WithTimeout(context.Background(), closeTime)
	defer cancel()
	for _, c := range s.clients {
		_ = c.Close(closing) // Nobody will miss the sample's last messages.
	}
	return errors.Join(err, running.Close(context.WithoutCancel(ctx)))
}

func (s *sample) connect(name string) (*client.Client, error) {
	c, err := client.Connect(s.ctx, s.address, client.WithName(name), client.WithLogger(slog.New(slog.DiscardHandler)))
	if err == nil {
		s.clients = append(s.clients, c)
	}
	return c, err
}

// wave swings between low and high, once in each period.
func (s *sample) wave(low, high float64, period time.Duration) float64 {
	return low + (high-low)*(1+math.Sin(2*math.Pi*float64(time.Since(s.started))/float64(period)))/2
}

func steady(rate float64) func() float64 { return func() float64 { return rate } }

// pause waits for one turn at a rate per second, and reports whether the sample still runs.
func (s *sample) pause(rate float64) bool {
	select {
	case <-time.After(time.Duration(float64(time.Second) / rate)):
		return true
	case <-s.ctx.Done():
		return false
	}
}

// publisher starts a program that sends what compose gives it. It carries on after an error,
// since a visitor may have given one of its topics a schema or a full queue.
func (s *sample) publisher(name string, confirmed bool, rate func() float64, compose func(n int) client.Message) error {
	c, err := s.connect(name)
	if err != nil {
		return err
	}
	s.group.Go(func() {
		for n := 0; n == 0 || s.pause(rate()); n++ {
			if confirmed {
				_, _ = c.PublishConfirmed(s.ctx, compose(n))
			} else {
				_, _ = c.PublishMessage(s.ctx, compose(n))
			}
		}
	})
	return nil
}

// subscriber starts a program that reads a filter. With a rate, it reads no faster.
func (s *sample) subscriber(name, filter string, rate func() float64, options ...client.SubscribeOption) error {
	c, err := s.connect(name)
	if err != nil {
		return err
	}
	_, err = c.SubscribeFunc(s.ctx, filter, func(client.Message) {
		if rate != nil {
			s.pause(rate())
		}
	}, options...)
	return err
}

// worker starts a program that consumes a queue, and rejects some share of its messages.
// It ends quietly if a visitor deletes the queue.
func (s *sample) worker(name, queue string, rate func() float64, rejected float64) error {
	c, err := s.connect(name)
	if err != nil {
		return err
	}
	consumer, err := c.Consume(s.ctx, queue, client.WithPrefetch(8))
	if err != nil {
		return err
	}
	s.group.Go(func() {
		for s.pause(rate()) {
			delivery, err := consumer.Receive(s.ctx)
			if err != nil {
				break
			}
			// An answer fails if a visitor has purged the queue meanwhile.
			if rand.Float64() < rejected {
				_ = delivery.Reject(s.ctx)
			} else {
				_ = delivery.AckAsync()
			}
		}
	})
	return nil
}

func jsonMessage(topic, format string, args ...any) client.Message {
	return client.Message{Topic: topic, ContentType: "application/json", Payload: fmt.Appendf(nil, format, args...)}
}

func (s *sample) startPrices() error {
	currencies, prices := []string{"eur", "gbp", "chf", "jpy"}, []float64{1.0842, 1.2715, 1.1308, 0.0067}
	return errors.Join(
		s.subscriber("dashboard", "prices/#", nil, client.WithOverflow(client.Latest)),
		s.subscriber("risk-engine", "prices/eur", nil),
		s.publisher("price-feed", false, func() float64 { return s.wave(60, 180, 23*time.Second) }, func(n int) client.Message {
			i := n % len(currencies)
			price := prices[i] * (1 + rand.NormFloat64()/2000)
			return jsonMessage("prices/"+currencies[i], `{"bid":%.5g,"ask":%.5g}`, price, price*1.0002)
		}),
	)
}

func (s *sample) startOrders() error {
	admin, err := s.connect("deploy")
	if err != nil {
		return err
	}
	orders := []client.Binding{{Filter: client.Filter{Pattern: "orders/#"}}}
	for _, config := range []client.QueueConfig{
		{Name: "billing.dead"}, {Name: "billing", Bindings: orders}, {Name: "shipping", Bindings: orders},
		{Name: "audit", Bindings: orders, KeepAcked: true, Retention: 10 * time.Minute},
	} {
		config.MaxMessages, config.DropOldest = 2000, true
		if _, err := admin.CreateQueue(s.ctx, config); err != nil {
			return err
		}
	}
	for topic, value := range map[string]string{"config/shop/currency": `"EUR"`, "config/shop/open": "true", "config/plant/limits": `{"low":18,"high":26}`} {
		m := jsonMessage(topic, "%s", value)
		m.Retain = true
		if _, err := admin.PublishConfirmed(s.ctx, m); err != nil {
			return err
		}
	}
	return errors.Join(
		admin.Close(s.ctx),
		s.worker("billing-1", "billing", steady(30), 0.02),
		s.worker("billing-2", "billing", steady(30), 0.02),
		s.worker("warehouse", "shipping", func() float64 { return s.wave(40, 4, 47*time.Second) }, 0),
		s.worker("auditor", "audit", steady(100), 0),
		s.publisher("checkout", true, func() float64 { return s.wave(10, 30, 31*time.Second) }, func(n int) client.Message {
			region := []string{"eu", "us"}[rand.IntN(2)]
			m := jsonMessage("orders/"+region+"/created", `{"order":%d,"items":%d,"total":%d}`, 1000+n, 1+rand.IntN(5), 5+rand.IntN(300))
			m.Attributes = map[string]string{"region": region}
			return m
		}),
	)
}

func (s *sample) startPlant() error {
	err := s.subscriber("historian", "plant/#", nil)
	for i := 0; i < sensors && err == nil; i++ {
		err = s.publisher(fmt.Sprintf("sensor-%02d", i), false, steady(1), func(int) client.Message {
			return jsonMessage(fmt.Sprintf("plant/line-%d/sensor-%02d", 1+i%3, i), `{"celsius":%.1f}`, 22+rand.NormFloat64())
		})
	}
	return err
}

// startCamera has the trouble: an archiver that is too slow for part of each minute, and holds the camera back.
func (s *sample) startCamera() error {
	const frameBytes = 32 << 10
	archiving := func() float64 {
		if time.Since(s.started)%time.Minute < 40*time.Second {
			return 2
		}
		return 200
	}
	frame := make([]byte, frameBytes)
	copy(frame, "\xff\xd8\xff\xe0")
	return errors.Join(
		s.subscriber("video-archiver", "camera/#", archiving, client.WithQueueBytes(4*frameBytes), client.WithStall(time.Minute)),
		s.publisher("gate-camera", false, steady(20), func(int) client.Message {
			return client.Message{Topic: "camera/gate", ContentType: "image/jpeg", Payload: frame}
		}),
	)
}
