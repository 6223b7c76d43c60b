package amqp

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/props/internal/amqp/reference"
	"example.com/tandem/props/suite"
)

// view is what a step's positions stand for on one channel, at one moment.
type view struct {
	queue, exchange, other, newConsumer string
	consumers                           []string
	tags                                []uint64
	transactional                       bool
	unbinds                             []codec.Method
}

// method returns what a step sends, or nil if it has nothing to act on.
func (p *scriptPlan) method(st step, v view) codec.Method {
	queue, exchange := v.queue, v.exchange
	switch st.Do {
	case declareExchange:
		return p.exchangeDeclaration(st)
	case deleteExchange:
		if st.Careless || strings.HasPrefix(exchange, "x") {
			return &codec.ExchangeDelete{Exchange: exchange, IfUnused: st.IfUnused, NoWait: st.NoWait}
		}
	case bindExchange, bindQueue, unbind:
		return binding(st, v)
	case declareQueue:
		return p.queueDeclaration(st)
	case inspectQueue:
		return &codec.QueueDeclare{Queue: p.queueName(st.Queue), Passive: true}
	case deleteQueue:
		return &codec.QueueDelete{Queue: queue, IfUnused: st.IfUnused, IfEmpty: st.IfEmpty, NoWait: st.NoWait}
	case purgeQueue:
		return &codec.QueuePurge{Queue: queue, NoWait: st.NoWait}
	case consume:
		tag := v.newConsumer
		if st.Careless && st.Multiple && len(v.consumers) > 0 {
			tag = v.consumers[0]
		}
		return &codec.BasicConsume{Queue: queue, ConsumerTag: tag, NoAck: st.NoAck, Exclusive: st.Exclusive, NoWait: st.NoWait}
	case cancel:
		return &codec.BasicCancel{ConsumerTag: suite.At(append(slices.Clone(v.consumers), "nobody"), st.Number), NoWait: st.NoWait}
	case setPrefetch:
		return &codec.BasicQos{PrefetchCount: uint16((st.Number + 1) % 4), Global: st.Global}
	case ack, nack, reject:
		return answerTo(v.tags, st)
	case recoverAll:
		if !v.transactional {
			return &codec.BasicRecover{Requeue: !st.Careless}
		}
	case commit:
		if st.Careless || v.transactional {
			return &codec.TxCommit{}
		}
	case rollBack:
		if st.Careless || v.transactional {
			return &codec.TxRollback{}
		}
	case changeMode:
		if st.Global {
			return &codec.TxSelect{}
		}
		return &codec.ConfirmSelect{NoWait: st.NoWait}
	case closeChannel:
		return &codec.ChannelClose{Code: codec.ReplySuccess, Text: "done"}
	}
	return nil
}

func answerTo(tags []uint64, st step) codec.Method {
	var tag uint64
	switch {
	case st.Careless && !st.Multiple:
		tag = uint64(st.Number)
	case st.Careless:
	case len(tags) == 0:
		return nil
	default:
		tag = suite.At(tags, st.Number)
	}
	switch st.Do {
	case ack:
		return &codec.BasicAck{DeliveryTag: tag, Multiple: st.Multiple}
	case nack:
		return &codec.BasicNack{DeliveryTag: tag, Multiple: st.Multiple, Requeue: st.Requeue}
	}
	return &codec.BasicReject{DeliveryTag: tag, Requeue: st.Requeue}
}

func binding(st step, v view) codec.Method {
	source, key, arguments := v.exchange, suite.At(patterns, st.Key), suite.At(headerPatterns, st.Headers)
	destination := v.other
	if !st.Careless {
		source, destination = notDefault(source), notDefault(destination)
	}
	switch {
	case st.Do == bindQueue:
		return &codec.QueueBind{Queue: v.queue, Exchange: source, RoutingKey: key, Arguments: arguments, NoWait: st.NoWait}
	case st.Do == bindExchange:
		return &codec.ExchangeBind{Destination: destination, Source: source, RoutingKey: key, Arguments: arguments, NoWait: st.NoWait}
	case st.Careless || len(v.unbinds) == 0:
		return &codec.QueueUnbind{Queue: v.queue, Exchange: source, RoutingKey: key, Arguments: arguments}
	default:
		return suite.At(v.unbinds, st.Number)
	}
}

func notDefault(exchange string) string {
	if exchange == "" {
		return "amq.topic"
	}
	return exchange
}

func (p *scriptPlan) queueName(position uint) string {
	return fmt.Sprint("q", position%uint(max(len(p.Queues), 1)))
}

// exchangeNames returns every exchange that a step may name, with the likeliest first.
func (p *scriptPlan) exchangeNames() (names []string) {
	for i := range p.Exchanges {
		names = append(names, fmt.Sprint("x", i))
	}
	return slices.Concat(builtIns[:2], names, builtIns[2:])
}

func (p *scriptPlan) exchangeDeclaration(st step) codec.Method {
	if len(p.Exchanges) == 0 {
		return &codec.ExchangeDeclare{Exchange: suite.At([]string{"amq.direct", "amq.new", ""}, st.Exchange), Type: "direct", Durable: true, NoWait: st.NoWait}
	}
	i := st.Exchange % uint(len(p.Exchanges))
	x := p.Exchanges[i]
	m := &codec.ExchangeDeclare{
		Exchange: fmt.Sprint("x", i), Type: suite.At(kinds, x.Kind), Passive: st.IfEmpty,
		Durable: !x.Transient, AutoDelete: x.AutoDelete, Internal: x.Internal, NoWait: st.NoWait,
	}
	if x.Alternate > 0 {
		m.Arguments = m.Arguments.With("alternate-exchange", suite.At(p.exchangeNames()[1:], x.Alternate-1))
	}
	if st.Careless {
		m.Type, m.Durable = suite.At(kinds, st.Number), st.Requeue
	}
	return m
}

func (p *scriptPlan) queueDeclaration(st step) codec.Method {
	var q queuePlan
	if len(p.Queues) > 0 {
		q = suite.At(p.Queues, st.Queue)
	}
	if st.Careless {
		q.Exclusive, q.AutoDelete, q.TTL = q.Exclusive != st.Exclusive, q.AutoDelete != st.Multiple, q.TTL+uint8(st.Number%2)
	}
	m := &codec.QueueDeclare{Queue: p.queueName(st.Queue), Durable: !q.Transient && !q.Exclusive, Exclusive: q.Exclusive, AutoDelete: q.AutoDelete, NoWait: st.NoWait}
	if q.Unnamed {
		m.Queue, m.NoWait = "", false
	}
	set := func(name string, present bool, value any) {
		if present {
			m.Arguments = m.Arguments.With(name, value)
		}
	}
	set("x-message-ttl", q.TTL > 0, 1000*int32(q.TTL))
	set("x-expires", q.Expires > 0, 1000*int64(q.Expires))
	set("x-max-length", q.MaxLength > 0, int16(q.MaxLength))
	set("x-overflow", suite.At(overflows, q.Overflow) != "", suite.At(overflows, q.Overflow))
	set("x-max-priority", q.MaxPriority > 0 && q.MaxLength == 0, q.MaxPriority)
	set("x-single-active-consumer", q.SingleActive, true)
	set("x-dead-letter-exchange", q.DeadExchange > 0, suite.At(p.exchangeNames(), q.DeadExchange-1))
	set("x-dead-letter-routing-key", q.DeadExchange > 0 && q.DeadKey > 0, suite.At(keys, q.DeadKey-1))
	return m
}

func (r *run) letterFor(exchange string, p messagePlan) *letter {
	l := r.newLetter(reference.Message{
		Exchange: exchange, Key: suite.At(keys, p.Key), CC: suite.Distinct(keys, p.CC), BCC: suite.Distinct(keys, p.BCC), Headers: suite.At(headers, p.Headers),
		Persistent: !p.Transient, Priority: p.Priority, TTL: time.Duration(p.TTL) * time.Second,
	}, suite.At(sizes, p.Size), p.Rich)
	l.mandatory = p.Mandatory
	return l
}
