package codec

func init() {
	register[QueueDeclare]("queue.declare")
	register[QueueDeclareOk]("queue.declare_ok")
	register[QueueBind]("queue.bind")
	register[QueueBindOk]("queue.bind_ok")
	register[QueuePurge]("queue.purge")
	register[QueuePurgeOk]("queue.purge_ok")
	register[QueueDelete]("queue.delete")
	register[QueueDeleteOk]("queue.delete_ok")
	register[QueueUnbind]("queue.unbind")
	register[QueueUnbindOk]("queue.unbind_ok")
}

// QueueDeclare creates a queue, or checks one that exists.
type QueueDeclare struct {
	Queue                                           string
	Passive, Durable, Exclusive, AutoDelete, NoWait bool
	Arguments                                       Table
}

func (*QueueDeclare) ID() MethodID { return MethodID{ClassQueue, 10} }

func (m *QueueDeclare) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.bits(&m.Passive, &m.Durable, &m.Exclusive, &m.AutoDelete, &m.NoWait)
	c.table(&m.Arguments)
}

// QueueDeclareOk answers QueueDeclare.
type QueueDeclareOk struct {
	Queue               string
	Messages, Consumers uint32
}

func (*QueueDeclareOk) ID() MethodID { return MethodID{ClassQueue, 11} }

func (m *QueueDeclareOk) fields(c *coder) {
	c.shortString(&m.Queue)
	c.long(&m.Messages)
	c.long(&m.Consumers)
}

// QueueBind binds a queue to an exchange.
type QueueBind struct {
	Queue, Exchange, RoutingKey string
	NoWait                      bool
	Arguments                   Table
}

func (*QueueBind) ID() MethodID { return MethodID{ClassQueue, 20} }

func (m *QueueBind) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// QueueBindOk answers QueueBind.
type QueueBindOk struct{}

func (*QueueBindOk) ID() MethodID  { return MethodID{ClassQueue, 21} }
func (*QueueBindOk) fields(*coder) {}

// QueuePurge deletes the messages that no consumer holds.
type QueuePurge struct {
	Queue  string
	NoWait bool
}

func (*QueuePurge) ID() MethodID { return MethodID{ClassQueue, 30} }

func (m *QueuePurge) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.bits(&m.NoWait)
}

// QueuePurgeOk answers QueuePurge.
type QueuePurgeOk struct{ Messages uint32 }

func (*QueuePurgeOk) ID() MethodID      { return MethodID{ClassQueue, 31} }
func (m *QueuePurgeOk) fields(c *coder) { c.long(&m.Messages) }

// QueueDelete deletes a queue, with its messages and bindings.
type QueueDelete struct {
	Queue                     string
	IfUnused, IfEmpty, NoWait bool
}

func (*QueueDelete) ID() MethodID { return MethodID{ClassQueue, 40} }

func (m *QueueDelete) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.bits(&m.IfUnused, &m.IfEmpty, &m.NoWait)
}

// QueueDeleteOk answers QueueDelete.
type QueueDeleteOk struct{ Messages uint32 }

func (*QueueDeleteOk) ID() MethodID      { return MethodID{ClassQueue, 41} }
func (m *QueueDeleteOk) fields(c *coder) { c.long(&m.Messages) }

// QueueUnbind undoes QueueBind.
type QueueUnbind struct {
	Queue, Exchange, RoutingKey string
	Arguments                   Table
}

func (*QueueUnbind) ID() MethodID { return MethodID{ClassQueue, 50} }

func (m *QueueUnbind) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.table(&m.Arguments)
}

// QueueUnbindOk answers QueueUnbind.
type QueueUnbindOk struct{}

func (*QueueUnbindOk) ID() MethodID  { return MethodID{ClassQueue, 51} }
func (*QueueUnbindOk) fields(*coder) {}
