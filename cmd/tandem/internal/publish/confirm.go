package publish

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
)

// maxRefusalsShown bounds the lines about messages that were in flight together.
const maxRefusalsShown = 10

// Conditions are what a confirmed publish demands of the broker.
type Conditions struct {
	Mandatory, Immediate bool
	// Key, with each message's number, makes that message's deduplication key.
	Key string
}

// options returns the options of the n'th message.
func (c Conditions) options(n int) (options []client.PublishOption) {
	if c.Mandatory {
		options = append(options, client.Mandatory())
	}
	if c.Immediate {
		options = append(options, client.Immediate())
	}
	if c.Key != "" {
		options = append(options, client.WithDeduplicationKey(fmt.Sprint(c.Key, "/", n)))
	}
	return options
}

// Confirmed keeps many messages in flight, and writes the ID of each confirmed one
// to out. After the first failure it sends no more, and waits for those in flight.
// It returns why sending stopped early, and why messages were not confirmed.
func (j *Job) Confirmed(ctx context.Context, conditions Conditions, out *bufio.Writer) (sendErr, confirmErr error) {
	sending, stop := context.WithCancel(ctx)
	defer stop()
	inFlight, sent := make(chan *client.Confirmation, durable.WindowMessages), make(chan error, 1)
	// The sender may block on its source for ever, so the loop below does not wait
	// for it to return. It waits only until the sender is between two messages.
	var inSend sync.Mutex
	stopped := make(chan struct{})
	context.AfterFunc(sending, func() {
		inSend.Lock()
		defer inSend.Unlock()
		close(stopped)
	})
	go func() {
		sent <- j.eachMessage(sending, func(n int, message *client.Message) error {
			inSend.Lock()
			defer inSend.Unlock()
			confirmation, err := j.Client.PublishAsync(sending, *message, conditions.options(n)...)
			if err == nil {
				inFlight <- confirmation
			}
			return err
		})
	}()
	t := tally{job: j, out: out}
	for ended := false; !ended || len(inFlight) > 0; {
		if len(inFlight) == 0 {
			_ = out.Flush() // The caller's last flush repeats an error.
		}
		select {
		case confirmation := <-inFlight:
			t.await(ctx, confirmation)
			if t.failed > 0 {
				stop()
			}
		case sendErr = <-sent:
			ended = true
		case <-stopped:
			ended = true
		}
	}
	if errors.Is(sendErr, context.Canceled) {
		sendErr = nil
	}
	if t.count > 1 && t.failed > 0 {
		return sendErr, fmt.Errorf("%d of %d messages were not confirmed; %w", t.failed, t.count, t.first)
	}
	return sendErr, t.first
}

// tally counts confirmations in the order of publishing.
type tally struct {
	job           *Job
	out           *bufio.Writer
	count, failed int
	first         error
	// expired is the context of the first wait that ran out. Later waits use it
	// too, so that each does not take the whole timeout again.
	expired context.Context
}

func (t *tally) await(parent context.Context, confirmation *client.Confirmation) {
	t.count++
	ctx := cmp.Or(t.expired, context.Background())
	select {
	case <-confirmation.Done():
	default:
		_ = t.out.Flush() // The caller's last flush repeats an error.
		if t.expired == nil {
			var cancel context.CancelFunc
			ctx, cancel = t.job.bounded(context.Background())
			defer cancel()
			// The wait outlasts a signal, so that what is in flight can still be confirmed.
			defer context.AfterFunc(parent, func() { time.AfterFunc(t.job.Grace, cancel) })()
		}
	}
	id, err := confirmation.Wait(ctx)
	if err == nil {
		fmt.Fprintln(t.out, id)
		return
	}
	if ctx.Err() != nil {
		t.expired = ctx
	}
	t.failed++
	err = fmt.Errorf("message %d: %w", t.count, err)
	if t.first == nil {
		t.first = err
	} else if t.failed <= maxRefusalsShown && t.expired == nil {
		t.job.Warn("%v", err)
	}
}
