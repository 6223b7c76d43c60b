package codec

func init() {
	register[ConnectionStart]("connection.start")
	register[ConnectionStartOk]("connection.start_ok")
	register[ConnectionTune]("connection.tune")
	register[ConnectionTuneOk]("connection.tune_ok")
	register[ConnectionOpen]("connection.open")
	register[ConnectionOpenOk]("connection.open_ok")
	register[ConnectionClose]("connection.close")
	register[ConnectionCloseOk]("connection.close_ok")
	register[ConnectionBlocked]("connection.blocked")
	register[ConnectionUnblocked]("connection.unblocked")
	register[ConnectionUpdateSecret]("connection.update_secret")
	register[ConnectionUpdateSecretOk]("connection.update_secret_ok")
}

// ConnectionStart is the greeting, which the server sends.
type ConnectionStart struct {
	VersionMajor, VersionMinor uint8
	ServerProperties           Table
	Mechanisms, Locales        string
}

func (*ConnectionStart) ID() MethodID { return MethodID{ClassConnection, 10} }

func (m *ConnectionStart) fields(c *coder) {
	c.octet(&m.VersionMajor)
	c.octet(&m.VersionMinor)
	c.table(&m.ServerProperties)
	c.longString(&m.Mechanisms)
	c.longString(&m.Locales)
}

// ConnectionStartOk is the login.
type ConnectionStartOk struct {
	ClientProperties            Table
	Mechanism, Response, Locale string
}

func (*ConnectionStartOk) ID() MethodID { return MethodID{ClassConnection, 11} }

func (m *ConnectionStartOk) fields(c *coder) {
	c.table(&m.ClientProperties)
	c.shortString(&m.Mechanism)
	c.longString(&m.Response)
	c.shortString(&m.Locale)
}

// ConnectionTune offers the server's limits. Heartbeat is in seconds.
type ConnectionTune struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

func (*ConnectionTune) ID() MethodID { return MethodID{ClassConnection, 30} }

func (m *ConnectionTune) fields(c *coder) {
	c.short(&m.ChannelMax)
	c.long(&m.FrameMax)
	c.short(&m.Heartbeat)
}

// ConnectionTuneOk gives the limits that the client chose.
type ConnectionTuneOk struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

func (*ConnectionTuneOk) ID() MethodID { return MethodID{ClassConnection, 31} }

func (m *ConnectionTuneOk) fields(c *coder) {
	c.short(&m.ChannelMax)
	c.long(&m.FrameMax)
	c.short(&m.Heartbeat)
}

// ConnectionOpen chooses a virtual host.
type ConnectionOpen struct{ VirtualHost string }

func (*ConnectionOpen) ID() MethodID { return MethodID{ClassConnection, 40} }

func (m *ConnectionOpen) fields(c *coder) {
	c.shortString(&m.VirtualHost)
	c.reservedShortString()
	c.bits(new(bool))
}

// ConnectionOpenOk answers ConnectionOpen.
type ConnectionOpenOk struct{}

func (*ConnectionOpenOk) ID() MethodID    { return MethodID{ClassConnection, 41} }
func (*ConnectionOpenOk) fields(c *coder) { c.reservedShortString() }

// ConnectionClose ends a connection. Cause is the method that failed, if one did.
type ConnectionClose struct {
	Code  Code
	Text  string
	Cause MethodID
}

func (*ConnectionClose) ID() MethodID { return MethodID{ClassConnection, 50} }

func (m *ConnectionClose) fields(c *coder) {
	c.short((*uint16)(&m.Code))
	c.shortString(&m.Text)
	c.short(&m.Cause.Class)
	c.short(&m.Cause.Method)
}

// ConnectionCloseOk answers ConnectionClose.
type ConnectionCloseOk struct{}

func (*ConnectionCloseOk) ID() MethodID  { return MethodID{ClassConnection, 51} }
func (*ConnectionCloseOk) fields(*coder) {}

// ConnectionBlocked says that the server has stopped reading from a publisher.
type ConnectionBlocked struct{ Reason string }

func (*ConnectionBlocked) ID() MethodID      { return MethodID{ClassConnection, 60} }
func (m *ConnectionBlocked) fields(c *coder) { c.shortString(&m.Reason) }

// ConnectionUnblocked undoes ConnectionBlocked.
type ConnectionUnblocked struct{}

func (*ConnectionUnblocked) ID() MethodID  { return MethodID{ClassConnection, 61} }
func (*ConnectionUnblocked) fields(*coder) {}

// ConnectionUpdateSecret replaces a token that is about to expire.
type ConnectionUpdateSecret struct {
	Secret, Reason string
}

func (*ConnectionUpdateSecret) ID() MethodID { return MethodID{ClassConnection, 70} }

func (m *ConnectionUpdateSecret) fields(c *coder) {
	c.longString(&m.Secret)
	c.shortString(&m.Reason)
}

// ConnectionUpdateSecretOk answers ConnectionUpdateSecret.
type ConnectionUpdateSecretOk struct{}

func (*ConnectionUpdateSecretOk) ID() MethodID  { return MethodID{ClassConnection, 71} }
func (*ConnectionUpdateSecretOk) fields(*coder) {}
