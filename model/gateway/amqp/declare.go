package amqp

import (
	"strings"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit"
)

// oneLine takes the line breaks out of a name, as RabbitMQ does.
func oneLine(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(name, "\n", ""), "\r", "")
}

func (ch *channel) exchange(method codec.Method) error {
	switch m := method.(type) {
	case *codec.ExchangeDeclare:
		declared := rabbit.Exchange{
			Name: oneLine(m.Exchange), Type: m.Type, Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal, Arguments: m.Arguments,
		}
		if done := ch.await(m.NoWait, &codec.ExchangeDeclareOk{}); m.Passive {
			done(ch.session.FindExchange(declared.Name))
		} else {
			ch.session.DeclareExchange(declared, done)
		}
	case *codec.ExchangeDelete:
		ch.session.DeleteExchange(oneLine(m.Exchange), m.IfUnused, ch.await(m.NoWait, &codec.ExchangeDeleteOk{}))
	case *codec.ExchangeBind:
		ch.session.Bind(exchangeBinding(m), ch.await(m.NoWait, &codec.ExchangeBindOk{}))
	case *codec.ExchangeUnbind:
		ch.session.Unbind(exchangeBinding((*codec.ExchangeBind)(m)), ch.await(m.NoWait, &codec.ExchangeUnbindOk{}))
	default:
		return ch.unexpected()
	}
	return nil
}

func exchangeBinding(m *codec.ExchangeBind) rabbit.Binding {
	return rabbit.Binding{Source: oneLine(m.Source), Destination: oneLine(m.Destination), ToExchange: true, Key: m.RoutingKey, Arguments: m.Arguments}
}

// queueName takes an empty name for that of the last queue that the channel declared.
func (ch *channel) queueName(name string) (string, error) {
	switch {
	case name != "":
		return oneLine(name), nil
	case ch.lastQueue == "":
		return "", rabbit.Errorf(codec.NotFound, "no previously declared queue")
	}
	return ch.lastQueue, nil
}

// queueBinding takes the queue's name for the key too, if both are empty.
func (ch *channel) queueBinding(queue, exchange, key string, arguments codec.Table) (rabbit.Binding, error) {
	name, err := ch.queueName(queue)
	if queue == "" && key == "" {
		key = name
	}
	return rabbit.Binding{Source: oneLine(exchange), Destination: name, Key: key, Arguments: arguments}, err
}

func (ch *channel) queue(method codec.Method) error {
	switch m := method.(type) {
	case *codec.QueueDeclare:
		return ch.declareQueue(m)
	case *codec.QueueBind:
		binding, err := ch.queueBinding(m.Queue, m.Exchange, m.RoutingKey, m.Arguments)
		if err == nil {
			ch.session.Bind(binding, ch.await(m.NoWait, &codec.QueueBindOk{}))
		}
		return err
	case *codec.QueueUnbind:
		binding, err := ch.queueBinding(m.Queue, m.Exchange, m.RoutingKey, m.Arguments)
		if err == nil {
			ch.session.Unbind(binding, ch.await(false, &codec.QueueUnbindOk{}))
		}
		return err
	case *codec.QueuePurge:
		name, err := ch.queueName(m.Queue)
		if err == nil {
			ch.wait()
			ch.session.Purge(name, func(n int, err error) { ch.finish(err, m.NoWait, &codec.QueuePurgeOk{Messages: count(n)}) })
		}
		return err
	case *codec.QueueDelete:
		name, err := ch.queueName(m.Queue)
		if err == nil {
			ch.wait()
			ch.session.DeleteQueue(name, m.IfUnused, m.IfEmpty, func(n int, err error) { ch.finish(err, m.NoWait, &codec.QueueDeleteOk{Messages: count(n)}) })
		}
		return err
	}
	return ch.unexpected()
}

func (ch *channel) declareQueue(m *codec.QueueDeclare) error {
	done := func(state rabbit.QueueState, err error) {
		ch.lastQueue = state.Name
		ch.finish(err, m.NoWait, &codec.QueueDeclareOk{Queue: state.Name, Messages: count(state.Messages), Consumers: count(state.Consumers)})
	}
	if !m.Passive {
		ch.wait()
		ch.session.DeclareQueue(rabbit.Queue{Name: oneLine(m.Queue), Durable: m.Durable, Exclusive: m.Exclusive, AutoDelete: m.AutoDelete, Arguments: m.Arguments}, done)
		return nil
	}
	name, err := ch.queueName(m.Queue)
	if err == nil {
		ch.wait()
		ch.session.InspectQueue(name, done)
	}
	return err
}
