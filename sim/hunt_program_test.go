package sim_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/sim"
)

// calm has the faults strike before any client is there to notice.
var calm = sim.HuntOptions{Trouble: 1}

type application func(context.Context, *client.Client) error

func connected(app application) func(context.Context, string) error {
	return func(ctx context.Context, address string) error {
		c, err := client.Connect(ctx, address)
		if err != nil {
			return err
		}
		return app(ctx, c)
	}
}

// replayCalmly runs app once the faults are over, and fails if it does not return.
func replayCalmly(seed uint64, app application) *sim.Failure {
	return sim.Replay(seed, calm, func(s *sim.System) {
		result := errors.New("the program did not return")
		s.Run("app", func(ctx context.Context, address string) error {
			time.Sleep(10 * time.Second)
			result = connected(app)(ctx, address)
			return nil
		})
		s.Finally(func() error { return result })
	})
}

// Goroutines that start together, tick together and share a subscription must
// do the same things at the same times in every run of a seed.
func TestGoroutinesRunInAnOrderThatFollowsFromTheSeed(t *testing.T) {
	t.Parallel()
	history := func(seed uint64) (lines []string) {
		failure := sim.Replay(seed, sim.HuntOptions{CrashClients: true}, func(s *sim.System) {
			var mutex sync.Mutex
			s.Run("readers", connected(func(ctx context.Context, c *client.Client) error {
				sub, err := c.Subscribe(ctx, "#")
				read := func(reader string) {
					for m, err := range sub.Messages(ctx) {
						if err != nil {
							return
						}
						mutex.Lock()
						lines = append(lines, fmt.Sprint(s.Now(), reader, m.ID, m.Topic))
						mutex.Unlock()
					}
				}
				go func() { read("a") }()
				go func() { read("b") }()
				return err
			}))
			s.Run("writers", connected(func(ctx context.Context, c *client.Client) error {
				write := func(topic string) {
					for range 40 {
						brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
						_ = c.Publish(brief, topic, nil) // The history shows which got through.
						<-brief.Done()
						cancel()
					}
				}
				go func() { write("x") }()
				go func() { write("y") }()
				go func() { write("z") }()
				return nil
			}))
		})
		if failure != nil {
			t.Fatal(failure)
		}
		return lines
	}
	orders := map[string]bool{}
	for seed := range uint64(12) {
		first, again := history(seed), history(seed)
		if !slices.Equal(first, again) {
			t.Fatalf("seed %d gave\n%v\nand then\n%v", seed, first, again)
		}
		if len(first) > 0 {
			last := first[len(first)-1]
			orders[last[len(last)-1:]] = true
		}
	}
	if len(orders) < 2 {
		t.Errorf("the last writer was always among %v", orders)
	}
}

func TestTheClientWorksOnTheSimulatedClock(t *testing.T) {
	t.Parallel()
	for name, app := range map[string]application{
		"a request's deadline": func(ctx context.Context, c *client.Client) error {
			if _, err := c.SubscribeFunc(ctx, "mute", func(client.Message) {}); err != nil {
				return err
			}
			began := time.Now()
			brief, cancel := context.WithTimeout(ctx, 7*time.Second)
			defer cancel()
			if _, err := c.Request(brief, "mute", nil); !errors.Is(err, client.ErrInDoubt) || time.Since(began) != 7*time.Second {
				return fmt.Errorf("after %v: %w", time.Since(began), err)
			}
			return nil
		},
		"a transaction and a nack": func(ctx context.Context, c *client.Client) error {
			tx := c.Begin()
			if err := errors.Join(declare(ctx, c), tx.Publish(client.Message{Topic: "robot/step"})); err != nil {
				return err
			}
			ids, err := tx.Commit(ctx)
			consumer, refusal := c.Consume(ctx, commands.Name)
			for attempt := 1; attempt < 3 && err == nil && refusal == nil; attempt++ {
				d, failed := consumer.Receive(ctx)
				if failed != nil || d.ID != ids[0] || d.Attempt != attempt {
					return fmt.Errorf("attempt %d gave %+v: %w", attempt, d, failed)
				}
				err = d.Nack(ctx)
			}
			return errors.Join(err, refusal)
		},
		"a schema": func(ctx context.Context, c *client.Client) error {
			err := errors.Join(
				c.CreateSchema(ctx, client.Schema{Name: "n", Type: client.JSONSchema, Definition: `{"type": "number"}`}),
				c.CreateTopic(ctx, client.TopicConfig{Name: "speed", Schema: "n"}), c.PublishJSON(ctx, "speed", 3))
			if refusal := c.PublishJSON(ctx, "speed", "fast"); !errors.Is(refusal, client.ErrSchema) {
				return fmt.Errorf("a misfit gave: %w", refusal)
			}
			return err
		},
		"closing twice at once, and calls long after": func(ctx context.Context, c *client.Client) error {
			other := make(chan error)
			go func() { other <- c.Close(ctx) }()
			err := errors.Join(c.Close(ctx), <-other)
			time.Sleep(10 * time.Second)
			if late := c.Register(ctx, "a"); !errors.Is(late, client.ErrClosed) {
				return fmt.Errorf("a late call gave: %w", late)
			}
			return err
		},
	} {
		for seed := range uint64(4) {
			if failure := replayCalmly(seed, app); failure != nil {
				t.Errorf("%s: %v", name, failure)
			}
		}
	}
}

func TestMistakesInAProgramFailTheRun(t *testing.T) {
	t.Parallel()
	for want, app := range map[string]application{
		"panic: oops": func(ctx context.Context, c *client.Client) error {
			_, err := c.SubscribeFunc(ctx, "a", func(client.Message) { panic("oops") })
			return errors.Join(err, c.Publish(ctx, "a", nil))
		},
		"did not return": func(context.Context, *client.Client) error { select {} },
		"must sleep": func(_ context.Context, c *client.Client) error {
			for {
				c.Mode()
			}
		},
		"waits for a mutex": func(ctx context.Context, c *client.Client) error {
			var mutex sync.Mutex
			mutex.Lock()
			go mutex.Lock()
			return c.Register(ctx, "a")
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			if failure := replayCalmly(1, app); failure == nil || !strings.Contains(failure.Error(), want) {
				t.Errorf("got %v", failure)
			}
		})
	}
}

func TestOnlyAProgramMayUseAClient(t *testing.T) {
	failure := sim.Replay(1, calm, func(s *sim.System) {
		s.Run("app", connected(func(ctx context.Context, c *client.Client) error {
			s.Finally(func() error { return c.Flush(ctx) })
			return nil
		}))
	})
	if failure == nil || !strings.Contains(failure.Error(), "only by a program") {
		t.Errorf("got %v", failure)
	}
}

func TestACrashEndsAProgramsGoroutinesAndStartsItAgain(t *testing.T) {
	t.Parallel()
	var starts, ends atomic.Int32
	const seeds = 20
	sim.Test(t, sim.HuntOptions{Seeds: seeds, CrashClients: true}, func(s *sim.System) {
		s.Run("app", func(ctx context.Context, address string) error {
			if starts.Add(1) != ends.Load()+1 {
				return errors.New("the last incarnation is still there")
			}
			defer ends.Add(1)
			return connected(func(_ context.Context, c *client.Client) error {
				sub, err := c.Subscribe(context.Background(), "silence")
				if err == nil {
					_, err = sub.Receive(context.Background())
				}
				t.Errorf("a call returned to a program that has died: %v", err)
				return nil
			})(ctx, address)
		})
	})
	if starts.Load() <= seeds || ends.Load() != starts.Load() {
		t.Errorf("%d runs had %d starts and %d ends", seeds, starts.Load(), ends.Load())
	}
}

func TestFatalInARunEndsTheCaller(t *testing.T) {
	returned := make(chan bool, 1)
	go func() {
		defer close(returned)
		returned <- sim.Replay(1, calm, func(*sim.System) { runtime.Goexit() }) == nil
	}()
	if _, ok := <-returned; ok {
		t.Error("Replay returned")
	}
}
