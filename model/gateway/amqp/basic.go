package amqp

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit"
)

// basic carries out the methods that move messages.
func (ch *channel) basic(method codec.Method) error {
	switch m := method.(type) {
	case *codec.BasicPublish:
		if m.Immediate {
			return rabbit.Errorf(codec.NotImplemented, "immediate=true")
		}
		ch.content.expected, ch.content.publish = codec.FrameHeader, *m
	case *codec.BasicAck:
		return ch.settle(m.DeliveryTag, m.Multiple, durable.Ack)
	case *codec.BasicNack:
		return ch.settle(m.DeliveryTag, m.Multiple, refusalVerdict(m.Requeue))
	case *codec.BasicReject:
		return ch.settle(m.DeliveryTag, false, refusalVerdict(m.Requeue))
	case *codec.BasicRecover:
		return ch.recover(m.Requeue, false)
	case *codec.BasicRecoverAsync:
		return ch.recover(m.Requeue, true)
	case *codec.BasicQos:
		return ch.setPrefetch(m)
	case *codec.BasicConsume:
		return ch.consume(m)
	case *codec.BasicCancel:
		ch.session.Cancel(m.ConsumerTag, func() { ch.reply(m.NoWait, &codec.BasicCancelOk{ConsumerTag: m.ConsumerTag}) })
	case *codec.BasicCancelOk: // Some clients answer the broker's notice, although it asks for no answer.
	case *codec.BasicGet:
		return ch.get(m)
	default:
		return ch.unexpected()
	}
	return nil
}

func refusalVerdict(requeue bool) durable.Verdict {
	if requeue {
		return durable.Requeue
	}
	return durable.Reject
}

func (ch *channel) settle(tag uint64, multiple bool, verdict durable.Verdict) error {
	if ch.transaction != nil {
		return ch.transaction.Settle(tag, multiple, verdict)
	}
	return ch.session.Settle(tag, multiple, verdict)
}

func (ch *channel) recover(requeue, noWait bool) error {
	if !requeue {
		return rabbit.Errorf(codec.NotImplemented, "requeue=false")
	}
	ch.reply(noWait, &codec.BasicRecoverOk{})
	return ch.session.Settle(0, true, durable.Requeue)
}

// setPrefetch gives Global RabbitMQ's meaning, which is the channel and not the connection.
func (ch *channel) setPrefetch(m *codec.BasicQos) error {
	switch {
	case m.PrefetchSize != 0:
		return rabbit.Errorf(codec.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
	case m.Global:
		ch.session.SetSharedPrefetch(int(m.PrefetchCount))
	default: // As in RabbitMQ, this also lifts the channel's limit, so a client that wants both sets that one last.
		ch.session.SetSharedPrefetch(0)
		ch.session.SetPrefetch(int(m.PrefetchCount))
	}
	ch.reply(false, &codec.BasicQosOk{})
	return nil
}

func (ch *channel) consume(m *codec.BasicConsume) error {
	name, err := ch.queueName(m.Queue)
	if err != nil {
		return err
	}
	ch.wait()
	request := rabbit.Subscription{Queue: name, Tag: m.ConsumerTag, NoAck: m.NoAck, Exclusive: m.Exclusive, Arguments: m.Arguments}
	ch.session.Consume(request, func(tag string, err error) { ch.finish(err, m.NoWait, &codec.BasicConsumeOk{ConsumerTag: tag}) })
	return nil
}

// get leaves the answer to Fill, if there is a message.
func (ch *channel) get(m *codec.BasicGet) error {
	name, err := ch.queueName(m.Queue)
	if err != nil {
		return err
	}
	ch.wait()
	ch.session.Get(name, m.NoAck, func(found bool, err error) { ch.finish(err, found, &codec.BasicGetEmpty{}) })
	return nil
}
