package reference

import (
	"slices"

	"example.com/tandem/model/gateway/amqp/codec"
)

// Connection is one client's connection.
type Connection struct {
	// Closed says that either side has closed the connection.
	Closed bool

	broker   *Broker
	host     string
	channels []*Channel
}

// Channel is one life of a channel.
type Channel struct {
	// Owed is what the broker must send, apart from deliveries, and has not been seen to.
	Owed []Reply
	// Closed says that either side has closed the channel.
	Closed bool
	// Confirming and Transactional are its modes.
	Confirming, Transactional bool

	*Connection
	consumers []*consumer
	unacked   []*delivery
	// lastTag numbers the deliveries, and published the confirms.
	lastTag, published uint64
	// prefetch is for each later consumer, and sharedPrefetch for all together.
	prefetch, sharedPrefetch int
	lastQueue                string
	uncommitted              []publish
}

// Reply is a method from the broker. The text of a close or of a return is left out.
type Reply struct {
	Method codec.Method
	// Message is set for a return.
	Message *Message
}

// Connect opens a connection to a virtual host.
func (b *Broker) Connect(host string) *Connection { return &Connection{broker: b, host: host} }

// Open opens a channel.
func (c *Connection) Open() *Channel {
	ch := &Channel{Connection: c}
	c.channels = append(c.channels, ch)
	return ch
}

// CloseAll ends connections together, so that none is sent what another gives back.
func (b *Broker) CloseAll(connections ...*Connection) {
	var channels []*Channel
	for _, c := range connections {
		c.Closed, channels = true, append(channels, c.channels...)
	}
	for _, q := range b.queues {
		if slices.Contains(connections, q.owner) {
			b.deleteQueue(q)
		}
	}
	b.closeChannels(channels...)
}

// mayDieWithItsQueue reports whether the end of a delivery's channel can both dead-letter it and delete its queue.
func (b *Broker) mayDieWithItsQueue(d *delivery) bool {
	q := d.queue
	_, deadLetters := text(q.Arguments, "x-dead-letter-exchange")
	return deadLetters && (d.entry.deadline <= b.Now || q.bounded()) && (q.AutoDelete || q.owner != nil && q.owner.Closed)
}

func (b *Broker) closeChannels(channels ...*Channel) {
	for _, ch := range channels {
		if slices.ContainsFunc(ch.unacked, b.mayDieWithItsQueue) {
			b.Undecided = "a message dies as its queue is deleted"
		}
		ch.Closed, ch.channels = true, without(ch.channels, ch)
		for _, c := range ch.consumers {
			b.cancel(c)
		}
	}
	// All that the channels hold goes back at once, so a length limit drops the oldest of it first.
	var held []*delivery
	holders := map[*delivery]*Channel{}
	for _, ch := range channels {
		ch.Owed, held = nil, append(held, ch.unacked...)
		for _, d := range ch.unacked {
			holders[d] = ch
		}
	}
	slices.SortStableFunc(held, func(x, y *delivery) int { return x.entry.place - y.entry.place })
	for _, d := range held {
		holders[d].settle([]*delivery{d}, requeue)
	}
}

func (ch *Channel) owe(m codec.Method, message *Message) {
	ch.Owed = append(ch.Owed, Reply{m, message})
}

// fail closes the channel, or the connection if the code is one for that.
func (ch *Channel) fail(code codec.Code, cause codec.Method) {
	if code >= codec.FrameError {
		ch.broker.CloseAll(ch.Connection)
		ch.owe(&codec.ConnectionClose{Code: code, Cause: cause.ID()}, nil)
		return
	}
	ch.broker.closeChannels(ch)
	ch.owe(&codec.ChannelClose{Code: code, Cause: cause.ID()}, nil)
}

// Call takes a client's method, other than a publish or a get, and adds its answer to Owed.
func (ch *Channel) Call(m codec.Method) {
	switch reply, silent, code := ch.call(m); {
	case code != 0:
		ch.fail(code, m)
	case !silent:
		ch.owe(reply, nil)
	}
}

func (ch *Channel) call(method codec.Method) (reply codec.Method, silent bool, code codec.Code) {
	b := ch.broker
	switch m := method.(type) {
	case *codec.ChannelClose:
		b.closeChannels(ch)
		return &codec.ChannelCloseOk{}, false, 0
	case *codec.ExchangeDeclare:
		return &codec.ExchangeDeclareOk{}, m.NoWait, b.declareExchange(ch.host, m)
	case *codec.ExchangeDelete:
		return &codec.ExchangeDeleteOk{}, m.NoWait, b.deleteExchange(ch.host, m)
	case *codec.ExchangeBind:
		return &codec.ExchangeBindOk{}, m.NoWait, ch.bindExchange(m.Source, m.Destination, binding{key: m.RoutingKey, arguments: m.Arguments}, true)
	case *codec.ExchangeUnbind:
		return &codec.ExchangeUnbindOk{}, m.NoWait, ch.bindExchange(m.Source, m.Destination, binding{key: m.RoutingKey, arguments: m.Arguments}, false)
	case *codec.QueueBind:
		return &codec.QueueBindOk{}, m.NoWait, ch.bindQueue(m.Exchange, m.Queue, binding{key: m.RoutingKey, arguments: m.Arguments}, true)
	case *codec.QueueUnbind:
		return &codec.QueueUnbindOk{}, false, ch.bindQueue(m.Exchange, m.Queue, binding{key: m.RoutingKey, arguments: m.Arguments}, false)
	case *codec.QueueDeclare:
		reply, code = ch.declareQueue(m)
		return reply, m.NoWait, code
	case *codec.QueuePurge:
		reply, code = ch.purgeQueue(m)
		return reply, m.NoWait, code
	case *codec.QueueDelete:
		reply, code = ch.deleteQueue(m)
		return reply, m.NoWait, code
	case *codec.BasicQos:
		if m.Global {
			ch.sharedPrefetch = int(m.PrefetchCount)
		} else {
			ch.prefetch, ch.sharedPrefetch = int(m.PrefetchCount), 0
		}
		return &codec.BasicQosOk{}, false, 0
	case *codec.BasicConsume:
		return &codec.BasicConsumeOk{ConsumerTag: m.ConsumerTag}, m.NoWait, ch.consume(m)
	case *codec.BasicCancel:
		if c := ch.consumer(m.ConsumerTag); c != nil {
			b.cancel(c)
		}
		return &codec.BasicCancelOk{ConsumerTag: m.ConsumerTag}, m.NoWait, 0
	case *codec.BasicAck:
		return nil, true, ch.answer(m.DeliveryTag, m.Multiple, ack)
	case *codec.BasicNack:
		return nil, true, ch.answer(m.DeliveryTag, m.Multiple, refusal(m.Requeue))
	case *codec.BasicReject:
		return nil, true, ch.answer(m.DeliveryTag, false, refusal(m.Requeue))
	case *codec.BasicRecover:
		if !m.Requeue {
			return nil, false, codec.NotImplemented
		}
		ch.settle(ch.unanswered(), requeue)
		return &codec.BasicRecoverOk{}, false, 0
	case *codec.ConfirmSelect:
		ch.Confirming = true
		return &codec.ConfirmSelectOk{}, m.NoWait, failedIf(ch.Transactional)
	case *codec.TxSelect:
		ch.Transactional = true
		return &codec.TxSelectOk{}, false, failedIf(ch.Confirming)
	case *codec.TxCommit:
		ch.commit()
		return &codec.TxCommitOk{}, false, failedIf(!ch.Transactional)
	case *codec.TxRollback:
		ch.rollBack()
		return &codec.TxRollbackOk{}, false, failedIf(!ch.Transactional)
	}
	panic("reference: no rule for " + method.ID().String())
}

func failedIf(failed bool) codec.Code {
	if failed {
		return codec.PreconditionFailed
	}
	return 0
}

// open takes an empty name for the queue that the channel declared last.
func (ch *Channel) open(queueName string) (*queue, codec.Code) {
	if queueName == "" {
		queueName = ch.lastQueue
	}
	return ch.broker.open(ch.Connection, queueName)
}

// LastQueue returns the queue that an empty name stands for, or nothing.
func (ch *Channel) LastQueue() string { return ch.lastQueue }

func (ch *Channel) bindExchange(source, destination string, link binding, add bool) codec.Code {
	if source == "" || destination == "" {
		return codec.AccessRefused
	}
	link.source, link.exchange = ch.broker.exchange(name{ch.host, source}), ch.broker.exchange(name{ch.host, destination})
	return ch.broker.bind(link, add)
}

func (ch *Channel) bindQueue(source, queueName string, link binding, add bool) (code codec.Code) {
	if queueName == "" && link.key == "" {
		link.key = ch.lastQueue
	}
	link.source = ch.broker.exchange(name{ch.host, source})
	link.queue, code = ch.open(queueName)
	switch {
	case source == "":
		return codec.AccessRefused
	case code == codec.ResourceLocked: // RabbitMQ is laxer, and lets anybody unbind an exclusive queue.
		return code
	}
	return ch.broker.bind(link, add)
}

func (ch *Channel) declareQueue(m *codec.QueueDeclare) (codec.Method, codec.Code) {
	q, code := ch.broker.declareQueue(ch.Connection, m)
	if code != 0 {
		return nil, code
	}
	ch.lastQueue = q.Queue
	return &codec.QueueDeclareOk{Queue: q.Queue, Messages: uint32(len(q.ready)), Consumers: uint32(len(q.consumers))}, 0
}

func (ch *Channel) purgeQueue(m *codec.QueuePurge) (codec.Method, codec.Code) {
	q, code := ch.open(m.Queue)
	if code != 0 {
		return nil, code
	}
	reply := &codec.QueuePurgeOk{Messages: uint32(len(q.ready))}
	q.ready = nil
	return reply, 0
}

func (ch *Channel) deleteQueue(m *codec.QueueDelete) (codec.Method, codec.Code) {
	switch q, code := ch.open(m.Queue); {
	case code == codec.NotFound:
		return &codec.QueueDeleteOk{}, 0
	case code != 0:
		return nil, code
	case m.IfEmpty && len(q.ready) > 0, m.IfUnused && len(q.consumers) > 0:
		return nil, codec.PreconditionFailed
	default:
		ch.broker.deleteQueue(q)
		return &codec.QueueDeleteOk{Messages: uint32(len(q.ready))}, 0
	}
}
