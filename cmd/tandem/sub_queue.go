package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/supervise"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
)

// subQueue is the flags with which sub reads a durable subscription.
type subQueue struct {
	name             string
	exclusive, noAck bool
	prefetch         int
}

func (q *subQueue) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&q.name, "queue", "", "read the durable subscription with this `name`, and ack each message once it is printed")
	flags.BoolVar(&q.exclusive, "exclusive", false, "read the filters through a queue of one's own, which goes with the connection")
	flags.BoolVar(&q.noAck, "no-ack", false, "with a queue: at most once; the broker removes each message before it is sent")
	flags.Var(flagvalue.Count(&q.prefetch, durable.DefaultPrefetch).Positive(), "prefetch", "with a queue: how many messages to hold unacknowledged")
}

func (q *subQueue) wanted() bool { return q.name != "" || q.exclusive }

// check refuses flags and filters that belong to the other kind of subscription.
func (q *subQueue) check(flags *pflag.FlagSet, filters int) error {
	foreign, only := []string{"no-ack", "prefetch", "queue"}, "needs a queue's name, as in --queue NAME"
	if q.wanted() {
		foreign, only = []string{"overflow", "queue-size", "stall", "latency-log", "group", "no-retained"}, "is for live subscriptions, not for queues"
	}
	for _, name := range foreign {
		if flags.Changed(name) {
			return badInputf("--%s %s", name, only)
		}
	}
	switch named := q.name != ""; {
	case named && (filters > 0 || q.exclusive):
		return badInputf("--queue takes no FILTER and no --exclusive: the queue's bindings choose its messages")
	case !named && filters == 0:
		return badInputf("give at least one FILTER, or --queue NAME")
	}
	return nil
}

func (s *subCommand) consume(connected *client.Client, filters []client.Filter) error {
	consumer, err := s.attach(connected, filters)
	if err != nil {
		return s.explain(err)
	}
	notef(s.command, "ready: consuming queue %s", s.durable.name)
	ctx := s.command.Context()
	err = supervise.Abandonable(ctx, drainTime, func() error { return s.ackEach(ctx, consumer) })
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), cmp.Or(s.timeout, client.Forever))
	defer cancel()
	lost := consumer.Close(leaving)
	switch {
	case lost == nil:
	case leaving.Err() == nil:
		notef(s.command, "some printed messages may be delivered again: %v", lost)
	default:
		return fmt.Errorf("the last acks were not confirmed: %s", lost.Error())
	}
	return err
}

func (s *subCommand) attach(connected *client.Client, filters []client.Filter) (*client.Consumer, error) {
	ctx, cancel := s.bounded()
	defer cancel()
	q := &s.durable
	if q.exclusive {
		config := client.QueueConfig{Exclusive: true}
		for _, filter := range filters {
			config.Bindings = append(config.Bindings, client.Binding{Filter: filter})
		}
		config, err := connected.CreateQueue(ctx, config)
		if err != nil {
			return nil, err
		}
		q.name = config.Name
	}
	options := []client.ConsumeOption{client.WithPrefetch(q.prefetch), client.WithCount(uint64(s.count))}
	if q.noAck {
		options = append(options, client.WithNoAck())
	}
	return connected.Consume(ctx, q.name, options...)
}

// ackEach acks a message only once its line has been written out.
func (s *subCommand) ackEach(ctx context.Context, consumer *client.Consumer) error {
	for n := 0; s.count == 0 || n < s.count; n++ {
		delivery, err := consumer.Receive(ctx)
		if err != nil {
			return err
		}
		if err := errors.Join(s.printer.printDelivery(delivery), s.printer.flush()); err != nil {
			return err
		}
		if s.durable.noAck {
			continue
		}
		if err := delivery.AckAsync(); err != nil {
			notef(s.command, "message %s will be delivered again: %v", delivery.ID, err)
		}
	}
	return nil
}
