package codec

func init() {
	register[ExchangeDeclare]("exchange.declare")
	register[ExchangeDeclareOk]("exchange.declare_ok")
	register[ExchangeDelete]("exchange.delete")
	register[ExchangeDeleteOk]("exchange.delete_ok")
	register[ExchangeBind]("exchange.bind")
	register[ExchangeBindOk]("exchange.bind_ok")
	register[ExchangeUnbind]("exchange.unbind")
	register[ExchangeUnbindOk]("exchange.unbind_ok")
}

// ExchangeDeclare creates an exchange, or checks one that exists.
type ExchangeDeclare struct {
	Exchange, Type                                 string
	Passive, Durable, AutoDelete, Internal, NoWait bool
	Arguments                                      Table
}

func (*ExchangeDeclare) ID() MethodID { return MethodID{ClassExchange, 10} }

func (m *ExchangeDeclare) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Exchange)
	c.shortString(&m.Type)
	c.bits(&m.Passive, &m.Durable, &m.AutoDelete, &m.Internal, &m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeDeclareOk answers ExchangeDeclare.
type ExchangeDeclareOk struct{}

func (*ExchangeDeclareOk) ID() MethodID  { return MethodID{ClassExchange, 11} }
func (*ExchangeDeclareOk) fields(*coder) {}

// ExchangeDelete deletes an exchange and its bindings.
type ExchangeDelete struct {
	Exchange         string
	IfUnused, NoWait bool
}

func (*ExchangeDelete) ID() MethodID { return MethodID{ClassExchange, 20} }

func (m *ExchangeDelete) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Exchange)
	c.bits(&m.IfUnused, &m.NoWait)
}

// ExchangeDeleteOk answers ExchangeDelete.
type ExchangeDeleteOk struct{}

func (*ExchangeDeleteOk) ID() MethodID  { return MethodID{ClassExchange, 21} }
func (*ExchangeDeleteOk) fields(*coder) {}

// ExchangeBind binds one exchange to another.
type ExchangeBind struct {
	Destination, Source, RoutingKey string
	NoWait                          bool
	Arguments                       Table
}

func (*ExchangeBind) ID() MethodID { return MethodID{ClassExchange, 30} }

func (m *ExchangeBind) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Destination)
	c.shortString(&m.Source)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeBindOk answers ExchangeBind.
type ExchangeBindOk struct{}

func (*ExchangeBindOk) ID() MethodID  { return MethodID{ClassExchange, 31} }
func (*ExchangeBindOk) fields(*coder) {}

// ExchangeUnbind undoes ExchangeBind.
type ExchangeUnbind struct {
	Destination, Source, RoutingKey string
	NoWait                          bool
	Arguments                       Table
}

func (*ExchangeUnbind) ID() MethodID { return MethodID{ClassExchange, 40} }

func (m *ExchangeUnbind) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Destination)
	c.shortString(&m.Source)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeUnbindOk answers ExchangeUnbind.
type ExchangeUnbindOk struct{}

func (*ExchangeUnbindOk) ID() MethodID  { return MethodID{ClassExchange, 51} }
func (*ExchangeUnbindOk) fields(*coder) {}
