package codec

func init() {
	register[BasicQos]("basic.qos")
	register[BasicQosOk]("basic.qos_ok")
	register[BasicConsume]("basic.consume")
	register[BasicConsumeOk]("basic.consume_ok")
	register[BasicCancel]("basic.cancel")
	register[BasicCancelOk]("basic.cancel_ok")
	register[BasicPublish]("basic.publish")
	register[BasicReturn]("basic.return")
	register[BasicDeliver]("basic.deliver")
	register[BasicGet]("basic.get")
	register[BasicGetOk]("basic.get_ok")
	register[BasicGetEmpty]("basic.get_empty")
	register[BasicAck]("basic.ack")
	register[BasicReject]("basic.reject")
	register[BasicRecoverAsync]("basic.recover_async")
	register[BasicRecover]("basic.recover")
	register[BasicRecoverOk]("basic.recover_ok")
	register[BasicNack]("basic.nack")
}

// BasicQos sets the prefetch of each later consumer or, with Global, of the channel.
type BasicQos struct {
	PrefetchSize  uint32
	PrefetchCount uint16
	Global        bool
}

func (*BasicQos) ID() MethodID { return MethodID{ClassBasic, 10} }

func (m *BasicQos) fields(c *coder) {
	c.long(&m.PrefetchSize)
	c.short(&m.PrefetchCount)
	c.bits(&m.Global)
}

// BasicQosOk answers BasicQos.
type BasicQosOk struct{}

func (*BasicQosOk) ID() MethodID  { return MethodID{ClassBasic, 11} }
func (*BasicQosOk) fields(*coder) {}

// BasicConsume starts a consumer.
type BasicConsume struct {
	Queue, ConsumerTag                string
	NoLocal, NoAck, Exclusive, NoWait bool
	Arguments                         Table
}

func (*BasicConsume) ID() MethodID { return MethodID{ClassBasic, 20} }

func (m *BasicConsume) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.shortString(&m.ConsumerTag)
	c.bits(&m.NoLocal, &m.NoAck, &m.Exclusive, &m.NoWait)
	c.table(&m.Arguments)
}

// BasicConsumeOk answers BasicConsume.
type BasicConsumeOk struct{ ConsumerTag string }

func (*BasicConsumeOk) ID() MethodID      { return MethodID{ClassBasic, 21} }
func (m *BasicConsumeOk) fields(c *coder) { c.shortString(&m.ConsumerTag) }

// BasicCancel ends a consumer. Either side may send it.
type BasicCancel struct {
	ConsumerTag string
	NoWait      bool
}

func (*BasicCancel) ID() MethodID { return MethodID{ClassBasic, 30} }

func (m *BasicCancel) fields(c *coder) {
	c.shortString(&m.ConsumerTag)
	c.bits(&m.NoWait)
}

// BasicCancelOk answers BasicCancel.
type BasicCancelOk struct{ ConsumerTag string }

func (*BasicCancelOk) ID() MethodID      { return MethodID{ClassBasic, 31} }
func (m *BasicCancelOk) fields(c *coder) { c.shortString(&m.ConsumerTag) }

// BasicPublish precedes a message from a client.
type BasicPublish struct {
	Exchange, RoutingKey string
	Mandatory, Immediate bool
}

func (*BasicPublish) ID() MethodID { return MethodID{ClassBasic, 40} }

func (m *BasicPublish) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.bits(&m.Mandatory, &m.Immediate)
}

// BasicReturn precedes a mandatory message that no queue took.
type BasicReturn struct {
	Code                       Code
	Text, Exchange, RoutingKey string
}

func (*BasicReturn) ID() MethodID { return MethodID{ClassBasic, 50} }

func (m *BasicReturn) fields(c *coder) {
	c.short((*uint16)(&m.Code))
	c.shortString(&m.Text)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
}

// BasicDeliver precedes a message for a consumer.
type BasicDeliver struct {
	ConsumerTag          string
	DeliveryTag          uint64
	Redelivered          bool
	Exchange, RoutingKey string
}

func (*BasicDeliver) ID() MethodID { return MethodID{ClassBasic, 60} }

func (m *BasicDeliver) fields(c *coder) {
	c.shortString(&m.ConsumerTag)
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
}

// BasicGet asks for one message.
type BasicGet struct {
	Queue string
	NoAck bool
}

func (*BasicGet) ID() MethodID { return MethodID{ClassBasic, 70} }

func (m *BasicGet) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.bits(&m.NoAck)
}

// BasicGetOk precedes the message that BasicGet asked for.
type BasicGetOk struct {
	DeliveryTag          uint64
	Redelivered          bool
	Exchange, RoutingKey string
	Messages             uint32
}

func (*BasicGetOk) ID() MethodID { return MethodID{ClassBasic, 71} }

func (m *BasicGetOk) fields(c *coder) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.long(&m.Messages)
}

// BasicGetEmpty answers BasicGet when no message is ready.
type BasicGetEmpty struct{}

func (*BasicGetEmpty) ID() MethodID    { return MethodID{ClassBasic, 72} }
func (*BasicGetEmpty) fields(c *coder) { c.reservedShortString() }

// BasicAck acknowledges deliveries, or confirms publishes.
type BasicAck struct {
	DeliveryTag uint64
	Multiple    bool
}

func (*BasicAck) ID() MethodID { return MethodID{ClassBasic, 80} }

func (m *BasicAck) fields(c *coder) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Multiple)
}

// BasicReject refuses one delivery.
type BasicReject struct {
	DeliveryTag uint64
	Requeue     bool
}

func (*BasicReject) ID() MethodID { return MethodID{ClassBasic, 90} }

func (m *BasicReject) fields(c *coder) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Requeue)
}

// BasicRecoverAsync is BasicRecover with no answer.
type BasicRecoverAsync struct{ Requeue bool }

func (*BasicRecoverAsync) ID() MethodID      { return MethodID{ClassBasic, 100} }
func (m *BasicRecoverAsync) fields(c *coder) { c.bits(&m.Requeue) }

// BasicRecover gives back all of a channel's unacknowledged deliveries.
type BasicRecover struct{ Requeue bool }

func (*BasicRecover) ID() MethodID      { return MethodID{ClassBasic, 110} }
func (m *BasicRecover) fields(c *coder) { c.bits(&m.Requeue) }

// BasicRecoverOk answers BasicRecover.
type BasicRecoverOk struct{}

func (*BasicRecoverOk) ID() MethodID  { return MethodID{ClassBasic, 111} }
func (*BasicRecoverOk) fields(*coder) {}

// BasicNack refuses deliveries, or publishes.
type BasicNack struct {
	DeliveryTag       uint64
	Multiple, Requeue bool
}

func (*BasicNack) ID() MethodID { return MethodID{ClassBasic, 120} }

func (m *BasicNack) fields(c *coder) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Multiple, &m.Requeue)
}
