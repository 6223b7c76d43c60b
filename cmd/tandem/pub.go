package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/topic"
)

func init() { addCommand(newPubCommand) }

// pubRun is one run of tandem pub.
type pubRun struct {
	*connector
	count, size int
	rate        float64
	pubConditions

	client *client.Client
	// message is what every message has in common.
	message client.Message

	// typed is set if a person types the lines, whom progress would disturb.
	typed bool

	published, refused atomic.Int64
	// publishing is set during a Publish, as opposed to a wait for input.
	publishing atomic.Bool
}

func newPubCommand() *cobra.Command {
	var p pubRun
	command := &cobra.Command{
		Use:   "pub [flags] TOPIC [MESSAGE]",
		Short: "Publish messages",
		Long: `Publish MESSAGE, a made-up payload of --size bytes, or else each line of stdin.

The exit status is 0 only if the next hop confirmed every message: the broker
in routing mode, and otherwise each subscriber that is still registered. A
message with no subscriber is dropped, which is not a failure. At the end pub
waits for confirmations until none has come for --timeout.

With --confirm it is 0 only if every matching queue has every message on disk,
and stdout has the ID of each that was confirmed.`,
		Example: `  tandem pub prices/eur 1.0842
  tail -f app.log | tandem pub logs/app
  tandem pub load/test --size 1KiB --count 10000 --rate 500/s
  tandem pub --confirm orders/new '{"id": 7}' --ordering-key customer-12
  tandem pub -- readings/outside -3.5`,
		Args:                  arguments(1, 2),
		DisableFlagsInUseLine: true,
		RunE:                  func(_ *cobra.Command, args []string) error { return p.run(args) },
	}
	p.connector = newConnector(command)
	p.completeTopics(1)
	p.addPeerFlags()
	flags := command.Flags()
	flags.Var(countFlag(&p.count, 0), "count", "how many messages; 0 is no limit (default: 1, or every line of stdin)")
	flags.Var(rateFlag(&p.rate), "rate", "the pace, such as 200/s or 30/min (default: flat out)")
	flags.Var(sizeFlag(&p.size, 0), "size", "make up payloads of this size, such as 64 or 1KiB")
	addChoiceFlag(command, &p.message.Framing, "framing", "how ZeroMQ SUB sockets see the topic and the payload", "multipart", "spaced", "joined")
	p.addDurableFlags(flags)
	return command
}

func (p *pubRun) run(args []string) (err error) {
	if len(args) > 1 && p.command.Flags().Changed("size") {
		return badInputf("give MESSAGE or --size, not both")
	}
	if p.message.Priority > durable.MaxPriority {
		return badInputf("--priority must be from 0 to %d", durable.MaxPriority)
	}
	p.message.Topic = args[0]
	if err := widestLimits.CheckTopic(p.message.Topic); err != nil {
		return badInput(err)
	}
	if p.client, err = p.connect(); err != nil {
		return err
	}
	if p.wanted() {
		err = cmp.Or(p.publishConfirmed(args), p.close(p.client))
	} else {
		err = errors.Join(p.publish(args), p.finish())
	}
	if refused := p.refused.Load(); err == nil && refused > 0 {
		return badInputf("lines not published: %d", refused)
	}
	return err
}

// widestLimits lets a mistake be found with no broker, whose own may be tighter.
var widestLimits = topic.Limits{Levels: math.MaxInt}

func (p *pubRun) publish(args []string) error {
	next, err := p.source(args)
	if err != nil {
		return err
	}
	registering, cancel := p.bounded()
	defer cancel()
	if err := p.client.Register(registering, p.message.Topic); err != nil {
		return p.explain(err)
	}
	ctx, giveUp := context.WithCancelCause(p.command.Context())
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		giveUp(p.watch(ctx))
	}()
	err = abandonable(ctx, 0, func() error { return p.publishEach(ctx, next) })
	giveUp(nil)
	<-watched
	if !errors.Is(err, context.Canceled) {
		return p.explain(err)
	}
	if p.command.Context().Err() != nil {
		return nil // A signal is how endless input ends.
	}
	return context.Cause(ctx)
}

func (p *pubRun) publishEach(ctx context.Context, next payloadSource) error {
	return p.eachMessage(ctx, next, func(_ int, message *client.Message) error {
		p.publishing.Store(true)
		_, err := p.client.PublishMessage(ctx, *message)
		p.publishing.Store(false)
		if err == nil {
			p.published.Add(1)
		}
		return err
	})
}

// eachMessage calls send with each message and its number from 1, at --rate,
// until the payloads or --count run out.
func (p *pubRun) eachMessage(ctx context.Context, next payloadSource, send func(int, *client.Message) error) error {
	pace, message := newPacer(p.rate), p.message
	for n := 1; p.count == 0 || n <= p.count; n++ {
		var err error
		if message.Payload, err = next(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		pace.wait(ctx)
		if err := send(n, &message); err != nil {
			return fmt.Errorf("message %d: %w", n, err)
		}
	}
	return nil
}

// watch shows progress, and returns an error if one message has waited out the
// timeout for an absent broker. A slow subscriber may hold one up for longer.
// Watching from aside spares each message a timer of its own.
func (p *pubRun) watch(ctx context.Context) error {
	progress := newProgress(p.command)
	defer progress.clear()
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for before, stuck := int64(0), time.Duration(0); p.timeout == 0 || stuck < p.timeout; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		published, away := p.published.Load(), p.brokerAway.Load()
		if stuck += progressInterval; published != before || !away || !p.publishing.Load() {
			before, stuck = published, 0
		}
		if !p.typed {
			progress.showf("published %d", published)
		}
	}
	return fmt.Errorf("gave up on the broker after --timeout %v, at message %d", p.timeout, p.published.Load()+1)
}

// finish waits for as long as confirmations keep coming, and closes the client.
func (p *pubRun) finish() error {
	// A flush with no time left counts what is unconfirmed at this moment.
	expired, cancel := context.WithTimeout(p.command.Context(), 0)
	defer cancel()
	for left := timedOut(p.client.Flush(expired)); left > 0; {
		before := left
		ctx, cancel := p.bounded()
		left = timedOut(p.client.Flush(ctx))
		cancel()
		if left >= before {
			return p.explain(p.client.Close(expired))
		}
	}
	return p.close(p.client)
}

// timedOut returns how many messages a flush left unconfirmed for lack of time.
func timedOut(err error) uint64 {
	if unconfirmed, ok := errors.AsType[*client.UnconfirmedError](err); ok && errors.Is(err, context.DeadlineExceeded) {
		return unconfirmed.Count
	}
	return 0
}
