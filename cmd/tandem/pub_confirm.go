package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
)

// maxRefusalsShown bounds the lines about messages that were in flight together.
const maxRefusalsShown = 10

// pubConditions is the flags of a confirmed publish. Each implies --confirm.
type pubConditions struct {
	confirm, mandatory, immediate bool
	key                           string
}

func (p *pubRun) addDurableFlags(flags *pflag.FlagSet) {
	m := &p.message
	flags.BoolVar(&p.confirm, "confirm", false, "wait until each message is on the broker's disk, and print its ID")
	flags.BoolVar(&p.mandatory, "mandatory", false, "confirm, and fail if no queue takes the message")
	flags.BoolVar(&p.immediate, "immediate", false, "confirm, and fail if no consumer is ready for the message")
	flags.StringVar(&p.key, "deduplication-key", "", "confirm, and store nothing twice if run again with this `key` within ten minutes")
	flags.Var(attributesFlag{&m.Attributes}, "attribute", "an attribute of every message; repeat for more")
	flags.StringVar(&m.ContentType, "content-type", "", "the payload's media `type`")
	flags.StringVar(&m.OrderingKey, "ordering-key", "", "in a queue, messages with one `key` are handled in order, one at a time")
	flags.Uint8Var(&m.Priority, "priority", 0, "in a queue, a higher `number` goes first: 0 to 9")
	flags.Var(durationFlag(&m.Expiry, 0), "expiry", "in a queue, dead-letter a message that has waited this long")
	flags.BoolVar(&m.Transient, "transient", false, "in a queue, keep the payload off the disk")
}

func (c pubConditions) wanted() bool { return c != pubConditions{} }

// options returns those of the n'th message.
func (c pubConditions) options(n int) (options []client.PublishOption) {
	if c.mandatory {
		options = append(options, client.Mandatory())
	}
	if c.immediate {
		options = append(options, client.Immediate())
	}
	if c.key != "" {
		options = append(options, client.WithDeduplicationKey(fmt.Sprint(c.key, "/", n)))
	}
	return options
}

// publishConfirmed keeps many messages in flight. At the first that is not
// confirmed it sends no more, and sees the others through.
func (p *pubRun) publishConfirmed(args []string) error {
	next, err := p.source(args)
	if err != nil {
		return err
	}
	sending, stop := context.WithCancel(p.command.Context())
	defer stop()
	inFlight, sent := make(chan *client.Confirmation, durable.WindowMessages), make(chan error, 1)
	// The sender may be stuck on stdin for ever, so what is waited for is only
	// that it has handed over all that it published.
	var handing sync.Mutex
	handed := make(chan struct{})
	context.AfterFunc(sending, func() {
		handing.Lock()
		defer handing.Unlock()
		close(handed)
	})
	go func() { sent <- p.sendEach(sending, next, inFlight, &handing) }()
	out := bufio.NewWriter(p.command.OutOrStdout())
	tally := pubTally{run: p, out: out}
	for ended := false; !ended || len(inFlight) > 0; {
		if len(inFlight) == 0 {
			_ = out.Flush() // The last flush repeats an error.
		}
		select {
		case confirmation := <-inFlight:
			if tally.await(confirmation); tally.failed > 0 {
				stop()
			}
		case err = <-sent:
			ended = true
		case <-handed:
			ended = true
		}
	}
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	return errors.Join(p.explain(err), tally.result(), out.Flush())
}

func (p *pubRun) sendEach(ctx context.Context, next payloadSource, inFlight chan<- *client.Confirmation, handing *sync.Mutex) error {
	return p.eachMessage(ctx, next, func(n int, message *client.Message) error {
		handing.Lock()
		defer handing.Unlock()
		confirmation, err := p.client.PublishAsync(ctx, *message, p.options(n)...)
		if err == nil {
			inFlight <- confirmation
		}
		return err
	})
}

// pubTally follows confirmations in the order of publishing.
type pubTally struct {
	run           *pubRun
	out           *bufio.Writer
	count, failed int
	first         error
	// patience has ended once one wait has run out, so that the rest do not.
	patience context.Context
}

func (t *pubTally) await(confirmation *client.Confirmation) {
	t.count++
	ctx := cmp.Or(t.patience, context.Background())
	select {
	case <-confirmation.Done():
	default:
		_ = t.out.Flush() // The last flush repeats an error.
		if t.patience == nil {
			var cancel context.CancelFunc
			ctx, cancel = t.run.lingering()
			defer cancel()
		}
	}
	id, err := confirmation.Wait(ctx)
	if err == nil {
		fmt.Fprintln(t.out, id)
		return
	}
	if ctx.Err() != nil {
		t.patience = ctx
	}
	err = fmt.Errorf("message %d: %w", t.count, err)
	if t.failed++; t.first == nil {
		t.first = err
	} else if t.failed <= maxRefusalsShown && t.patience == nil {
		notef(t.run.command, "%v", err)
	}
}

func (t *pubTally) result() error {
	if t.count > 1 && t.failed > 0 {
		return t.run.explain(fmt.Errorf("%d of %d messages were not confirmed; %w", t.failed, t.count, t.first))
	}
	return t.run.explain(t.first)
}

// lingering is bounded, but outlasts a signal by the time of a goodbye, so that
// what is in flight can still be confirmed.
func (p *pubRun) lingering() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(p.timeout, client.Forever))
	stop := context.AfterFunc(p.command.Context(), func() { time.AfterFunc(goodbyeTime, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}
