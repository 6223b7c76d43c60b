package codec

func init() {
	register[ChannelOpen]("channel.open")
	register[ChannelOpenOk]("channel.open_ok")
	register[ChannelFlow]("channel.flow")
	register[ChannelFlowOk]("channel.flow_ok")
	register[ChannelClose]("channel.close")
	register[ChannelCloseOk]("channel.close_ok")
	register[AccessRequest]("access.request")
	register[AccessRequestOk]("access.request_ok")
	register[ConfirmSelect]("confirm.select")
	register[ConfirmSelectOk]("confirm.select_ok")
	register[TxSelect]("tx.select")
	register[TxSelectOk]("tx.select_ok")
	register[TxCommit]("tx.commit")
	register[TxCommitOk]("tx.commit_ok")
	register[TxRollback]("tx.rollback")
	register[TxRollbackOk]("tx.rollback_ok")
}

// ChannelOpen opens the channel that its frame names.
type ChannelOpen struct{}

func (*ChannelOpen) ID() MethodID    { return MethodID{ClassChannel, 10} }
func (*ChannelOpen) fields(c *coder) { c.reservedShortString() }

// ChannelOpenOk answers ChannelOpen.
type ChannelOpenOk struct{}

func (*ChannelOpenOk) ID() MethodID    { return MethodID{ClassChannel, 11} }
func (*ChannelOpenOk) fields(c *coder) { c.reservedLongString() }

// ChannelFlow asks the peer to pause or to resume.
type ChannelFlow struct{ Active bool }

func (*ChannelFlow) ID() MethodID      { return MethodID{ClassChannel, 20} }
func (m *ChannelFlow) fields(c *coder) { c.bits(&m.Active) }

// ChannelFlowOk answers ChannelFlow.
type ChannelFlowOk struct{ Active bool }

func (*ChannelFlowOk) ID() MethodID      { return MethodID{ClassChannel, 21} }
func (m *ChannelFlowOk) fields(c *coder) { c.bits(&m.Active) }

// ChannelClose ends a channel. Cause is the method that failed, if one did.
type ChannelClose struct {
	Code  Code
	Text  string
	Cause MethodID
}

func (*ChannelClose) ID() MethodID { return MethodID{ClassChannel, 40} }

func (m *ChannelClose) fields(c *coder) {
	c.short((*uint16)(&m.Code))
	c.shortString(&m.Text)
	c.short(&m.Cause.Class)
	c.short(&m.Cause.Method)
}

// ChannelCloseOk answers ChannelClose.
type ChannelCloseOk struct{}

func (*ChannelCloseOk) ID() MethodID  { return MethodID{ClassChannel, 41} }
func (*ChannelCloseOk) fields(*coder) {}

// AccessRequest is left over from AMQP 0-8, and has no effect.
type AccessRequest struct {
	Realm                                   string
	Exclusive, Passive, Active, Write, Read bool
}

func (*AccessRequest) ID() MethodID { return MethodID{ClassAccess, 10} }

func (m *AccessRequest) fields(c *coder) {
	c.shortString(&m.Realm)
	c.bits(&m.Exclusive, &m.Passive, &m.Active, &m.Write, &m.Read)
}

// AccessRequestOk answers AccessRequest.
type AccessRequestOk struct{ Ticket uint16 }

func (*AccessRequestOk) ID() MethodID      { return MethodID{ClassAccess, 11} }
func (m *AccessRequestOk) fields(c *coder) { c.short(&m.Ticket) }

// ConfirmSelect has the channel's publishes confirmed.
type ConfirmSelect struct{ NoWait bool }

func (*ConfirmSelect) ID() MethodID      { return MethodID{ClassConfirm, 10} }
func (m *ConfirmSelect) fields(c *coder) { c.bits(&m.NoWait) }

// ConfirmSelectOk answers ConfirmSelect.
type ConfirmSelectOk struct{}

func (*ConfirmSelectOk) ID() MethodID  { return MethodID{ClassConfirm, 11} }
func (*ConfirmSelectOk) fields(*coder) {}

// TxSelect makes a channel transactional.
type TxSelect struct{}

func (*TxSelect) ID() MethodID  { return MethodID{ClassTx, 10} }
func (*TxSelect) fields(*coder) {}

// TxSelectOk answers TxSelect.
type TxSelectOk struct{}

func (*TxSelectOk) ID() MethodID  { return MethodID{ClassTx, 11} }
func (*TxSelectOk) fields(*coder) {}

// TxCommit carries out a transaction's publishes and answers.
type TxCommit struct{}

func (*TxCommit) ID() MethodID  { return MethodID{ClassTx, 20} }
func (*TxCommit) fields(*coder) {}

// TxCommitOk answers TxCommit.
type TxCommitOk struct{}

func (*TxCommitOk) ID() MethodID  { return MethodID{ClassTx, 21} }
func (*TxCommitOk) fields(*coder) {}

// TxRollback forgets a transaction's publishes and answers.
type TxRollback struct{}

func (*TxRollback) ID() MethodID  { return MethodID{ClassTx, 30} }
func (*TxRollback) fields(*coder) {}

// TxRollbackOk answers TxRollback.
type TxRollbackOk struct{}

func (*TxRollbackOk) ID() MethodID  { return MethodID{ClassTx, 31} }
func (*TxRollbackOk) fields(*coder) {}
